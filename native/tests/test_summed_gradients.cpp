// soft_dtw_vjp and divergence_vjp, which give each series one weighted sum over its pairs.
#include <algorithm>
#include <cfloat>

#include "allocations.h"
#include "cases.h"
#include "runner.h"
#include "softwarp/softwarp.h"

namespace softwarp::testing {
namespace {

TEST(summed_gradients_match_the_reference_under_every_metric_and_cell) {
  Random random(70);
  for (Index turn = 0; turn < 50; ++turn) {
    Problem problem(vjp_kinds[turn % 2], {9, 7, 10}, random, 3);
    problem.metric = metrics[turn % 5];
    vary_cell(problem, turn / 10);
    if (turn % 3 == 0) problem.band = 2;
    if (turn % 6 == 2) problem.ranges = random.ranges(7, 10);
    if (turn % 7 == 0) problem.weights = Block({1, 1, 1}, -1.5);
    if (turn % 4 < 2) share_series(problem, 4, 3, true, random);
    std::fill_n(&problem.x(0, 2, 0), 3, 0.0);
    std::copy_n(&problem.x(0, 1, 0), 3, &problem.y(0, 1, 0));
    check_against_recurrence(problem);
  }
}

TEST(a_broadcast_series_gets_the_sum_over_all_pairs) {
  Random random(71);
  for (Index turn = 0; turn < 4; ++turn) {
    Problem problem(vjp_kinds[turn % 2], {19, 11, 14}, random, 2);
    share_series(problem, turn < 2 ? 1 : 19, turn < 2 ? 19 : 1, false, random);
    check_against_recurrence(problem);
    check_outputs_left_out(problem);
  }
}

TEST(padding_and_series_in_no_pair_get_sums_of_zero_whatever_they_hold) {
  Random random(72);
  for (Index turn = 0; turn < 4; ++turn) {
    Problem problem(vjp_kinds[turn % 2], {6, 12, 9}, random, turn < 2 ? 2 : 17);
    make_ragged(problem, 4, random);
    problem.x(5, 0, 0) = not_a_number;
    for (Index k = 0; k < 20; ++k) {
      problem.pairs.insert(problem.pairs.end(), {random.below(5), 1 + random.below(5)});
    }
    problem.weights = random.block({20, 1, 1});
    check_against_recurrence(problem);
  }
}

TEST(bad_data_reaches_only_the_sums_of_the_series_that_it_is_paired_with) {
  Random random(73);
  for (Index turn = 0; turn < 4; ++turn) {
    Problem problem(vjp_kinds[turn % 2], {8, 6, 7}, random, turn < 2 ? 2 : 17);
    share_series(problem, 4, 4, false, random);
    problem.pairs = {0, 0, 1, 0, 1, 1, 2, 1, 2, 2, 3, 2, 3, 3, 2, 3};
    problem.y_lengths = {5, 7, 6, 7};
    problem.x(0, 3, 1) = turn % 3 == 0 ? infinity : not_a_number;
    check_against_recurrence(problem);
  }
}

TEST(a_weight_of_nan_leaves_the_padding_of_its_sums_zero) {
  Random random(69);
  for (const Kind kind : vjp_kinds) {
    Problem problem(kind, {2, 4, 5}, random);
    add_lengths(problem, 2, 3);
    add_lengths(problem, 4, 4);
    problem.weights.data[0] = not_a_number;
    check_against_recurrence(problem);
  }
}

TEST(a_pair_with_no_path_adds_nothing_to_the_sums) {
  Random random(74);
  for (const Kind kind : vjp_kinds) {
    Problem problem(kind, {5, 6, 7}, random, 2);
    share_series(problem, 5, 1, false, random);
    problem.weights.data[2] = 0;
    Results wanted = by_recurrence(problem);
    wanted.value.data[2] = infinity;
    problem.weights.data[2] = 1;
    for (const Setting& setting : settings_to_test()) {
      const Context what(problem.description() + ", " + setting.description());
      problem.x(2, 3, 1) = setting.single() ? FLT_MAX : DBL_MAX;
      check_close(problem, setting, compute(problem, setting), wanted);
    }
  }
}

TEST(equal_series_add_nothing_to_the_sums_of_a_divergence) {
  Random random(75);
  for (const double gamma : {0.0, 1.0}) {
    for (const double penalty : {0.0, -2.0}) {
      Problem problem(Kind::divergence_vjp, {5, 9, 9}, random);
      problem.y = problem.x;
      problem.gamma = gamma;
      problem.warp_penalty = penalty;
      for (const Setting& setting : settings_to_test()) {
        const Context what(problem.description() + ", " + setting.description());
        const Results got = compute(problem, setting);
        check_close("grad_x", got.grad_x, Block(problem.x.shape), 0, 0);
        check_close("grad_y", got.grad_y, Block(problem.y.shape), 0, 0);
      }
    }
  }
}

TEST(a_float_sum_over_many_pairs_is_rounded_only_once) {
  Random random(76);
  constexpr Index count = 3000;
  Problem one(Kind::soft_dtw_vjp, {1, 3, 4}, random);
  one.weights.data = {1};
  Problem many = one;
  many.pairs.assign(2 * count, 0);
  for (const Setting& setting : settings_to_test()) {
    if (!setting.single()) continue;
    Results wanted = compute(one, setting);
    const Results got = compute(many, setting);
    for (const auto block : {&Results::grad_x, &Results::grad_y}) {
      for (double& slope : (wanted.*block).data) slope = static_cast<float>(slope * count);
      check_same_numbers(got.*block, wanted.*block);
    }
  }
}

TEST(series_with_over_256_pairs_match_the_reference) {
  Random random(77);
  for (Index turn = 0; turn < 4; ++turn) {
    Problem problem(vjp_kinds[turn % 2], {600, 4, 5}, random, 2);
    share_series(problem, turn < 2 ? 2 : 9, turn < 2 ? 9 : 2, true, random);
    (turn < 2 ? problem.x_lengths : problem.y_lengths) = {4, 3};
    check_against_recurrence(problem);
  }
}

TEST(an_empty_batch_gives_sums_of_zero) {
  const std::array<double, 6> series{1, 2, 3, not_a_number, 5, 6};
  const View<const double, 3> some(series.data(), {1, 3, 2});
  const View<const double, 3> none(nullptr, {0, 4, 2});
  const View<const double, 1> no_weights(nullptr, {0});
  Options listed;
  listed.pairs = {nullptr, {0, 2}};
  for (const auto vjp : {soft_dtw_vjp<double>, divergence_vjp<double>}) {
    std::array<double, 24> sums{};
    sums.fill(7);
    const auto sum = [&](Index k) { return View<double, 3>(&sums[6 * k], some.shape); };
    vjp(some, none, no_weights, {}, sum(0), {nullptr, none.shape}, {});
    vjp(none, some, {series.data(), {1}}, {}, {}, sum(1), {});
    vjp(some, some, no_weights, {}, sum(2), sum(3), listed);
    CHECK(sums == decltype(sums){});
  }
}

void check_threads_change_no_sum(const Problem& problem) {
  const Context what(problem.description());
  for (Setting setting : settings_to_test()) {
    const Results wanted = compute_once(problem, setting);
    for (const int threads : {2, 3}) {
      setting.threads = threads;
      const Context how(setting.description());
      const int before = allocations.threads;
      check_same_numbers(compute_once(problem, setting), wanted);
      CHECK(allocations.threads > before);
    }
  }
}

TEST(threads_that_share_a_sum_change_no_bit) {
  Random random(78);
  // A float sum of x is kept in double, and one of y is not.
  Problem even(Kind::soft_dtw_vjp, {1700, 9, 11}, random);
  share_series(even, 3, 40, true, random);
  check_threads_change_no_sum(even);

  Problem wide(Kind::divergence_vjp, {900, 10, 12}, random, 17);
  share_series(wide, 20, 2, true, random);
  for (Index k = 0; k < 20; ++k) wide.x_lengths.push_back(10 - random.below(8));
  check_threads_change_no_sum(wide);
}

TEST(threads_that_share_a_pair_and_then_a_sum_change_no_bit) {
  Random random(79);
  Problem problem(Kind::soft_dtw_vjp, {12, 270, 2700}, random);
  share_series(problem, 1, 12, false, random);
  problem.gamma = 0.05;
  for (Index k = 0; k < 12; ++k)
    problem.y_lengths.push_back(k == 5 ? 2700 : 150 + random.below(60));
  check_threads_change_no_sum(problem);
}

}  // namespace
}  // namespace softwarp::testing
