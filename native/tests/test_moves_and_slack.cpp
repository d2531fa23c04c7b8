// Moves with weights and penalties, and paths that leave out the ends of a series.
#include <algorithm>
#include <cmath>

#include "allocations.h"
#include "cases.h"
#include "moves.h"
#include "runner.h"
#include "softwarp/softwarp.h"

namespace softwarp::testing {
namespace {

/// Between them and the values of gamma, these choose every cell. Their numbers have few bits, so
/// hard DTW has the same ties in every precision.
constexpr std::array<softwarp_moves, 9> every_moves{{usual_moves,
                                                     symmetric2,
                                                     monotonic,
                                                     penalised,
                                                     lopsided,
                                                     {{0.5, 0.5, 0.5}, {0, 0, 0}},
                                                     {{1, 1, 7}, {0, 0.5, infinity}},
                                                     {{3, 1, 0.5}, {infinity, 0, 0.25}},
                                                     {{2, 1, 1}, {0.5, infinity, infinity}}}};

constexpr std::array<Slacks, 7> every_slack{{{{0, 0}, {0, 0}},
                                             {{0, 0}, {any, any}},
                                             {{2, 5}, {4, 1}},
                                             {{any, any}, {0, 0}},
                                             {{0, 3}, {0, any}},
                                             {{any, 0}, {3, 0}},
                                             {{any, any}, {any, any}}}};

/// The lengths of the lists have no common factor, so 63 turns give every moves with every slack.
void vary_paths(Problem& problem, Index turn) {
  problem.moves = every_moves[turn % every_moves.size()];
  set_slack(problem, every_slack[turn % every_slack.size()]);
  vary_cell(problem, turn);
  suit_to_kind(problem);
}

TEST(moves_and_slack_match_the_sum_over_all_paths_to_the_fifth_derivative) {
  Random random(100);
  for (Index turn = 0; turn < 63; ++turn) {
    Problem problem(Kind::from_cost, {1, 1 + random.below(5), 1 + random.below(5)}, random);
    vary_paths(problem, turn);
    problem.gamma = turn % 2 == 0 ? 1 : 1.5;
    add_directions(problem, random.below(5), random);
    if (turn % 4 == 0)
      problem.x.data[random.below(problem.x.shape[1] * problem.x.shape[2])] = infinity;
    const Results wanted = by_enumeration(problem);
    check_against(problem, wanted);
    const Context what("the recurrence, on " + problem.description());
    check_close(problem, Setting(), by_recurrence(problem), wanted);
  }
}

TEST(moves_and_slack_match_the_recurrence_across_strips_and_tiles) {
  Random random(101);
  for (Index turn = 0; turn < 126; ++turn) {
    const Kind kind =
        std::array{Kind::soft_dtw, Kind::from_cost, Kind::divergence, Kind::soft_dtw}[turn % 4];
    const Index n = std::array{1, 5, 17, 33, 67, 40}[random.below(6)];
    const Index m = random.below(4) == 0 ? n : 1 + random.below(70);
    Problem problem(kind, {1, n, m}, random, 1 + turn % 2);
    vary_paths(problem, turn);
    if (turn % 4 == 3) {
      problem.ranges = problem.has_slack() ? random.open_ranges(n, m, 6) : random.ranges(n, m);
    } else if (random.below(3) == 0) {
      problem.band = 1 + random.below(8);
    }
    if (kind == Kind::from_cost && problem.gamma >= 1) add_directions(problem, 1, random);
    check_against_recurrence(problem);
  }
}

TEST(moves_and_slack_match_the_recurrence_in_ragged_groups) {
  Random random(102);
  for (Index turn = 0; turn < 45; ++turn) {
    const Kind kind =
        std::array{Kind::soft_dtw, Kind::from_cost, Kind::divergence, Kind::soft_dtw_vjp}[turn % 4];
    Problem problem(kind, {turn % 2 == 0 ? 7 : 17, 9, random.below(4) == 0 ? 37 : 12}, random);
    vary_paths(problem, turn);
    if (random.below(3) == 0) problem.band = 3;
    if (random.below(3) == 0) make_ragged(problem, 3, random);
    else make_nearly_even(problem, 6, random);
    check_against_recurrence(problem);
  }
}

TEST(moves_and_slack_match_the_reference_in_second_order_calls) {
  Random random(103);
  for (Index turn = 0; turn < 60; ++turn) {
    const Shape size =
        std::array{Shape{1, 11, 14}, Shape{5, 5, 6}, Shape{1, 8, 8}}[random.below(3)];
    Problem problem(second_order_kinds[turn / 12], size, random, 2);
    problem.metric = turn % 2 == 0 ? SOFTWARP_SQEUCLIDEAN : metrics[random.below(5)];
    vary_paths(problem, turn);
    if (problem.gamma == 0) problem.metric = SOFTWARP_SQEUCLIDEAN;  // whose ties are exact
    if (size[0] > 1) make_nearly_even(problem, 3, random);
    check_against_recurrence(problem);
  }
}

TEST(moves_and_slack_follow_x_and_y_when_a_flat_pair_is_swapped) {
  Random random(104);
  Index turn = 0;
  for (const Kind kind : {Kind::soft_dtw, Kind::soft_dtw_hvp, Kind::dilate}) {
    for (const softwarp_moves& moves : {lopsided, monotonic, penalised}) {
      // Slack in y keeps a pair upright, unless it has a band.
      Problem problem(kind, {1, 9, 200}, random);
      problem.moves = moves;
      problem.with_alignment = false;
      problem.warp_penalty = 0.25;
      problem.x_slack = {turn % 3, 3 - turn % 4};
      if (turn++ % 2 == 1) {
        problem.band = 60;
        problem.y_slack = {30, 7};
      }
      suit_to_kind(problem);
      check_against_recurrence(problem);
    }
  }
  for (const Kind kind : {Kind::sharp_divergence, Kind::mean_cost_divergence}) {
    Problem problem(kind, {1, 3, 41}, random);
    problem.moves = {{1.5, 0.5, 0.5}, {-0.25, 0.75, 0.75}};
    check_against_recurrence(problem);
  }
}

TEST(moves_and_slack_change_no_bit_between_a_group_and_a_pair_alone) {
  Random random(105);
  for (Index turn = 0; turn < 32; ++turn) {
    const Kind kind = turn % 8 == 7 ? Kind::from_cost : per_pair_kinds[turn % 8];
    Problem problem(kind, {turn % 3 == 0 ? 7 : 17, 18, 36}, random);
    vary_paths(problem, turn);
    if (random.below(3) == 0) problem.band = 4;
    make_nearly_even(problem, 9, random);
    check_same_bits_alone(problem, 6);
  }

  // Flat pairs and tall ones, which would share a group if the moves were symmetric.
  Problem mixed(Kind::soft_dtw, {8, 60, 60}, random);
  mixed.moves = lopsided;
  mixed.x_slack = {1, 0};
  mixed.with_alignment = false;
  for (Index k = 0; k < 8; ++k) add_lengths(mixed, k % 2 == 0 ? 3 : 60, k % 2 == 0 ? 60 : 3);
  check_against_recurrence(mixed);
  check_same_bits_alone(mixed, 3);
}

TEST(moves_and_slack_keep_bad_data_to_its_own_pair_in_a_group_of_one_shape) {
  Random random(118);
  for (Index turn = 0; turn < 14; ++turn) {
    Problem problem(turn % 3 == 0 ? Kind::from_cost : Kind::soft_dtw, {7, 10, 37}, random);
    vary_paths(problem, turn);
    problem.x(turn % 7, 5, 0) = not_a_number;
    check_same_bits_alone(problem);
  }
}

TEST(moves_and_slack_change_no_bit_with_strides) {
  Random random(106);
  for (Index turn = 0; turn < 16; ++turn) {
    const Kind kind = turn % 8 == 7 ? Kind::from_cost : per_pair_kinds[turn % 8];
    Problem problem(kind, turn % 3 == 0 ? Shape{1, 19, 37} : Shape{5, 6, 9}, random, 2);
    vary_paths(problem, turn + 1);
    const Context what(problem.description());
    for (Setting setting : settings_to_test()) {
      const Context how(setting.description());
      const Results wanted = compute(problem, setting);
      setting.inputs = {{1, 0, 2}, {2, -1, 3}};
      setting.outputs = {{2, 1, 0}, {-1, 2, 1}};
      check_same_numbers(compute(problem, setting), wanted);
    }
  }
}

TEST(moves_and_slack_change_no_bit_when_outputs_are_left_out) {
  Random random(114);
  for (Index turn = 0; turn < 35; ++turn) {
    Problem problem(per_pair_kinds[turn / 5], turn % 3 == 0 ? Shape{1, 19, 37} : Shape{5, 6, 9},
                    random);
    vary_paths(problem, turn);
    check_outputs_left_out(problem);
  }
}

TEST(moves_and_slack_give_no_gradient_to_left_out_steps_of_many_channels) {
  Random random(115);
  for (const Kind kind : {Kind::soft_dtw, Kind::soft_dtw_vjp, Kind::soft_dtw_hvp}) {
    for (const double gamma : {0.0, 1.0}) {
      // y is the middle of x, so that whole strips of rows have no mass.
      Problem problem(kind, {1, 70, 5}, random, 17);
      std::copy_n(&problem.x(0, 30, 0), 5 * 17, &problem.y(0, 0, 0));
      problem.gamma = gamma;
      problem.x_slack = {any, any};
      check_against_recurrence(problem);
    }
  }
}

TEST(moves_and_slack_give_the_value_where_a_weight_over_gamma_is_out_of_range) {
  struct Case {
    double weight;
    double gamma;
    double cost;
  };
  Random random(116);
  for (const Case& extreme :
       {Case{max_weight, 0x1p-90, 0x1p-120}, {1 / max_weight, 0x1p80, 0x1p127}}) {
    Problem problem(Kind::from_cost, {1, 2, 2}, random);
    problem.x.data = {0, 0, 0, extreme.cost};
    problem.gamma = extreme.gamma;
    std::fill_n(problem.moves.weights, 3, extreme.weight);
    Results wanted = by_recurrence(problem);
    wanted.alignment = wanted.grad_gamma = wanted.grad_warp_penalty = {};
    check_against(problem, wanted);
  }
}

TEST(moves_and_slack_give_no_nan_with_the_largest_weights) {
  Random random(117);
  Problem problem(Kind::soft_dtw, {1, 3, 2}, random);
  problem.x.data = {2, 0, 0};
  problem.y.data = {0, 0};
  problem.gamma = 1e20;
  for (const Setting& setting : settings_to_test()) {
    std::fill_n(problem.moves.weights, 3, max_weight);
    const Context what(problem.description() + ", " + setting.description());
    const Results got = compute(problem, setting);
    for (const auto block : result_blocks) {
      const std::vector<double>& numbers = (got.*block).data;
      CHECK(std::none_of(numbers.begin(), numbers.end(), [](double a) { return std::isnan(a); }));
    }
  }
}

TEST(moves_and_slack_break_the_ties_of_a_best_path_as_documented) {
  Random random(107);
  for (Index turn = 0; turn < 63; ++turn) {
    const Shape size{1, 1 + random.below(70), 1 + random.below(70)};
    Problem problem(turn % 2 == 0 ? Kind::from_cost : Kind::soft_dtw, size, random);
    for (Block* block : {&problem.x, &problem.y}) {
      for (double& value : block->data) value = value > 0 ? 1 : 0;
    }
    vary_paths(problem, turn);
    if (turn % 4 == 0 && problem.has_slack())
      problem.ranges = random.open_ranges(size[1], size[2], 6);
    Problem hard = problem;
    hard.gamma = 0;
    const Block wanted = by_recurrence(hard).alignment;
    const Context what(problem.description());
    for (const Setting& setting : settings_to_test()) {
      const Context how(setting.description());
      check_best_path(problem, setting, wanted);
    }
  }
}

TEST(moves_and_slack_that_leave_no_path_give_infinity_and_no_gradient) {
  Random random(108);
  for (const Kind kind : per_pair_kinds) {
    for (const double gamma : {1.0, 0.0}) {
      Problem problem(kind, {5, 7, 6}, random);
      problem.gamma = gamma;
      problem.moves = has_self_terms(kind) ? every_moves.back() : monotonic;
      Results wanted(problem);
      std::fill(wanted.value.data.begin(), wanted.value.data.end(), infinity);
      check_against(problem, wanted);
    }
  }
}

/// Series that climb so fast that all mass stays near the line j = i + `shift`. The reference gets
/// ranges around that line, and the library does not.
struct ShiftedClimb {
  Problem problem;
  Reference wanted;

  static Problem make(Index n, Index m, Index shift, const softwarp_moves& moves, Random& random) {
    constexpr Index reach = 24;
    Problem problem(Kind::soft_dtw, {1, n, m}, random);
    for (Index j = 0; j < m; ++j) problem.y.data[j] += static_cast<double>(j) / 2;
    for (Index i = 0; i < n; ++i) {
      problem.x.data[i] += static_cast<double>(i + shift) / 2;
      for (const Index edge : {i + shift - reach, i + shift + reach}) {
        problem.ranges.push_back(std::clamp<Index>(edge, 0, m));
      }
    }
    problem.with_alignment = false;
    problem.moves = moves;
    set_slack(problem, {{any, any}, {any, any}});
    return problem;
  }

  ShiftedClimb(Index n, Index m, Index shift, const softwarp_moves& moves, Random& random)
      : problem(make(n, m, shift, moves, random)), wanted(by_recurrence(problem)) {
    problem.ranges.clear();
  }

  void check(const Setting& setting) const {
    const Context how(problem.description() + ", " + setting.description());
    check_close(problem, setting, compute_once(problem, setting), wanted);
  }
};

TEST(moves_and_slack_match_the_recurrence_in_a_pair_that_is_swept_again_from_checkpoints) {
  Random random(109);
  for (const ShiftedClimb& climb : {ShiftedClimb(500, 700, 130, symmetric2, random),
                                    ShiftedClimb(700, 500, -270, penalised, random)}) {
    for (const Setting& setting : settings_to_test()) climb.check(setting);
  }
}

TEST(moves_and_slack_match_the_recurrence_in_a_pair_of_several_panels) {
  // The edges of the scalar kernel's strips take 100 MB here, which is a panel and a half. Paths
  // start in the first column, and end in the last, well above the last row.
  Random random(110);
  const ShiftedClimb climb(5600, 4400, -500, usual_moves, random);
  Setting setting;
  setting.isa = "scalar";
  setting.threads = 2;
  climb.check(setting);
}

TEST(moves_and_slack_change_no_bit_between_numbers_of_threads) {
  Random random(111);
  Problem pair(Kind::soft_dtw, {1, 530, 1601}, random);
  pair.with_alignment = false;
  // Not all slack, with which the best paths would be a corner cell or two.
  set_slack(pair, {{200, 300}, {700, 500}});
  Problem hard = pair;
  hard.gamma = 0;
  hard.moves = lopsided;
  Problem second_order(Kind::soft_dtw_hvp, {1, 260, 800}, random);
  second_order.moves = penalised;
  set_slack(second_order, {{100, 70}, {300, 400}});
  Problem batch(Kind::divergence, {1100, 20, 17}, random);
  vary_paths(batch, 37);
  make_nearly_even(batch, 3, random);

  for (const Problem* problem : {&pair, &hard, &second_order, &batch}) {
    const Context what(problem->description());
    for (Setting setting : settings_to_test()) {
      const Results wanted = compute_once(*problem, setting);
      setting.threads = setting.single() ? 4 : 3;
      const Context how(setting.description());
      const int before = allocations.threads;
      check_same_numbers(compute_once(*problem, setting), wanted);
      CHECK(allocations.threads > before);
    }
  }
}

/// For one pair of one channel.
void replace_series_by_costs(Problem& problem) {
  Block costs(problem.size());
  double* next = costs.data.data();
  for (const double a : problem.x.data) {
    for (const double b : problem.y.data) *next++ = (a - b) * (a - b);
  }
  problem.kind = Kind::from_cost;
  problem.x = std::move(costs);
  problem.y = {};
}

TEST(moves_and_slack_give_the_best_path_when_threads_share_a_pair) {
  Random random(112);
  for (const Kind kind : {Kind::soft_dtw, Kind::from_cost}) {
    Problem problem = kind == Kind::soft_dtw
                          ? ShiftedClimb::make(530, 1601, 1200, usual_moves, random)
                          : ShiftedClimb::make(530, 1601, -130, lopsided, random);
    problem.gamma = 0;
    problem.with_alignment = true;
    const Block wanted = by_recurrence(problem).alignment;
    problem.ranges.clear();
    if (kind == Kind::from_cost) replace_series_by_costs(problem);
    const Context what(problem.description());
    for (Setting setting : settings_to_test()) {
      setting.threads = 4;
      const Context how(setting.description());
      const int before = allocations.threads;
      check_best_path(problem, setting, wanted);
      CHECK(allocations.threads > before);
    }
  }
}

}  // namespace
}  // namespace softwarp::testing
