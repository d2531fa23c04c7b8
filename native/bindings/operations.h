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

/// Makes each operation's task from the arrays that it names.
template <class T>
struct Operations {
  using AnyTask = std::variant<detail::Task<T>, detail::Softmin<T>>;

  Arguments& given;
  detail::Tasks<T> tasks;

  AnyTask named(std::string_view name) {
    if (name == "soft_dtw") return soft_dtw();
    if (name == "divergence") return divergence();
    if (name == "alignment") return alignment();
    if (name == "best_path") return best_path();
    if (name == "from_cost") return from_cost();
    if (name == "derivative") return derivative();
    if (name == "softmin") return softmin();
    given.refuse("the library has no operation ", name);
  }

  AnyTask soft_dtw() { return tasks.soft_dtw(in("x"), in("y"), values(), gradients()); }

  AnyTask divergence() { return tasks.divergence(in("x"), in("y"), values(), gradients()); }

  AnyTask alignment() { return tasks.alignment(in("x"), in("y"), given.required<T, 3>("out")); }

  AnyTask best_path() {
    return tasks.best_path(in<2>("x"), in<2>("y"), values(), given.required<Index, 2>("path"),
                           given.required<Index, 1>("steps"));
  }

  AnyTask from_cost() {
    return tasks.from_cost(in("cost"), values(),
                           {given.optional<T, 3>("grad_cost"), given.values("grad_gamma"),
                            given.values("grad_warp_penalty")});
  }

  AnyTask derivative() {
    std::array<View<const T, 3>, max_directions> directions;
    int count = 0;
    for (const std::string_view name : direction_names) {
      if (given.find<softwarp_array>(name) != nullptr) directions[count++] = in(name);
    }
    return tasks.derivative(in("cost"), directions.data(), count, given.required<T, 3>("out"));
  }

  AnyTask softmin() { return tasks.softmin(in<2>("a"), values(), given.optional<T, 2>("weights")); }

 private:
  template <std::size_t Rank = 3>
  View<const T, Rank> in(std::string_view name) {
    return given.required<const T, Rank>(name);
  }

  Values values() { return given.values("values"); }

  Gradients<T> gradients() {
    return {given.optional<T, 3>("grad_x"), given.optional<T, 3>("grad_y"),
            given.values("grad_gamma"), given.values("grad_warp_penalty")};
  }
};

/// Returns `run(task)`, for the checked task of an operation.
template <class Run>
auto with_task(std::string_view operation, Arguments& given, Options& options,
               const cuda::Launch& launch, const Run& run) {
  read_options(given, options);
  const auto run_in = [&](auto real) {
    const auto task =
        Operations<decltype(real)>{given, {given.caller, options, launch}}.named(operation);
    given.refuse_unread();
    return std::visit(run, task);
  };
  return given.in_float32() ? run_in(float{}) : run_in(double{});
}

}  // namespace softwarp::binding
