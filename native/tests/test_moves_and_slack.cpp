// Moves with weights and penalties, and paths that leave out the ends of a series.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <stdexcept>

#include "allocations.h"
#include "cases.h"
#include "runner.h"
#include "softwarp/softwarp.h"

namespace softwarp::testing {
namespace {

constexpr Index any = SOFTWARP_ANY_SLACK;

constexpr softwarp_moves symmetric2{{2, 1, 1}, {0, 0, 0}};
constexpr softwarp_moves monotonic{{1, 1, 1}, {0, infinity, 0}};
constexpr softwarp_moves penalised{{1, 1, 1}, {0.25, 0.5, -0.25}};
constexpr softwarp_moves lopsided{{1.5, 0.5, 2}, {-0.25, 0.75, 0}};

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

struct Slacks {
  softwarp_slack x;
  softwarp_slack y;
};

constexpr std::array<Slacks, 7> every_slack{{{{0, 0}, {0, 0}},
                                             {{0, 0}, {any, any}},
                                             {{2, 5}, {4, 1}},
                                             {{any, any}, {0, 0}},
                                             {{0, 3}, {0, any}},
                                             {{any, 0}, {3, 0}},
                                             {{any, any}, {any, any}}}};

void set_slack(Problem& problem, const Slacks& slack) {
  problem.x_slack = slack.x;
  problem.y_slack = slack.y;
}

/// The lengths of the lists have no common factor, so 63 turns give every moves with every slack.
void vary_paths(Problem& problem, Index turn) {
  problem.moves = every_moves[turn % every_moves.size()];
  set_slack(problem, every_slack[turn % every_slack.size()]);
  vary_cell(problem, turn);
  suit_to_kind(problem);
}

Problem published_pair() {
  Random random(0);
  Problem problem(Kind::soft_dtw, {1, 3, 6}, random);
  problem.x.data = {1, 3, 2};
  problem.y.data = {0, 1.5, 2.5, 3, 1.5, 4};
  return problem;
}

TEST(moves_and_slack_give_the_values_of_other_packages) {
  struct Case {
    softwarp_moves moves;
    Slacks slack;
    double gamma;
    double value;
  };
  // The soft ones are from ddtw 0.1.2, and the hard ones from librosa, dtw-python,
  // monotonic-alignment-search and dtaidistance.
  for (const Case& known : {Case{symmetric2, {}, 1, 5.065926095380565},
                            {{{1, 0.1, 0.1}, {0, 0, 0}}, {}, 1, -1.5769062064669228},
                            {monotonic, {}, 1, 5.10267365821101},
                            {usual_moves, {{}, {any, 0}}, 1, 2.9492727479479073},
                            {usual_moves, {{}, {0, any}}, 1, -0.26880764125479706},
                            {usual_moves, {{}, {any, any}}, 1, -1.570545903584517},
                            {symmetric2, {}, 0, 6.25},
                            {{{1, 1, 1}, {0, 0.5, 0.5}}, {}, 0, 7.25},
                            {monotonic, {}, 0, 5.75},
                            {usual_moves, {{}, {any, any}}, 0, 0.75},
                            {usual_moves, {{1, 1}, {1, 1}}, 0, 0.75}}) {
    Problem problem = published_pair();
    problem.moves = known.moves;
    problem.gamma = known.gamma;
    set_slack(problem, known.slack);
    const Reference wanted = by_recurrence(problem);
    const Context what("the reference, on " + problem.description());
    CHECK(std::fabs(wanted.value.data[0] - known.value) < 1e-14);
    check_against(problem, wanted);
  }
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

TEST(moves_and_slack_reach_the_kernel_from_the_cpp_api) {
  const Problem pair = published_pair();
  const View<const double, 3> x(pair.x.data.data(), {1, 3, 1});
  const View<const double, 3> y(pair.y.data.data(), {1, 6, 1});
  const auto check_value = [&](const Options& options, double wanted) {
    double value = 0;
    soft_dtw(x, y, View<double, 1>(&value, {1}), options);
    CHECK(std::fabs(value - wanted) < 1e-13);
  };
  Options options;
  options.moves = Moves::symmetric2();
  check_value(options, 5.065926095380565);
  options.moves = Moves::monotonic();
  check_value(options, 5.10267365821101);
  options.moves = {};
  options.y_slack = {Slack::any, 0};
  check_value(options, 2.9492727479479073);

  const std::array<double, 8> costs{5, 0, 5, 5, 5, 5, 0, 5};
  const View<const double, 2> cost(costs.data(), {2, 4});
  std::array<Index, 10> cells{};
  const View<Index, 2> path(cells.data(), {5, 2});
  options.y_slack = {Slack::any, Slack::any};
  CHECK(best_path_from_cost(cost, path, options) == 2);
  CHECK(cells[0] == 0 && cells[1] == 1 && cells[2] == 1 && cells[3] == 2);
  options.moves.penalties = {infinity, infinity, 0};
  check_throws<std::invalid_argument>("best_path_from_cost: ",
                                      [&] { best_path_from_cost(cost, path, options); });
}

TEST(moves_and_slack_are_the_defaults_in_c_options_of_the_first_release) {
  const Problem problem = published_pair();
  Arguments in(problem, Setting());
  double value = 0;
  const softwarp_array values = softwarp_array1(&value, SOFTWARP_FLOAT64, 1);
  const auto check_plain_value = [&](const softwarp_options& options) {
    value = 0;
    check_ok(softwarp_soft_dtw(in.x.get(), in.y.get(), &values, &options));
    CHECK(std::fabs(value - 4.496754061225333) < 1e-13);
  };

  // What lies past the caller's struct is neither written nor read.
  softwarp_options old;
  std::memset(&old, 0xff, sizeof old);
  check_ok(softwarp_options_init(&old, offsetof(softwarp_options, moves)));
  CHECK(old.moves != nullptr && old.x_slack.begin == -1 && old.y_slack.end == -1);
  check_plain_value(old);

  check_ok(softwarp_options_init(&old, sizeof old));
  check_plain_value(old);
  old.moves = &usual_moves;
  check_plain_value(old);
}

void check_refused(Kind kind, const char* message, void (*spoil)(Problem&)) {
  Random random(113);
  Problem problem(kind, {1, 3, 4}, random);
  spoil(problem);
  const Context what(problem.description());
  CHECK(status_of(problem, Setting()) == SOFTWARP_INVALID_ARGUMENT);
  check_contains(softwarp_last_error(), message);
}

TEST(moves_and_slack_that_are_bad_are_refused_by_name) {
  for (const Kind kind : {Kind::soft_dtw, Kind::from_cost, Kind::divergence, Kind::dilate}) {
    check_refused(kind, "moves.weights[1] must be positive and finite, got 0",
                  [](Problem& p) { p.moves.weights[1] = 0; });
    check_refused(kind, "moves.weights[2] must be positive and finite, got inf",
                  [](Problem& p) { p.moves.weights[2] = infinity; });
    check_refused(kind, "moves.penalties[0] must be finite, or +inf to forbid its move, got -inf",
                  [](Problem& p) { p.moves.penalties[0] = -infinity; });
    check_refused(kind, "moves forbids all three moves",
                  [](Problem& p) { std::fill_n(p.moves.penalties, 3, infinity); });
    check_refused(kind, "y_slack must be 0 or more steps at each end, got (0, -1)",
                  [](Problem& p) { p.y_slack.end = -1; });
  }
  check_refused(Kind::soft_dtw, "band[0] is [0, 0), which is empty",
                [](Problem& p) { p.ranges = {0, 0, 0, 2, 1, 4}; });
  check_refused(Kind::soft_dtw, "band[1] is [2, 1), which ends before it begins", [](Problem& p) {
    p.x_slack.begin = 1;
    p.ranges = {0, 0, 2, 1, 2, 4};
  });
}

TEST(moves_and_slack_must_suit_a_divergence_or_dilate) {
  for (const Kind kind : {Kind::divergence, Kind::divergence_vjp, Kind::divergence_hvp,
                          Kind::sharp_divergence, Kind::mean_cost_divergence}) {
    const char* const message = "a divergence must treat x and y alike";
    check_refused(kind, message, [](Problem& p) { p.moves = monotonic; });
    check_refused(kind, message, [](Problem& p) { p.moves.weights[2] = 2; });
    check_refused(kind, message, [](Problem& p) { set_slack(p, {{1, 0}, {0, 1}}); });
  }
  check_refused(Kind::dilate, "dilate: x_slack and y_slack must be 0",
                [](Problem& p) { set_slack(p, {{0, 1}, {0, 1}}); });
  check_refused(Kind::dilate, "dilate: moves must have weights of 1",
                [](Problem& p) { p.moves = symmetric2; });
}

}  // namespace
}  // namespace softwarp::testing
