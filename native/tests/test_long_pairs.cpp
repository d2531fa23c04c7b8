// Pairs that threads share, and pairs whose backward pass takes several panels.
#include <memory>

#include "allocations.h"
#include "cases.h"
#include "runner.h"

namespace softwarp::testing {
namespace {

/// `passes` is how many forward and backward passes of `compute` are long enough to start a thread.
void check_threads_change_no_bit(const Problem& problem, int passes) {
  const Context what(problem.description());
  for (Setting setting : settings_to_test()) {
    const Results wanted = compute(problem, setting);
    for (const int threads : {2, 4}) {
      setting.threads = threads;
      const Context how(setting.description());
      const int before = allocations.threads;
      check_same_numbers(compute(problem, setting), wanted);
      CHECK(allocations.threads - before >= passes);
    }
  }
}

/// Two series that climb so fast that no mass leaves a narrow band. The reference can afford that
/// band, and the library is not told of it.
struct Climb {
  Problem problem;
  Reference wanted;

  static Problem make(Index n, Index m, Random& random) {
    Problem problem(Kind::soft_dtw, {1, n, m}, random);
    for (Index i = 0; i < n; ++i) {
      const Index sixteenths = 8 * i * m / n;
      problem.x.data[i] += static_cast<double>(sixteenths) / 16;
    }
    for (Index j = 0; j < m; ++j) problem.y.data[j] += static_cast<double>(j) / 2;
    problem.with_alignment = false;
    problem.band = 24;
    return problem;
  }

  Climb(Index n, Index m, Random& random)
      : problem(make(n, m, random)), wanted(by_recurrence(problem)) {
    problem.band = SOFTWARP_NO_BAND;
  }

  void check_gradients(const Setting& setting) const {
    const Context how(problem.description() + ", " + setting.description());
    const Arguments in(problem, setting);
    const Array value(wanted.value.shape, 1, SOFTWARP_FLOAT64, {});
    const Array grad_x(wanted.grad_x.shape, 3, setting.dtype, {});
    const Array grad_y(wanted.grad_y.shape, 3, setting.dtype, {});
    const int before = allocations.threads;
    check_ok(softwarp_soft_dtw_value_and_grad(in.x.get(), in.y.get(), value.get(), grad_x.get(),
                                              grad_y.get(), nullptr, nullptr, &in.options));
    // The forward and the backward pass each start their own threads.
    CHECK(allocations.threads - before >= 2 * (setting.threads - 1));
    Results got = wanted;
    got.value = value.read();
    got.grad_x = grad_x.read();
    got.grad_y = grad_y.read();
    check_close(problem, setting, got, wanted);
  }
};

TEST(threads_that_share_a_pair_match_the_recurrence) {
  Random random(20);
  const Climb climb(1100, 1400, random);
  for (Setting setting : settings_to_test()) {
    setting.threads = 4;
    climb.check_gradients(setting);
  }
}

TEST(threads_that_share_a_pair_change_no_bit) {
  Random random(21);
  Problem series(Kind::soft_dtw, {1, 530, 1601}, random, 2);
  series.with_alignment = false;
  check_threads_change_no_bit(series, 5);
  series.gamma = 0;
  series.band = 700;
  check_threads_change_no_bit(series, 4);

  Problem costs(Kind::from_cost, {1, 260, 1001}, random);
  costs.directions = {random.block(costs.x.shape)};
  check_threads_change_no_bit(costs, 2);
}

TEST(threads_that_share_a_pair_change_no_bit_of_a_second_order_call) {
  Random random(24);
  for (const Kind kind : {Kind::soft_dtw_hvp, Kind::dilate}) {
    Problem problem(kind, {1, 260, 800}, random, kind == Kind::dilate ? 1 : 16);
    problem.metric = kind == Kind::dilate ? SOFTWARP_SQEUCLIDEAN : SOFTWARP_COSINE;
    problem.gamma = 0.05;
    check_threads_change_no_bit(problem, 2);
  }
}

TEST(threads_over_a_batch_of_second_order_calls_change_no_bit) {
  Random random(25);
  Problem problem(Kind::sharp_divergence, {24, 100, 90}, random);
  problem.gamma = 0.05;
  make_nearly_even(problem, 9, random);
  check_threads_change_no_bit(problem, 1);
}

TEST(threads_over_a_batch_change_no_bit) {
  Random random(22);
  Problem problem(Kind::divergence, {1100, 20, 17}, random);
  check_threads_change_no_bit(problem, 3);
  for (Index k = 0; k < 1100; ++k) problem.x_lengths.push_back(20 - random.below(3));
  check_threads_change_no_bit(problem, 3);
}

TEST(a_pair_of_several_panels_matches_the_recurrence_in_bounded_memory) {
  Random random(23);
  for (Setting setting : settings_to_test()) {
    if (setting.single()) continue;
    // At these lengths the edges of all strips together take over 130 MB, which is two panels and
    // a part of a third.
    Index length = 11200;
    if (setting.isa == "scalar") length = 5500;
    if (setting.isa == "neon") length = 7300;
    if (setting.isa == "avx2") length = 9200;
    const std::unique_ptr<softwarp_workspace, void (*)(softwarp_workspace*)> workspace(
        softwarp_workspace_create(), softwarp_workspace_destroy);
    setting.workspace = workspace.get();
    setting.threads = 2;
    Climb(length, length + 7, random).check_gradients(setting);
    const std::size_t bytes = softwarp_workspace_bytes(workspace.get());
    CHECK(bytes > 0 && bytes < 100'000'000);
  }
}

}  // namespace
}  // namespace softwarp::testing
