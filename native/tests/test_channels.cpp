// The three forms in which series are packed. By the number of lanes, gradients are wide from 8 or
// 16 channels on, and costs from 16, 32, 64, 128 or 192.
#include <algorithm>

#include "cases.h"
#include "runner.h"

namespace softwarp::testing {
namespace {

constexpr std::array<Index, 20> channel_counts{1,  3,  7,  8,   9,   15,  16,  17,  31,  32,
                                               33, 63, 64, 127, 128, 129, 130, 191, 192, 200};

/// Its gamma keeps pace with the costs, so that the alignment stays soft.
Problem with_channels(Kind kind, const Shape& size, Index channels, Index metric, Random& random) {
  Problem problem(kind, size, random, channels);
  problem.metric = metrics[metric % 5];
  const bool adds_up = problem.metric != SOFTWARP_EUCLIDEAN && problem.metric != SOFTWARP_COSINE;
  if (adds_up) problem.gamma = static_cast<double>(channels);
  std::fill_n(&problem.x(0, 2, 0), channels, 0.0);
  std::copy_n(&problem.x(0, 1, 0), channels, &problem.y(0, 1, 0));
  return problem;
}

TEST(every_metric_matches_the_recurrence_around_each_change_of_packing) {
  Random random(80);
  Index turn = 0;
  for (const Index channels : channel_counts) {
    for (Index metric = 0; metric < 5; ++metric) {
      const Shape size = ++turn % 2 == 0 ? Shape{1, 10, 13} : Shape{4, 5, 6};
      check_against_recurrence(with_channels(Kind::soft_dtw, size, channels, metric, random));
    }
  }
}

TEST(second_order_calls_match_the_reference_around_each_change_of_packing) {
  Random random(81);
  Index turn = 0;
  for (const Index channels : channel_counts) {
    ++turn;
    for (Index metric = 0; metric < 5; ++metric) {
      const Kind kind = second_order_kinds[(turn + metric) % 5];
      const Shape size = turn % 3 == 0 ? Shape{2, 3, 4} : Shape{1, 5, 4};
      check_against_recurrence(with_channels(kind, size, channels, metric, random));
    }
  }
}

TEST(wide_series_match_the_reference_across_strips_and_tiles) {
  Random random(82);
  Index turn = 0;
  for (const Index channels : {17, 200}) {
    for (const Kind kind : {Kind::soft_dtw, Kind::soft_dtw_hvp}) {
      Problem problem = with_channels(kind, {1, 67, 41}, channels, turn++, random);
      if (channels == 200) problem.band = 4;
      check_against_recurrence(problem);
    }
  }
}

TEST(wide_series_have_the_same_bits_alone_as_in_a_ragged_batch) {
  Random random(83);
  Index turn = 0;
  for (const Kind kind : per_pair_kinds) {
    for (const Index channels : {9, 33, 200}) {
      Problem problem = with_channels(kind, {9, 10, 13}, channels, ++turn, random);
      if (turn % 2 == 0) problem.band = 3;
      make_nearly_even(problem, 4, random);
      check_same_bits_alone(problem, 4);
    }
  }
}

TEST(wide_series_that_are_packed_once_for_many_pairs_give_what_each_pair_does_alone) {
  Random random(84);
  Index turn = 0;
  for (const Kind kind : per_pair_kinds) {
    for (const Index channels : {17, 200}) {
      Problem problem = with_channels(kind, {10, 6, 7}, channels, ++turn, random);
      share_series(problem, 3, turn % 3 == 0 ? 9 : 2, true, random);
      problem.x_lengths = {4, 6, 5};
      problem.x(0, 4, 1) = not_a_number;  // in the padding
      problem.x(2, 1, channels - 1) = not_a_number;
      if (channels == 17) check_against_recurrence(problem);
      check_same_bits_alone(problem, 3);
    }
  }
}

}  // namespace
}  // namespace softwarp::testing
