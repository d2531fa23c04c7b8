// Hessian-vector products, DILATE, and the sharp and mean-cost divergences.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cases.h"
#include "runner.h"

namespace softwarp::testing {
namespace {

void multiply(Block& block, double factor) {
  for (double& value : block.data) value *= factor;
}

TEST(the_reference_sums_under_the_alignment_as_the_three_paths_of_two_steps_do) {
  // The diagonal costs 0 + 1, and the two corners add 9 and 4.
  Random random(50);
  Problem problem(Kind::dilate, {1, 2, 2}, random);
  problem.x.data = {0, 2};
  problem.y.data = {0, 3};
  problem.gamma = 4;
  const auto likelihood = [](double cost) { return std::exp(-cost / 4); };
  const double all = likelihood(1) + likelihood(10) + likelihood(5);
  const auto check_value = [&](Kind kind, double wanted) {
    problem.kind = kind;
    CHECK(std::fabs(by_recurrence(problem).value.data[0] - wanted) < 1e-11);
  };
  check_value(Kind::dilate, -std::log(all) + 0.75 * (1 - likelihood(1) / all) / 4);

  const auto self = [&](double corner) { return corner - corner / (1 + 2 * likelihood(corner)); };
  const double cross = (likelihood(1) + 10 * likelihood(10) + 5 * likelihood(5)) / all;
  check_value(Kind::sharp_divergence, cross - self(4) / 2 - self(9) / 2);
  check_value(Kind::mean_cost_divergence, (16.0 - 4 - 9) / 3);
}

TEST(second_order_calls_match_the_reference_under_every_metric_and_cell) {
  Random random(51);
  for (const Kind kind : second_order_kinds) {
    for (Index turn = 0; turn < 25; ++turn) {
      const Index cell = turn / 5;
      Problem problem(kind, (turn + cell) % 2 == 0 ? Shape{1, 13, 10} : Shape{5, 5, 6}, random, 3);
      problem.metric = metrics[turn % 5];
      problem.alpha = std::array{0.25, 0.0, 1.0}[turn % 3];
      vary_cell(problem, cell);
      check_against_recurrence(problem);
    }
  }
}

TEST(second_order_calls_match_the_reference_across_strips_and_tiles) {
  Random random(52);
  Index turn = 0;
  for (const Kind kind : second_order_kinds) {
    for (const auto& [n, m] : {std::pair<Index, Index>{1, 1}, {1, 35}, {35, 1}, {67, 37}}) {
      Problem problem(kind, {1, n, m}, random);
      vary_cell(problem, std::array{0, 2, 3}[++turn % 3]);
      check_against_recurrence(problem);
    }
  }
}

TEST(second_order_calls_match_the_reference_inside_bands_and_ranges) {
  Random random(53);
  Index turn = 0;
  for (const Kind kind : second_order_kinds) {
    for (const Shape& size : {Shape{1, 70, 45}, Shape{1, 37, 37}, Shape{5, 9, 14}}) {
      for (const Index band : {0, 3}) {
        Problem problem(kind, size, random, 2);
        problem.metric = metrics[++turn % 5];
        vary_cell(problem, turn + turn / 5);
        problem.band = band;
        check_against_recurrence(problem);
        if (has_self_terms(kind) || band == 0) continue;
        problem.band = SOFTWARP_NO_BAND;
        problem.ranges = random.ranges(size[1], size[2]);
        check_against_recurrence(problem);
      }
    }
  }
}

TEST(second_order_calls_read_no_padding_of_series_or_directions) {
  Random random(54);
  for (Index turn = 0; turn < 15; ++turn) {
    Problem problem(second_order_kinds[turn % 5], {9, 10, 8}, random, 2);
    problem.metric = metrics[(turn + turn / 5) % 5];
    vary_cell(problem, turn / 3);
    if (turn % 2 == 0) problem.band = 2;
    make_ragged(problem, 4, random);
    check_against_recurrence(problem);
  }
}

TEST(second_order_calls_match_the_reference_on_listed_and_broadcast_pairs) {
  Random random(55);
  for (const Kind kind : second_order_kinds) {
    for (const auto& [x_count, y_count] : {std::pair<Index, Index>{1, 6}, {6, 1}, {4, 3}}) {
      Problem problem(kind, {6, 7, 5}, random, 2);
      share_series(problem, x_count, y_count, x_count == 4, random);
      if (y_count == 3) problem.y_lengths = {5, 2, 4};
      check_against_recurrence(problem);
    }
  }
}

TEST(an_output_that_is_left_out_changes_no_bit_of_the_others) {
  Random random(56);
  Index turn = 0;
  for (const Kind kind : per_pair_kinds) {
    for (const int metric : metrics) {
      ++turn;
      Problem problem(kind, turn % 2 == 0 ? Shape{1, 21, 37} : Shape{6, 7, 9}, random,
                      turn % 3 == 0 ? 9 : 2);
      problem.metric = metric;
      vary_cell(problem, turn + turn / 5);
      check_outputs_left_out(problem);
    }
  }
}

TEST(a_direction_that_is_left_out_is_zero) {
  Random random(57);
  for (Index turn = 0; turn < 30; ++turn) {
    Problem problem(second_order_kinds[turn % 2], {2, 6, 7}, random, turn % 4 < 2 ? 2 : 17);
    problem.metric = metrics[turn % 5];
    if (turn % 3 != 0) problem.vx = {};
    if (turn % 3 != 1) problem.vy = {};
    check_against_recurrence(problem);
  }
}

TEST(zero_steps_and_equal_points_add_nothing_where_a_metric_has_no_derivative) {
  Random random(58);
  for (const Kind kind : second_order_kinds) {
    for (const int metric : metrics) {
      for (const Index channels : {1, 3, 17}) {
        Problem problem(kind, {1, 6, 7}, random, channels);
        problem.metric = metric;
        std::fill_n(&problem.x(0, 2, 0), channels, 0.0);
        std::fill_n(&problem.y(0, 3, 0), channels, 0.0);
        std::copy_n(&problem.x(0, 0, 0), 2 * channels, &problem.y(0, 0, 0));
        check_against_recurrence(problem);
      }
    }
  }
}

TEST(the_sharp_and_mean_cost_divergences_of_equal_series_are_exactly_zero) {
  Random random(59);
  for (Index turn = 0; turn < 10; ++turn) {
    Problem problem(second_order_kinds[3 + turn % 2], {5, 19, 19}, random, 2);
    problem.y = problem.x;
    problem.metric = metrics[turn % 5];
    vary_cell(problem, turn / 2);
    const Context what(problem.description());
    for (const Setting& setting : settings_to_test()) {
      const Results got = compute(problem, setting);
      for (const auto block : result_blocks)
        check_close("result", got.*block, Block((got.*block).shape), 0, 0);
    }
  }
}

TEST(bad_data_in_a_second_order_call_affects_only_its_own_pair) {
  Random random(60);
  for (Index turn = 0; turn < 15; ++turn) {
    Problem problem(second_order_kinds[turn % 5], {9, 6, 5}, random, turn % 2 == 0 ? 2 : 16);
    problem.metric = metrics[(turn + turn / 5) % 5];
    vary_cell(problem, turn / 3);
    problem.x(1, 3, 0) = not_a_number;
    problem.y(2, 4, 1) = -infinity;
    if (is_hvp(problem.kind)) {
      problem.vx(4, 0, 1) = infinity;
      problem.vy(7, 2, 0) = not_a_number;
    }
    check_against_recurrence(problem);
  }
}

TEST(a_second_order_call_gives_infinity_and_no_gradient_where_costs_overflow_on_every_path) {
  Random random(61);
  for (Index turn = 0; turn < 10; ++turn) {
    Problem problem(second_order_kinds[turn % 5], {5, 6, 7}, random, 2);
    problem.gamma = turn < 5 ? 1 : 0;
    Results wanted = by_recurrence(problem);
    for (const auto block : result_blocks) {
      Block& numbers = wanted.*block;
      if (numbers.data.empty()) continue;
      std::fill_n(&numbers(2, 0, 0), numbers.shape[1] * numbers.shape[2],
                  block == &Results::value ? infinity : 0);
    }
    const Context what(problem.description());
    for (const Setting& setting : settings_to_test()) {
      const Context how(setting.description());
      problem.x(2, 3, 1) = setting.single() ? FLT_MAX : DBL_MAX;
      check_close(problem, setting, compute(problem, setting), wanted);
    }
  }
}

/// Pair 2 gets costs that are finite, and too large for the soft cell.
void check_overflow_of_one_pair(Problem problem, const Setting& setting) {
  const double scale = setting.single() ? 0x1p50 : 0x1p490;
  for (Block* series : {&problem.x, &problem.y}) {
    for (Index i = 0; i < series->shape[1]; ++i) (*series)(2, i, 0) *= scale;
  }
  problem.gamma = 0x1p-60;
  Problem hard = only(problem, 2);
  hard.gamma = 0;
  const Context what(problem.description() + ", " + setting.description());
  const Results together = compute(problem, setting);
  const Results overflowing = compute(hard, setting);
  const Results other = compute(only(problem, 3), setting);
  for (const auto block : {&Results::value, &Results::grad_x, &Results::grad_y}) {
    check_same_numbers(only(together.*block, 2), overflowing.*block);
    check_same_numbers(only(together.*block, 3), other.*block);
  }
}

TEST(a_pair_whose_exponent_overflows_gets_the_second_order_results_of_hard_dtw) {
  Random random(62);
  for (const Kind kind : {Kind::soft_dtw_hvp, Kind::dilate, Kind::sharp_divergence}) {
    // The second shape is swept on its side, until it overflows.
    for (const Shape& size : {Shape{5, 6, 7}, Shape{5, 3, 70}}) {
      const Problem problem(kind, size, random);
      for (const Setting& setting : settings_to_test())
        check_overflow_of_one_pair(problem, setting);
    }
  }
}

TEST(an_hvp_is_linear_in_a_direction_of_any_size) {
  Random random(63);
  for (Index turn = 0; turn < 10; ++turn) {
    Problem problem(second_order_kinds[turn % 2], {3, 9, 7}, random, turn < 5 ? 3 : 17);
    problem.metric = metrics[turn % 5];
    const Reference wanted = by_recurrence(problem);
    const Context what(problem.description());
    for (const Setting& setting : settings_to_test()) {
      const Context how(setting.description());
      for (const int power : {-100, -60, -40, 40, 62, 110}) {
        const Context size("a direction times 2^" + std::to_string(power));
        const double factor = std::ldexp(1.0, setting.single() ? power : 8 * power);
        Problem scaled = problem;
        multiply(scaled.vx, factor);
        multiply(scaled.vy, factor);
        Results got = compute(scaled, setting);
        multiply(got.grad_x, 1 / factor);
        multiply(got.grad_y, 1 / factor);
        check_close(problem, setting, got, wanted);
      }
    }
  }
}

TEST(an_offset_of_both_series_changes_no_bit_of_a_second_order_call) {
  Random random(64);
  for (Index turn = 0; turn < 10; ++turn) {
    // The cells past the end of a pair see the offset, and their costs come near overflow.
    Problem problem(second_order_kinds[turn % 5], {turn < 5 ? 1 : 9, 11, 14}, random);
    make_nearly_even(problem, 4, random);
    const Context what(problem.description());
    for (const Setting& setting : settings_to_test()) {
      const Context how(setting.description());
      const double scale = setting.single() ? 0x1p48 : 0x1p496;
      Problem scaled = problem;
      scaled.gamma = scale * scale;
      for (Block* block : {&scaled.x, &scaled.y, &scaled.vx, &scaled.vy}) multiply(*block, scale);
      const Results wanted = compute(scaled, setting);
      for (Block* series : {&scaled.x, &scaled.y}) {
        for (double& value : series->data) value += 0x1p15 * scale;
      }
      check_same_numbers(compute(scaled, setting), wanted);
    }
  }
}

TEST(strides_change_no_bit_of_a_vjp_or_a_second_order_call) {
  Random random(65);
  for (Index turn = 0; turn < 14; ++turn) {
    Problem problem(vjp_and_second_order_kinds[turn % 7], {5, 9, 6}, random, turn < 7 ? 3 : 17);
    problem.metric = metrics[turn % 5];
    make_nearly_even(problem, 3, random);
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

}  // namespace
}  // namespace softwarp::testing
