// The C++ API: its views, errors, workspace and manners.
#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <future>
#include <stdexcept>

#include "allocations.h"
#include "problem.h"
#include "runner.h"
#include "softwarp/softwarp.h"

namespace softwarp::testing {
namespace {

using Input = View<const double, 3>;

/// Valid arguments, with room for every output.
struct Call {
  Block x_memory;
  Block y_memory;
  Block cost_memory;
  Input x;
  Input y;
  Input cost;
  std::vector<double> out;
  std::vector<Index> path;
  Options options;

  explicit Call(Index count = 2, Index n = 5, Index m = 4, std::uint64_t seed = 30) {
    Random random(seed);
    x_memory = random.block({count, n, 3});
    y_memory = random.block({count, m, 3});
    cost_memory = random.block({count, n, m});
    x = {x_memory.data.data(), x_memory.shape};
    y = {y_memory.data.data(), y_memory.shape};
    cost = {cost_memory.data.data(), cost_memory.shape};
    out.resize(count * (1 + 3 * (n + m) + n * m));
    path.resize(2 * (n + m));
    options.threads = 1;
  }

  View<double, 1> values() { return {out.data(), {x_memory.shape[0]}}; }
  View<double, 3> grad_x() { return {&out[x_memory.shape[0]], x_memory.shape}; }
  View<double, 3> grad_y() { return {grad_x().data + x_memory.data.size(), y_memory.shape}; }
  View<double, 3> matrix() { return {grad_y().data + y_memory.data.size(), cost_memory.shape}; }

  void value() { soft_dtw(x, y, values(), options); }

  /// Calls each function, and `after` it, as the next one overwrites its outputs.
  template <class After>
  void everything(const After& after) {
    const Index n = x.shape[1];
    const Index m = y.shape[1];
    value();
    after();
    divergence(x, y, values(), options);
    after();
    alignment(x, y, matrix(), options);
    after();
    soft_dtw_from_cost(cost, values(), options);
    after();
    derivative_from_cost(cost, &cost, 1, matrix(), options);
    after();
    soft_dtw_value_and_grad(x, y, values(), {grad_x(), grad_y(), {}, {}}, options);
    after();
    divergence_value_and_grad(x, y, values(), {grad_x(), grad_y(), {}, {}}, options);
    after();
    Options one = options;
    one.x_lengths = {};
    best_path<double>({x.data, {n, 3}}, {y.data, {m, 3}}, {path.data(), {n + m - 1, 2}}, one);
  }

  /// The outputs of every function, end to end.
  std::vector<double> results() {
    std::vector<double> all;
    everything([&] { all.insert(all.end(), out.begin(), out.end()); });
    for (const Index step : path) all.push_back(static_cast<double>(step));
    return all;
  }
};

void check_refused(const char* message, void (*spoil)(Call&)) {
  Call call;
  check_throws<std::invalid_argument>(message, [&] {
    spoil(call);
    call.value();
  });
}

TEST(bad_series_are_refused_by_name) {
  check_refused("soft_dtw: x has no steps", [](Call& c) { c.x.shape[1] = 0; });
  check_refused("x has 3 channels and y has 2", [](Call& c) { c.y.shape[2] = 2; });
  check_refused("x has 2 series and y has 0", [](Call& c) { c.y.shape[0] = 0; });
  check_refused("y has a negative extent: (2, -4, 3)", [](Call& c) { c.y.shape[1] = -4; });
  check_refused("x has shape (2, 5, 3) and no data", [](Call& c) { c.x.data = nullptr; });
  check_refused("x is too large to address", [](Call& c) { c.x.strides[1] = INT64_MIN; });
  check_refused("x is too large to address",
                [](Call& c) { c.x = {c.x.data, {Index{1} << 32, Index{1} << 29, 8}}; });
  check_refused("the limit is 1073741823", [](Call& c) { c.x.shape[1] = max_length + 1; });
}

TEST(bad_options_are_refused_by_name) {
  static constexpr std::array<Index, 10> numbers{0, 2, 0, 6, 1, 4, 1, 4, 1, 4};
  check_refused("gamma must be finite and not negative, got -1",
                [](Call& c) { c.options.gamma = -1; });
  check_refused("gamma must be finite", [](Call& c) { c.options.gamma = not_a_number; });
  check_refused("warp_penalty must be finite", [](Call& c) { c.options.warp_penalty = infinity; });
  check_refused("band must not be negative, got -1", [](Call& c) { c.options.band = -1; });
  check_refused("threads must not be negative", [](Call& c) { c.options.threads = -2; });
  check_refused("is \"mmx\", and this processor has scalar",
                [](Call& c) { c.options.isa = "mmx"; });
  check_refused("x_lengths[0] is 0", [](Call& c) { c.options.x_lengths = {numbers.data(), {2}}; });
  check_refused("y_lengths[0] is 6, and must be from 1 to 4",
                [](Call& c) { c.options.y_lengths = {&numbers[3], {2}}; });
  check_refused("pairs[0] is (0, 2)", [](Call& c) { c.options.pairs = {numbers.data(), {2, 2}}; });
  check_refused("band[1] is [0, 6)", [](Call& c) { c.options.ranges = {numbers.data(), {5, 2}}; });
}

TEST(bad_outputs_are_refused_by_name) {
  check_refused("values must have shape (2,), got (0,)",
                [](Call& c) { soft_dtw(c.x, c.y, {}, c.options); });
  check_refused("alignment: out must have shape (2, 5, 4), got (2, 5, 3)",
                [](Call& c) { alignment(c.x, c.y, c.grad_x()); });
  check_refused("out is an output, and cannot repeat its elements",
                [](Call& c) { alignment<double>(c.x, c.y, {c.out.data(), {2, 5, 4}, {0, 4, 1}}); });
  check_refused("got 5 directions, and the limit is 4",
                [](Call& c) { derivative_from_cost(c.cost, &c.cost, 5, c.matrix()); });
}

TEST(an_empty_batch_needs_no_memory_to_point_to) {
  const int before = allocations.made;
  soft_dtw<float>({nullptr, {0, 5, 1}}, {nullptr, {0, 4, 1}}, {});
  divergence<float>({nullptr, {0, 5, 1}}, {nullptr, {0, 4, 1}}, {});
  alignment_from_cost<float>({nullptr, {0, 5, 4}}, {nullptr, {0, 5, 4}});
  CHECK(allocations.made == before);
}

TEST(a_stride_of_zero_repeats_an_input) {
  const double two = 2;
  const double five = 5;
  double value = 0;
  Options options;
  options.gamma = 0;
  soft_dtw<double>({&two, {1, 40, 2}, {0, 0, 0}}, {&five, {1, 70, 2}, {0, 0, 0}},
                   View<double, 1>(&value, {1}), options);
  CHECK(value == 70 * 2 * 9);
}

TEST(a_call_that_a_workspace_has_served_allocates_nothing) {
  for (const std::string& isa : available_isas()) {
    for (const Shape& size : {Shape{1, 300, 270}, Shape{20, 9, 7}}) {
      Call call(size[0], size[1], size[2]);
      const std::vector<Index> lengths(size[0], size[1] - 1);
      Workspace workspace;
      call.options.workspace = &workspace;
      call.options.isa = isa.c_str();
      call.options.x_lengths = {lengths.data(), {size[0]}};
      call.everything([] {});
      const int before = allocations.made;
      call.everything([] {});
      CHECK(allocations.made == before);
      CHECK(workspace.bytes() > 0);
      workspace.release();
      CHECK(workspace.bytes() == 0);
    }
  }
}

TEST(what_a_workspace_held_before_changes_no_bit) {
  for (const std::string& isa : available_isas()) {
    for (const Index count : {1, 11}) {
      Call fresh(count, 37, 45);
      Call reusing(count, 37, 45);
      Call earlier(16, 70, 60);
      for (double& cost : earlier.cost_memory.data) cost = not_a_number;
      for (double& step : earlier.x_memory.data) step *= 1e150;
      Workspace workspace;
      reusing.options.workspace = earlier.options.workspace = &workspace;
      fresh.options.isa = reusing.options.isa = isa.c_str();
      fresh.options.band = reusing.options.band = 9;
      earlier.everything([] {});
      CHECK(reusing.results() == fresh.results());
    }
  }
}

TEST(a_workspace_that_cannot_fit_is_refused_with_its_size) {
  const double zero = 0;
  double value = 0;
  const Input series(&zero, {1, max_length, 1 << 20}, {0, 0, 0});
  Options options;
  options.band = 0;
  check_throws<OutOfMemory>(
      "e+07 GiB", [&] { soft_dtw(series, series, View<double, 1>(&value, {1}), options); });
}

TEST(any_allocation_may_fail_without_a_leak_or_harm_to_the_workspace) {
  Call wanted(900, 20, 20);
  Call call(900, 20, 20);
  wanted.value();
  call.options.threads = 3;
  const int live = allocations.live;
  bool failed = true;
  int failures = 0;
  for (; failed; ++failures) {
    Workspace workspace;
    call.options.workspace = &workspace;
    allocations.failing = allocations.made + failures;
    try {
      call.value();
      failed = false;
    } catch (const std::bad_alloc&) {
      failed = true;
    }
    allocations.failing = -1;
    std::fill(call.out.begin(), call.out.end(), 0.0);
    call.value();
    CHECK(call.out == wanted.out);
  }
  CHECK(failures > 3);
  CHECK(allocations.live == live);
}

/// Hours of work, unless the poll ends it.
void run_until_polled(int threads, Workspace& workspace, void (*poll)(void*)) {
  const float zero = 0;
  float value = 0;
  const View<const float, 3> series(&zero, {1, 1 << 20, 1}, {0, 0, 0});
  Options options;
  options.threads = threads;
  options.workspace = &workspace;
  options.poll = poll;
  options.poll_context = &workspace;
  soft_dtw(series, series, View<float, 1>(&value, {1}), options);
}

TEST(an_exception_from_the_poll_ends_the_call_and_its_threads) {
  Workspace workspace;
  for (const int threads : {1, 3}) {
    check_throws<std::range_error>("enough", [&] {
      run_until_polled(threads, workspace, [](void*) { throw std::range_error("enough"); });
    });
  }
}

TEST(a_workspace_refuses_a_second_call_at_once) {
  Workspace workspace;
  check_throws<std::invalid_argument>("workspace is in use", [&] {
    run_until_polled(1, workspace, [](void* in_use) {
      Call second;
      second.options.workspace = static_cast<Workspace*>(in_use);
      second.value();
    });
  });
}

TEST(calls_from_many_threads_at_once_give_their_own_results) {
  const auto results = [](std::uint64_t seed) {
    std::vector<std::vector<double>> rounds(5);
    for (std::vector<double>& round : rounds) round = Call(5, 40, 30, seed).results();
    return rounds;
  };
  std::vector<std::future<std::vector<std::vector<double>>>> callers(8);
  std::uint64_t seed = 0;
  for (auto& caller : callers) caller = std::async(std::launch::async, results, seed++);
  seed = 0;
  for (auto& caller : callers) CHECK(caller.get() == results(seed++));
}

TEST(the_callers_floating_point_mode_is_kept_and_changes_no_bit) {
  const std::vector<double> wanted = Call(3, 40, 30).results();
  Call call(3, 40, 30);

  std::fenv_t before;
  std::fegetenv(&before);
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
#ifdef __GLIBC__
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#endif
  const std::vector<double> got = call.results();
  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  const volatile double least = DBL_MIN;
  const volatile double denormal = least / 4;
  const volatile double rounded = 1 + least;
  std::fesetenv(&before);

  CHECK(raised == 0);
  CHECK(denormal > 0);
  CHECK(rounded > 1);
  CHECK(got == wanted);
}

}  // namespace
}  // namespace softwarp::testing
