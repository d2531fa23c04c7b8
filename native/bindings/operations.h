// The names of the operations, of their arrays and of the options, for both devices.
#pragma once

#include "api/devices.h"
#include "bindings/run.h"

namespace softwarp::binding {

inline void read_options(Arguments& given, Options& options) {
  if (const auto* gamma = given.find<double>("gamma")) options.gamma = *gamma;
  if (const auto* penalty = given.find<double>("warp_penalty")) options.warp_penalty = *penalty;
  if (const auto* radius = given.find<Index>("band")) options.band = *radius;
  if (const auto* threads = given.find<Index>("threads"))
    options.threads = static_cast<int>(*threads);
  if (const auto* name = given.find<std::string_view>("metric")) {
    options.metric = detail::Checks(given.caller).metric(*name);
  }
  const bool as_band = given.find<softwarp_array>("band") != nullptr;
  options.ranges = given.optional<const Index, 2>(as_band ? "band" : "ranges");
  options.x_lengths = given.optional<const Index, 1>("x_lengths");
  options.y_lengths = given.optional<const Index, 1>("y_lengths");
  options.pairs = given.optional<const Index, 2>("pairs");
}

/// The operations that give each pair of series a number. Returns nothing for any other name.
template <class T>
std::optional<detail::Task<T>> measure_of(std::string_view name, Arguments& given,
                                          const detail::Tasks<T>& tasks) {
  using detail::Measure;
  const auto in = [&](std::string_view array) { return given.required<const T, 3>(array); };
  const auto per_pair = [&](std::string_view array) { return given.optional<const T, 1>(array); };
  const auto values = [&] { return given.values("values"); };
  const auto gradients = [&] {
    return Gradients<T>{given.optional<T, 3>("grad_x"), given.optional<T, 3>("grad_y"),
                        given.values("grad_gamma"), given.values("grad_warp_penalty")};
  };
  View<const T, 1> given_weights;
  const auto weights = [&] {
    given_weights = per_pair("weights");
    return given.find<softwarp_array>("weights") == nullptr ? nullptr : &given_weights;
  };
  const auto divergence = [&] {
    return tasks.divergence(in("x"), in("y"), values(), gradients(), weights());
  };
  const auto slope = [&] {
    const detail::Direction<T> along{given.optional<const T, 3>("vx"),
                                     given.optional<const T, 3>("vy"), per_pair("vgamma"),
                                     per_pair("vwarp_penalty")};
    return tasks.slope(in("x"), in("y"), along, values(), gradients(), weights());
  };

  if (name == "soft_dtw") return tasks.soft_dtw(in("x"), in("y"), values(), gradients(), weights());
  if (name == "divergence") return divergence();
  if (name == "sharp_divergence") return tasks.measuring(Measure::path_cost, divergence());
  if (name == "mean_cost_divergence") return tasks.measuring(Measure::mean_cost, divergence());
  if (name == "soft_dtw_slope") return slope();
  if (name == "divergence_slope") return tasks.less_self_terms(slope());
  if (name != "dilate") return std::nullopt;
  return tasks.dilate(in("x"), in("y"), per_pair("alpha"), values(), gradients(),
                      given.values("grad_alpha"), weights());
}

/// Makes an operation's task from the arrays that it names.
template <class T>
std::variant<detail::Task<T>, detail::Softmin<T>> task_of(std::string_view name, Arguments& given,
                                                          const detail::Tasks<T>& tasks) {
  const auto in = [&](std::string_view array) { return given.required<const T, 3>(array); };
  const auto in2 = [&](std::string_view array) { return given.required<const T, 2>(array); };
  const auto values = [&] { return given.values("values"); };
  const auto out = [&] { return given.required<T, 3>("out"); };
  if (const auto measure = measure_of(name, given, tasks)) return *measure;
  if (name == "alignment") return tasks.alignment(in("x"), in("y"), out());
  if (name == "softmin") return tasks.softmin(in2("a"), values(), given.optional<T, 2>("weights"));
  if (name == "best_path") {
    return tasks.best_path(in2("x"), in2("y"), values(), given.required<Index, 2>("path"),
                           given.required<Index, 1>("steps"));
  }
  if (name == "from_cost") {
    return tasks.from_cost(in("cost"), values(),
                           {given.optional<T, 3>("grad_cost"), given.values("grad_gamma"),
                            given.values("grad_warp_penalty")});
  }
  if (name == "derivative") {
    std::array<View<const T, 3>, max_directions> directions;
    int count = 0;
    for (const std::string_view array : direction_names) {
      if (given.find<softwarp_array>(array) != nullptr) directions[count++] = in(array);
    }
    return tasks.derivative(in("cost"), directions.data(), count, out());
  }
  given.refuse("the library has no operation ", name);
}

/// Returns `run(task)`, for the checked task of an operation.
template <class Run>
auto with_task(std::string_view operation, Arguments& given, Options& options,
               const cuda::Launch& launch, const Run& run) {
  read_options(given, options);
  const auto run_in = [&](auto real) {
    const auto task = task_of<decltype(real)>(operation, given, {given.caller, options, launch});
    given.refuse_unread();
    return std::visit(run, task);
  };
  return given.in_float32() ? run_in(float{}) : run_in(double{});
}

}  // namespace softwarp::binding
