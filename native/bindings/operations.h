// The names of the operations, of their arrays and of the options, for both devices.
#pragma once

#include "api/devices.h"
#include "bindings/run.h"

namespace softwarp::binding {

inline void read_slack(Arguments& given, std::string_view name, Slack& slack) {
  const double* ends = given.numbers(name, 2);
  if (ends == nullptr) return;
  const auto steps = [](double count) {
    return count >= 0 ? static_cast<Index>(std::fmin(count, max_length)) : -1;
  };
  slack = {steps(ends[0]), steps(ends[1])};
}

inline void read_options(Arguments& given, Options& options) {
  if (const auto* gamma = given.find<double>("gamma")) options.gamma = *gamma;
  if (const auto* penalty = given.find<double>("warp_penalty")) options.warp_penalty = *penalty;
  if (const auto* radius = given.find<Index>("band")) options.band = *radius;
  if (const auto* fraction = given.find<double>("band")) options.band_fraction = *fraction;
  if (const auto* threads = given.find<Index>("threads"))
    options.threads = static_cast<int>(*threads);
  if (const auto* name = given.find<std::string_view>("metric")) {
    options.metric = detail::Checks(given.caller).metric(*name);
  }
  if (const double* moves = given.numbers("moves", 6)) {
    options.moves = {{moves[0], moves[1], moves[2]}, {moves[3], moves[4], moves[5]}};
  }
  read_slack(given, "x_slack", options.x_slack);
  read_slack(given, "y_slack", options.y_slack);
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

/// The operations on hard paths. The first two take one pair, with no batch axis.
template <class T>
std::optional<detail::Task<T>> paths_of(std::string_view name, Arguments& given,
                                        const detail::Tasks<T>& tasks) {
  const auto in = [&](std::string_view array) { return given.required<const T, 3>(array); };
  const auto in2 = [&](std::string_view array) { return given.required<const T, 2>(array); };
  const auto values = [&] { return given.values("values"); };
  const auto path = [&] { return given.required<Index, 2>("path"); };
  const auto paths = [&] { return given.required<Index, 3>("path"); };
  const auto steps = [&] { return given.required<Index, 1>("steps"); };

  if (name == "best_path") return tasks.best_path(in2("x"), in2("y"), values(), path(), steps());
  if (name == "best_path_from_cost") return tasks.best_path(in2("cost"), values(), path(), steps());
  if (name == "paths") return tasks.paths(in("x"), in("y"), values(), paths(), steps());
  if (name == "paths_from_cost") return tasks.paths(in("cost"), values(), paths(), steps());
  if (name != "profile") return std::nullopt;
  return tasks.profile(in("x"), in("y"), values(), given.required<T, 2>("profile"),
                       given.required<Index, 2>("begins"));
}

/// A derivative in the costs, or in the moves' penalties, along directions of either.
template <class T>
detail::Task<T> derivative_of(Arguments& given, const detail::Tasks<T>& tasks, bool in_costs) {
  std::array<View<const T, 3>, max_directions> directions;
  int count = 0;
  for (const std::string_view array : direction_names) {
    if (given.find<softwarp_array>(array) != nullptr)
      directions[count++] = given.required<const T, 3>(array);
  }
  const auto cost = given.required<const T, 3>("cost");
  detail::Task<T> task =
      in_costs ? tasks.derivative(cost, directions.data(), count, given.required<T, 3>("out"))
               : tasks.move_counts(cost, directions.data(), count, given.required<T, 2>("out"));
  for (const std::string_view array : penalty_direction_names) {
    if (given.find<softwarp_array>(array) != nullptr)
      tasks.add_penalty_direction(task, given.required<const T, 2>(array));
  }
  return task;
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
  if (name == "warp") return tasks.warp(in("x"), in("y"), in("signal"), out());
  if (const auto paths = paths_of(name, given, tasks)) return *paths;
  if (name == "from_cost") {
    return tasks.from_cost(in("cost"), values(),
                           {given.optional<T, 3>("grad_cost"), given.values("grad_gamma"),
                            given.values("grad_warp_penalty")});
  }
  if (name == "derivative") return derivative_of(given, tasks, true);
  if (name == "move_counts") return derivative_of(given, tasks, false);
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
