// Pairs that are swept together or on their sides, which changes no bit of what each gets alone.
#include <algorithm>

#include "cases.h"
#include "runner.h"

namespace softwarp::testing {
namespace {

/// With one direction for costs, which is the most that goes across.
Problem with_direction(Kind kind, const Shape& size, Random& random, Index channels = 1) {
  Problem problem(kind, size, random, channels);
  if (kind == Kind::from_cost) add_directions(problem, 1, random);
  return problem;
}

TEST(ragged_groups_match_the_recurrence_with_or_without_a_band) {
  Random random(90);
  for (Index turn = 0; turn < 20; ++turn) {
    // These fill all lanes, or half of them, or neither.
    const Index count = std::array{4, 7, 16, 19}[turn / 2 % 4];
    Problem problem = with_direction(turn % 2 == 0 ? Kind::soft_dtw : Kind::from_cost,
                                     {count, 11, turn % 3 == 0 ? 37 : 14}, random, 2);
    vary_cell(problem, turn);
    if (turn >= 10) problem.band = turn % 4;
    make_nearly_even(problem, 8, random);
    check_against_recurrence(problem);
  }
}

TEST(every_result_has_the_same_bits_alone_as_in_a_ragged_or_banded_group) {
  Random random(91);
  for (Index turn = 0; turn < 40; ++turn) {
    const Kind kind = turn % 8 == 7 ? Kind::from_cost : per_pair_kinds[turn % 8];
    Problem problem = with_direction(kind, {turn % 3 == 0 ? 7 : 17, 22, 36}, random, 2);
    problem.metric = metrics[turn / 8];
    vary_cell(problem, turn);
    if (turn % 3 != 2) make_nearly_even(problem, 9, random);
    if (turn / 3 % 2 == 0) problem.band = 4;
    else if (turn % 3 == 2 && !has_self_terms(kind)) problem.ranges = random.ranges(22, 36);
    check_same_bits_alone(problem, 4);
  }
}

TEST(pairs_that_drop_negligible_mass_have_the_same_bits_alone_as_in_a_group) {
  Random random(92);
  Index turn = 0;
  for (const Kind kind : {Kind::soft_dtw, Kind::soft_dtw_hvp, Kind::dilate, Kind::soft_dtw}) {
    Problem problem(kind, {8, 260, 120}, random, turn == 3 ? 16 : 1);
    problem.gamma = 0.05;
    if (turn % 2 == 1) problem.band = 40;
    if (turn++ > 0) make_nearly_even(problem, 12, random);
    check_same_bits_alone(problem, 5);
  }
}

TEST(a_derivative_whose_mass_underflows_has_the_same_bits_alone_as_in_a_group) {
  Random random(93);
  for (const double gamma : {0.05, 0.005}) {
    Problem problem = with_direction(Kind::from_cost, {8, 50, 100}, random);
    problem.gamma = gamma;
    make_nearly_even(problem, 6, random);
    check_same_bits_alone(problem);
  }
}

TEST(a_derivative_that_outlasts_its_mass_has_the_same_bits_alone_as_in_a_group) {
  // One such batch in a hundred has a tile whose last mass underflows before its change does.
  for (const int seed : {95, 171, 351}) {
    Random random(seed);
    Problem problem = with_direction(Kind::from_cost, {8, 24, 70}, random);
    problem.gamma = 0.05;
    check_same_bits_alone(problem);
  }
}

TEST(dropping_negligible_mass_keeps_the_promised_accuracy) {
  Random random(94);
  for (const Kind kind : {Kind::soft_dtw, Kind::soft_dtw_hvp, Kind::dilate}) {
    Problem problem(kind, {1, 150, kind == Kind::soft_dtw ? 260 : 90}, random);
    problem.gamma = 0.05;
    check_against_recurrence(problem);
  }
}

TEST(a_pair_of_few_rows_and_many_columns_matches_the_reference) {
  Random random(95);
  Index turn = 0;
  for (const Kind kind : per_pair_kinds) {
    // A self term has no such shape, and takes the reference long.
    const Index m = has_self_terms(kind) ? 41 : 300;
    for (const Index n : {1, 5}) {
      Problem problem(kind, {1, n, m}, random, turn % 3 == 0 ? 9 : 2);
      problem.metric = metrics[turn % 5];
      problem.warp_penalty = turn++ % 4 == 1 ? 0.5 : 0;
      check_against_recurrence(problem);
      check_outputs_left_out(problem);
    }
  }
}

TEST(hard_dtw_keeps_its_ties_in_a_pair_of_few_rows_and_many_columns) {
  Random random(96);
  Problem problem(Kind::soft_dtw, {3, 5, 300}, random);
  problem.gamma = 0;
  for (Block* series : {&problem.x, &problem.y}) {
    for (double& value : series->data) value = value > 0 ? 1 : 0.5;
  }
  check_against_recurrence(problem);
}

TEST(pairs_on_their_sides_share_a_group_with_upright_ones) {
  Random random(97);
  Index turn = 0;
  for (const Kind kind : {Kind::soft_dtw, Kind::soft_dtw_vjp, Kind::soft_dtw_hvp, Kind::dilate}) {
    for (const Index channels : {2, 17}) {
      Problem problem(kind, {8, 60, 60}, random, channels);
      problem.metric = metrics[turn++ % 5];
      problem.with_alignment = false;
      for (Index k = 0; k < 8; ++k) {
        const Index few = 2 + random.below(2);
        const Index many = 60 - random.below(4);
        add_lengths(problem, k % 2 == 0 ? few : many, k % 2 == 0 ? many : few);
      }
      check_against_recurrence(problem);
      check_outputs_left_out(problem);
      if (!is_vjp(kind)) check_same_bits_alone(problem, 3);
    }
  }
}

}  // namespace
}  // namespace softwarp::testing
