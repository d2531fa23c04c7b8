// The C++ API: its views, errors, workspace and manners.
#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <future>
#include <stdexcept>

#include "allocations.h"
#include "cases.h"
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
  [[nodiscard]] View<const double, 1> weights() const { return {cost.data, {x.shape[0]}}; }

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
    for (const auto vjp : {soft_dtw_vjp<double>, divergence_vjp<double>}) {
      vjp(x, y, weights(), values(), grad_x(), grad_y(), options);
      after();
    }
    for (const auto hvp : {soft_dtw_hvp<double>, divergence_hvp<double>}) {
      hvp(x, y, x, y, grad_x(), grad_y(), options);
      after();
    }
    dilate(x, y, 0.5, values(), {grad_x(), grad_y(), {}, {}}, options);
    after();
    for (const auto measure : {sharp_divergence<double>, mean_cost_divergence<double>}) {
      measure(x, y, values(), {grad_x(), grad_y(), {}, {}}, options);
      after();
    }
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
  check_refused("between 0 and 1, got 1", [](Call& c) { c.options.band_fraction = 1; });
  check_refused("between 0 and 1, got -0.1", [](Call& c) { c.options.band_fraction = -0.1; });
  check_refused("band_fraction must be", [](Call& c) { c.options.band_fraction = NAN; });
  check_refused("give one of the three", [](Call& c) {
    c.options.band = 1;
    c.options.band_fraction = 0.5;
  });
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

TEST(bad_weights_directions_and_alphas_are_refused_by_name) {
  check_refused("soft_dtw_vjp: weights must have shape (2,), got (3,)", [](Call& c) {
    soft_dtw_vjp(c.x, c.y, {c.cost.data, {3}}, c.values(), c.grad_x(), {});
  });
  check_refused("divergence_vjp: weights must have shape (2,), got (0,)",
                [](Call& c) { divergence_vjp(c.x, c.y, {}, c.values(), c.grad_x(), {}); });
  check_refused("weights has shape (2,) and no data",
                [](Call& c) { soft_dtw_vjp(c.x, c.y, {nullptr, {2}}, c.values(), {}, {}); });
  check_refused("must have shape (1, 5, 3), got (2, 5, 3)", [](Call& c) {
    c.x.shape[0] = 1;
    soft_dtw_vjp(c.x, c.y, c.weights(), c.values(), c.grad_x(), {});
  });
  check_refused("soft_dtw_hvp: vx must have shape (2, 5, 3), got (2, 4, 3)",
                [](Call& c) { soft_dtw_hvp(c.x, c.y, c.y, {}, c.grad_x(), {}); });
  check_refused("divergence_hvp: vy must have shape (2, 4, 3), got (2, 5, 3)",
                [](Call& c) { divergence_hvp(c.x, c.y, {}, c.x, c.grad_x(), {}); });
  check_refused("must have shape (2, 4, 3), got (2, 5, 3)",
                [](Call& c) { soft_dtw_hvp(c.x, c.y, c.x, c.y, {}, c.grad_x()); });
  check_refused("dilate: alpha must be from 0 to 1, got 1.5",
                [](Call& c) { dilate(c.x, c.y, 1.5, c.values()); });
  check_refused("alpha must be from 0 to 1, got -1",
                [](Call& c) { dilate(c.x, c.y, -1, c.values()); });
  check_refused("alpha must be from 0 to 1",
                [](Call& c) { dilate(c.x, c.y, not_a_number, c.values()); });
}

TEST(every_divergence_refuses_ranges) {
  const std::array<Index, 10> ranges{0, 4, 0, 4, 0, 4, 0, 4, 0, 4};
  Call c;
  c.options.ranges = {ranges.data(), {5, 2}};
  const auto check_refuses = [](const std::string& caller, const auto& call) {
    check_throws<std::invalid_argument>(caller + ": the band's ranges are for x against y", call);
  };
  check_refuses("divergence_vjp",
                [&] { divergence_vjp(c.x, c.y, c.weights(), c.values(), {}, {}, c.options); });
  check_refuses("divergence_hvp",
                [&] { divergence_hvp(c.x, c.y, c.x, c.y, c.grad_x(), {}, c.options); });
  check_refuses("sharp_divergence", [&] { sharp_divergence(c.x, c.y, c.values(), {}, c.options); });
  check_refuses("mean_cost_divergence",
                [&] { mean_cost_divergence(c.x, c.y, c.values(), {}, c.options); });
}

template <class T, std::size_t Rank = 3>
View<T, Rank> view_of(const Array& array) {
  View<T, Rank> view;
  if (array.get() == nullptr) return view;
  view.data = static_cast<T*>(const_cast<void*>(array.get()->data));
  std::copy_n(array.get()->shape, Rank, view.shape.begin());
  std::copy_n(array.get()->strides, Rank, view.strides.begin());
  return view;
}

template <class T>
void check_same_as_in_c(const Problem& problem, const Setting& setting) {
  const Context what(problem.description() + ", " + setting.description());
  const Results wanted = compute(problem, setting);
  const Arguments in(problem, setting);
  const Array value(wanted.value.shape, 1, SOFTWARP_FLOAT64, {});
  const Array grad_x(wanted.grad_x.shape, 3, setting.dtype, {});
  const Array grad_y(wanted.grad_y.shape, 3, setting.dtype, {});
  const auto x = view_of<const T>(in.x);
  const auto y = view_of<const T>(in.y);
  const auto values = view_of<double, 1>(value);
  const Gradients<T> to{view_of<T>(grad_x), view_of<T>(grad_y), {}, {}};
  Options options;
  options.gamma = problem.gamma;
  options.isa = setting.isa.c_str();

  const bool self_terms = has_self_terms(problem.kind);
  if (is_vjp(problem.kind)) {
    const auto vjp = self_terms ? divergence_vjp<T> : soft_dtw_vjp<T>;
    vjp(x, y, view_of<const T, 1>(in.weights), values, to.x, to.y, options);
  } else if (is_hvp(problem.kind)) {
    const auto hvp = self_terms ? divergence_hvp<T> : soft_dtw_hvp<T>;
    hvp(x, y, view_of<const T>(in.vx), view_of<const T>(in.vy), to.x, to.y, options);
  } else if (problem.kind == Kind::dilate) {
    dilate(x, y, problem.alpha, values, to, options);
  } else if (problem.kind == Kind::sharp_divergence) {
    sharp_divergence(x, y, values, to, options);
  } else {
    mean_cost_divergence(x, y, values, to, options);
  }
  check_same_numbers(value.read(), wanted.value);
  check_same_numbers(grad_x.read(), wanted.grad_x);
  check_same_numbers(grad_y.read(), wanted.grad_y);
}

TEST(a_vjp_or_a_second_order_call_gives_the_same_bits_as_in_c) {
  Random random(31);
  for (const Kind kind : vjp_and_second_order_kinds) {
    Problem problem(kind, {3, 5, 4}, random, 2);
    problem.gamma = 0.5;
    for (const Setting& setting : settings_to_test()) {
      if (setting.single()) check_same_as_in_c<float>(problem, setting);
      else check_same_as_in_c<double>(problem, setting);
    }
  }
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

TEST(shared_series_and_sums_in_double_allocate_nothing_on_a_workspace_that_has_served_them) {
  constexpr Index count = 300;
  const std::vector<float> steps(count * 4 * 32, 1);
  std::vector<float> out(count + 3 * 32);
  const View<const float, 3> one(steps.data(), {1, 3, 32});
  const View<const float, 3> many(steps.data(), {count, 4, 32});
  Workspace workspace;
  Options options;
  options.threads = 1;
  options.workspace = &workspace;
  const auto run = [&] {
    divergence_vjp<float>(one, many, {steps.data(), {count}}, View<float, 1>(out.data(), {count}),
                          {&out[count], one.shape}, {}, options);
  };
  run();
  const int before = allocations.made;
  run();
  CHECK(allocations.made == before);
  workspace.release();
  CHECK(workspace.bytes() == 0);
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
