// Values and derivatives, on every instruction set and in both dtypes.
#include <algorithm>
#include <cmath>

#include "cases.h"
#include "runner.h"
#include "subject.h"

namespace softwarp::testing {
namespace {

constexpr std::array kinds{Kind::soft_dtw, Kind::divergence, Kind::from_cost};

/// A strip has 4, 8, 16, 32 or 64 rows.
constexpr std::array<Index, 18> strip_edges{1,  2,  3,  4,  5,  7,  8,  9,  15,
                                            16, 17, 31, 32, 33, 63, 64, 65, 129};

TEST(the_reference_gives_the_published_example) {
  Random random(0);
  Problem problem(Kind::soft_dtw, {1, 4, 4}, random);
  problem.x.data = {1, 2, 2, 3};
  problem.y.data = {1, 2, 3, 4};
  const Reference results = by_recurrence(problem);
  CHECK(std::fabs(results.value.data[0] + 0.8954437807217474) < 1e-14);
  CHECK(std::fabs(results.grad_x.data[3] + 1.736701) < 1e-6);
  CHECK(std::fabs(results.grad_gamma.data[0] + 3.255241) < 1e-6);
  problem.kind = Kind::divergence;
  CHECK(std::fabs(by_recurrence(problem).value.data[0] - 1.309415697964397) < 1e-14);
}

TEST(library_and_recurrence_match_the_sum_over_all_paths_to_the_fifth_derivative) {
  Random random(1);
  for (Index turn = 0; turn < 125; ++turn) {
    Problem problem(Kind::from_cost, {1, 1 + turn % 5, 1 + turn / 5 % 5}, random);
    add_directions(problem, turn / 25, random);
    problem.gamma = turn % 2 == 0 ? 1 : 0.75;
    problem.warp_penalty = static_cast<double>(random.below(3) - 1) / 2;
    problem.band = random.below(4) - 1;
    if (turn % 3 == 0)
      problem.x.data[random.below(problem.x.shape[1] * problem.x.shape[2])] = infinity;
    const Results wanted = by_enumeration(problem);
    check_against(problem, wanted);
    const Context what("the recurrence, on " + problem.description());
    check_close(problem, Setting(), by_recurrence(problem), wanted);
  }
}

TEST(every_length_around_a_strip_or_a_tile_matches_the_recurrence) {
  Random random(2);
  Index turn = 0;
  const auto check_size = [&](Index n, Index m) {
    Problem problem(++turn % 3 == 0 ? Kind::from_cost : Kind::soft_dtw, {1, n, m}, random);
    vary_cell(problem, turn);
    check_against_recurrence(problem);
  };
  // A tile has 32 ticks, and a strip up to 15 more ticks than columns.
  for (const Index n : strip_edges) {
    for (Index m = 1; m <= 67; ++m) check_size(n, m);
  }
  for (Index n = 1; n <= 67; ++n) {
    for (const Index m : {1, 2, 19, 97}) check_size(n, m);
  }
}

TEST(every_metric_matches_the_recurrence_for_any_number_of_channels) {
  Random random(3);
  for (const int metric : metrics) {
    for (const Index channels : {1, 2, 3, 8, 17}) {
      for (const Shape& size : {Shape{1, 67, 41}, Shape{17, 6, 9}}) {
        Problem problem(channels % 2 == 0 ? Kind::divergence : Kind::soft_dtw, size, random,
                        channels);
        problem.metric = metric;
        std::fill_n(&problem.x(0, 2, 0), channels, 0.0);
        std::copy_n(&problem.x(0, 1, 0), channels, &problem.y(0, 1, 0));
        check_against_recurrence(problem);
      }
    }
  }
}

TEST(batches_of_equal_small_pairs_match_the_recurrence) {
  Random random(4);
  Index turn = 0;
  for (const Index count : {2, 3, 4, 5, 8, 9, 16, 17, 33}) {
    for (const auto& [n, m] : {std::pair<Index, Index>{1, 7}, {7, 1}, {4, 32}, {5, 33}, {18, 14}}) {
      for (const Kind kind : kinds) {
        Problem problem(kind, {count, n, m}, random);
        vary_cell(problem, ++turn);
        if (turn % 4 == 0) problem.band = 2;
        check_against_recurrence(problem);
      }
    }
  }
}

TEST(bands_match_the_recurrence_at_any_slope) {
  Random random(5);
  Index turn = 0;
  for (const Index n : {2, 5, 33, 70, 131}) {
    for (const Index m : {2, 9, 70, 131}) {
      for (const Index band : {Index{0}, Index{1}, Index{6}, Index{40}, INT64_MAX}) {
        Problem problem(kinds[turn % 3], {1, n, m}, random);
        vary_cell(problem, turn + turn / 5);
        ++turn;
        problem.band = band;
        check_against_recurrence(problem);
      }
    }
  }
}

TEST(ranges_match_the_recurrence_and_costs_outside_them_are_not_read) {
  Random random(6);
  for (Index turn = 0; turn < 80; ++turn) {
    const Shape size{turn % 7 == 0 ? 9 : 1, 1 + random.below(140), 1 + random.below(140)};
    Problem problem(turn % 2 == 0 ? Kind::from_cost : Kind::soft_dtw, size, random);
    vary_cell(problem, turn);
    problem.ranges = random.ranges(size[1], size[2]);
    for (Index cell = 0; problem.kind == Kind::from_cost && cell < size[1] * size[2]; ++cell) {
      const bool kept = in_band(problem, size[1], size[2], cell / size[2], cell % size[2]);
      if (!kept) problem.x.data[cell] = not_a_number;
    }
    check_against_recurrence(problem);
  }
}

TEST(lengths_match_the_recurrence_whatever_the_padding_holds) {
  Random random(7);
  for (Index turn = 0; turn < 15; ++turn) {
    Problem problem(kinds[turn % 3], turn < 9 ? Shape{40, 12, 9} : Shape{6, 70, 45}, random, 2);
    vary_cell(problem, turn);
    if (turn % 2 == 0) problem.band = 3;
    make_ragged(problem, turn < 9 ? 2 : 20, random);
    check_against_recurrence(problem);
  }
}

TEST(listed_and_broadcast_pairs_match_the_recurrence) {
  Random random(8);
  for (const Kind kind : {Kind::soft_dtw, Kind::divergence}) {
    Problem problem(kind, {5, 11, 14}, random, 2);
    problem.x = random.block({1, 11, 2});
    check_against_recurrence(problem);
    std::swap(problem.x, problem.y);
    check_against_recurrence(problem);

    problem.y = random.block({3, 11, 2});
    problem.y_lengths = {11, 4, 11};
    for (int k = 0; k < 20; ++k) {
      problem.pairs.insert(problem.pairs.end(), {random.below(5), random.below(3)});
    }
    check_against_recurrence(problem);
  }
}

TEST(a_pair_too_large_to_keep_its_weights_matches_the_recurrence) {
  Random random(9);
  for (Index turn = 0; turn < 3; ++turn) {
    Problem problem(turn == 2 ? Kind::from_cost : Kind::soft_dtw, {1, 259, 301}, random, 1 + turn);
    vary_cell(problem, turn);
    check_against_recurrence(problem);
  }
}

TEST(higher_derivatives_match_the_recurrence_across_strips_and_tiles) {
  Random random(10);
  for (Index count = 1; count <= 4; ++count) {
    for (const Shape& size : {Shape{1, 67, 37}, Shape{3, 9, 35}, Shape{1, 150 / count, 160}}) {
      Problem problem(Kind::from_cost, size, random);
      add_directions(problem, count, random);
      problem.gamma = 2;
      problem.warp_penalty = count % 2 == 0 ? 0.5 : 0;
      if (size[0] == 3) make_ragged(problem, 5, random);
      if (size[1] == 67) problem.band = 20;
      check_against_recurrence(problem);
    }
  }
}

TEST(hard_dtw_has_no_second_derivative) {
  Random random(11);
  Problem problem(Kind::from_cost, {2, 9, 7}, random);
  add_directions(problem, 1, random);
  problem.gamma = 0;
  check_against_recurrence(problem);
}

TEST(bad_data_and_forbidden_cells_affect_only_their_own_pair) {
  Random random(12);
  for (Index turn = 0; turn < 15; ++turn) {
    Problem problem(kinds[turn % 3], turn % 2 == 0 ? Shape{19, 7, 6} : Shape{7, 37, 70}, random);
    vary_cell(problem, turn);
    problem.x(1, 3, 0) = not_a_number;
    problem.x(2, 6, 0) = -infinity;
    problem.x(4, 2, 0) = infinity;
    std::fill_n(&problem.x(5, 4, 0), problem.x.shape[2], infinity);
    check_against_recurrence(problem);
  }
}

TEST(a_pair_has_the_same_bits_alone_as_in_a_batch) {
  Random random(13);
  for (Index turn = 0; turn < 12; ++turn) {
    Problem batch(kinds[turn % 3], {19, 21, 37}, random, 3);
    batch.metric = metrics[turn % metrics.size()];
    vary_cell(batch, turn);
    Problem alone = batch;
    alone.x = only(batch.x, turn);
    alone.y = only(batch.y, turn);
    const Context what(batch.description());
    for (const Setting& setting : settings_to_test()) {
      const Context how(setting.description());
      const Results together = compute(batch, setting);
      const Results wanted = compute(alone, setting);
      for (const auto block : {&Results::value, &Results::grad_x, &Results::alignment}) {
        check_same_numbers(only(together.*block, turn), wanted.*block);
      }
    }
  }
}

TEST(strides_change_no_bit) {
  const std::array<Layout, 4> layouts{{{{2, 1, 0}, {1, 1, 1}},
                                       {{0, 1, 2}, {-1, -1, -1}},
                                       {{0, 1, 2}, {1, 2, 1}},
                                       {{1, 0, 2}, {2, -1, 3}}}};
  Random random(14);
  for (Index turn = 0; turn < 24; ++turn) {
    Problem problem(kinds[turn % 3], turn < 12 ? Shape{2, 35, 50} : Shape{9, 5, 6}, random, 3);
    problem.metric = metrics[turn % metrics.size()];
    if (problem.kind == Kind::from_cost) add_directions(problem, 1, random);
    if (problem.kind == Kind::soft_dtw) {
      problem.ranges = random.ranges(problem.size()[1], problem.size()[2]);
    } else if (turn % 2 == 0) {
      make_ragged(problem, 2, random);
    }
    const Context what(problem.description());
    for (Setting setting : settings_to_test()) {
      const Context how(setting.description());
      const Results wanted = compute(problem, setting);
      setting.inputs = layouts[turn % 4];
      setting.outputs = layouts[(turn + turn / 12) % 4];
      check_same_numbers(compute(problem, setting), wanted);
    }
  }
}

TEST(the_best_path_is_where_the_hard_alignment_is_one) {
  Random random(15);
  for (const Index n : strip_edges) {
    const Index m = 1 + random.below(80);
    Problem problem(Kind::soft_dtw, {1, n, m}, random);
    problem.gamma = 0;
    problem.band = random.below(2) * 5 - 1;
    const Block wanted = by_recurrence(problem).alignment;
    problem.gamma = 1;
    const Context what(problem.description());
    for (const Setting& setting : settings_to_test()) {
      const Arguments in(problem, setting);
      const softwarp_array x = softwarp_array2(in.x.get()->data, setting.dtype, n, 1);
      const softwarp_array y = softwarp_array2(in.y.get()->data, setting.dtype, m, 1);
      const Array path(Shape{n + m - 1, 2, 1}, 2, SOFTWARP_INT64, {{1, 0, 2}, {2, 1, 1}});
      Index steps = 0;
      check_ok(softwarp_best_path(&x, &y, path.get(), &steps, &in.options));

      const Block cells = path.read();
      Index step = 0;
      for (Index cell = 0; cell < n * m; ++cell) {
        if (wanted.data[cell] == 0) continue;
        CHECK(static_cast<Index>(cells(step, 0, 0)) == cell / m);
        CHECK(static_cast<Index>(cells(step++, 1, 0)) == cell % m);
      }
      CHECK(step == steps);
    }
  }
}

TEST(softmin_matches_its_definition) {
  Random random(16);
  const Block a = random.block({4, 9, 1});
  Block values({4, 1, 1});
  Block weights(a.shape);
  for (Index row = 0; row < 4; ++row) {
    double sum = 0;
    for (Index k = 0; k < 9; ++k) sum += weights(row, k, 0) = std::exp(-2 * a(row, k, 0));
    for (Index k = 0; k < 9; ++k) weights(row, k, 0) /= sum;
    values.data[row] = -std::log(sum) / 2;
  }
  for (const int dtype : {SOFTWARP_FLOAT32, SOFTWARP_FLOAT64}) {
    const Array input(a, 2, dtype, {{1, 0, 2}, {-1, 2, 1}});
    const Array minima(values.shape, 1, dtype, {});
    const Array gradient(a.shape, 2, dtype, {{0, 1, 2}, {2, -1, 1}});
    check_ok(softwarp_softmin(input.get(), 0.5, minima.get(), gradient.get()));
    const double tolerance = dtype == SOFTWARP_FLOAT32 ? 2e-7 : 1e-15;
    check_close("value", minima.read(), values, tolerance, 0);
    check_close("weights", gradient.read(), weights, tolerance, 0);
  }
}

}  // namespace
}  // namespace softwarp::testing
