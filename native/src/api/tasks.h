// From the arguments of each operation to one checked task, for both devices and every binding.
#pragma once

#include "api/checks.h"
#include "core/task.h"

namespace softwarp::detail {

template <class T>
class Tasks {
 public:
  using Input = View<const T, 3>;
  using PerPair = View<const T, 1>;  ///< or one number for all

  /// Of `launch`, only gamma and the warp penalty are read.
  Tasks(const char* caller, const Options& options, const cuda::Launch& launch = {})
      : caller_(caller),
        check_(caller),
        options_(options),
        gamma_{options.gamma, launch.gamma},
        warp_penalty_{options.warp_penalty, launch.warp_penalty} {}

  [[nodiscard]] Softmin<T> softmin(const View<const T, 2>& a, const Values& values,
                                   const View<T, 2>& weights) const {
    check_.addressable("a", a);
    if (a.shape[1] == 0) check_.refuse("a has no entries along the axis");
    check_.gamma(gamma_.given);
    check_.optional_values("values", values, a.shape[0]);
    check_.optional("weights", weights, a.shape);
    return {caller_, a, gamma_, values, weights};
  }

  /// With `weights`, the gradients in x and y are one weighted sum for each series.
  [[nodiscard]] Task<T> soft_dtw(const Input& x, const Input& y, const Values& values,
                                 const Gradients<T>& gradients,
                                 const PerPair* weights = nullptr) const {
    const auto names = weights == nullptr ? Names{"gradients.x", "gradients.y"} : Names{"gx", "gy"};
    Task<T> task = with_gradients(x, y, gradients, weights, names);
    set_numbers(task, values, gradients);
    return task;
  }

  [[nodiscard]] Task<T> dilate(const Input& x, const Input& y, const PerPair& alpha,
                               const Values& values, const Gradients<T>& gradients,
                               const Values& alpha_gradient = {},
                               const PerPair* weights = nullptr) const {
    check_.fits_dilate(options_);
    Task<T> task = measuring(Measure::dilate, soft_dtw(x, y, values, gradients, weights));
    task.alpha = per_pair("alpha", alpha, task);
    check_.optional_values("gradients.alpha", alpha_gradient, task.batch.size);
    task.alpha_gradient = alpha_gradient;
    return task;
  }

  /// The gradients are those of the slopes, which may be left out.
  [[nodiscard]] Task<T> slope(const Input& x, const Input& y, const Direction<T>& along,
                              const Values& slopes, const Gradients<T>& gradients,
                              const PerPair* weights = nullptr) const {
    Task<T> task = with_gradients(x, y, gradients, weights, {"hx", "hy"});
    set_gradients(task, gradients);
    check_.optional_values("slopes", slopes, task.batch.size);
    check_.optional("vx", along.x, x.shape);
    check_.optional("vy", along.y, y.shape);
    task.slopes = slopes;
    task.along = along;
    for (PerPair* number : {&task.along.gamma, &task.along.warp_penalty}) {
      if (number->given()) *number = per_pair("the direction of a number", *number, task);
    }
    return measuring(Measure::slope, task);
  }

  [[nodiscard]] static Task<T> measuring(Measure measure, Task<T> task) {
    const bool wants_any = task.wants_series_gradients() || task.wants_tally();
    task.measure = measure;
    task.direction_count = wants_any && measure != Measure::mean_cost ? 1 : 0;
    return task;
  }

  /// The same measure, less half that of each series with itself.
  [[nodiscard]] Task<T> less_self_terms(Task<T> task) const {
    check_.fits_self_terms(options_);
    const Batch& batch = task.batch;
    const bool one_to_one = !batch.pairs.given() && batch.x_count == batch.y_count;
    if (!one_to_one &&
        (task.along.gamma.strides[0] != 0 || task.along.warp_penalty.strides[0] != 0)) {
      check_.refuse("pairs that share a series must share the direction of gamma and warp_penalty");
    }
    task.divergence = true;
    return task;
  }

  [[nodiscard]] Task<T> divergence(const Input& x, const Input& y, const Values& values,
                                   const Gradients<T>& gradients,
                                   const PerPair* weights = nullptr) const {
    check_.fits_self_terms(options_);
    return less_self_terms(soft_dtw(x, y, values, gradients, weights));
  }

  [[nodiscard]] Task<T> alignment(const Input& x, const Input& y, const View<T, 3>& out) const {
    Task<T> task = of_series(x, y, options_);
    set_matrix(task, "out", out);
    return task;
  }

  [[nodiscard]] Task<T> warp(const Input& x, const Input& y, const Input& signal,
                             const View<T, 3>& out) const {
    Task<T> task = of_series(x, y, options_);
    check_.required("signal", signal, {task.batch.size, task.batch.m, signal.shape[2]});
    check_.required("out", out, {task.batch.size, task.batch.n, signal.shape[2]});
    task.signal = signal;
    task.warped = out;
    return task;
  }

  /// A pair with no path gets 0 steps.
  [[nodiscard]] Task<T> paths(const Input& x, const Input& y, const Values& values,
                              const View<Index, 3>& path, const View<Index, 1>& steps) const {
    return with_paths(of_series(x, y, hard_options()), values, path, steps);
  }

  [[nodiscard]] Task<T> paths(const Input& cost, const Values& values, const View<Index, 3>& path,
                              const View<Index, 1>& steps) const {
    return with_paths(of_costs(cost, hard_options()), values, path, steps);
  }

  [[nodiscard]] Task<T> best_path(const View<const T, 2>& x, const View<const T, 2>& y,
                                  const Values& value, const View<Index, 2>& path,
                                  const View<Index, 1>& steps) const {
    if (options_.pairs.given()) check_.refuse("pairs cannot be used with a single pair");
    return with_one_path(of_series(batch_of_one(x), batch_of_one(y), hard_options()), value, path,
                         steps);
  }

  [[nodiscard]] Task<T> best_path(const View<const T, 2>& cost, const Values& value,
                                  const View<Index, 2>& path, const View<Index, 1>& steps) const {
    return with_one_path(of_costs(batch_of_one(cost), hard_options()), value, path, steps);
  }

  /// The best match of x that ends at each step of y.
  [[nodiscard]] Task<T> profile(const Input& x, const Input& y, const Values& values,
                                const View<T, 2>& profile, const View<Index, 2>& begins) const {
    Options open = hard_options();
    open.x_slack = {};
    open.y_slack = {Slack::any, Slack::any};
    Task<T> task = of_series(x, y, open);
    if (task.batch.ragged()) check_.refuse("a profile takes no x_lengths or y_lengths");
    check_.required("profile", profile, {task.batch.size, task.batch.m});
    check_.required("begins", begins, profile.shape);
    set_numbers(task, values, {});
    task.gamma = {};
    task.profile = profile;
    task.begins = begins;
    return task;
  }

  [[nodiscard]] Task<T> from_cost(const Input& cost, const Values& values,
                                  const CostGradients<T>& gradients) const {
    Task<T> task = of_costs(cost, options_);
    set_numbers(task, values, {{}, {}, gradients.gamma, gradients.warp_penalty});
    if (gradients.cost.given()) set_matrix(task, "gradients.cost", gradients.cost);
    return task;
  }

  [[nodiscard]] Task<T> derivative(const Input& cost, const Input* directions, int count,
                                   const View<T, 3>& out) const {
    Task<T> task = with_directions(cost, directions, count);
    set_matrix(task, "out", out);
    return task;
  }

  /// The same derivative, taken last in the moves' penalties. With no direction, it is how often a
  /// path takes each move.
  [[nodiscard]] Task<T> move_counts(const Input& cost, const Input* directions, int count,
                                    const View<T, 2>& out) const {
    Task<T> task = with_directions(cost, directions, count);
    check_.required("out", out, {task.batch.size, 3});
    task.move_counts = out;
    task.general = true;
    return task;
  }

  /// Takes either of those once more, along a change of the moves' penalties.
  void add_penalty_direction(Task<T>& task, const View<const T, 2>& direction) const {
    check_.directions(&direction, task.direction_count + 1);
    check_.required("each direction of the penalties", direction, {task.batch.size, 3});
    task.penalty_directions[task.direction_count++] = direction;
    task.general = true;
  }

 private:
  using Names = std::array<const char*, 2>;

  [[nodiscard]] Task<T> of_batch(const Batch& batch) const {
    Task<T> task;
    task.caller = caller_;
    task.batch = batch;
    task.gamma = gamma_;
    task.warp_penalty = warp_penalty_;
    task.moves = check_.moves(options_.moves);
    task.general = batch.has_slack() || !task.moves.are_default();
    return task;
  }

  [[nodiscard]] Options hard_options() const {
    Options hard = options_;
    hard.gamma = 0;
    return hard;
  }

  template <class Entry>
  [[nodiscard]] static View<Entry, 3> batch_of_one(const View<Entry, 2>& one) {
    return {one.data, {1, one.shape[0], one.shape[1]}, {0, one.strides[0], one.strides[1]}};
  }

  [[nodiscard]] Task<T> with_paths(Task<T> task, const Values& values, const View<Index, 3>& path,
                                   const View<Index, 1>& steps) const {
    const Batch& batch = task.batch;
    check_.optional_values("value", values, batch.size);
    check_.required("path", path, {batch.size, batch.n + batch.m - 1, 2});
    check_.optional("steps", steps, {batch.size});
    task.gamma = {};
    task.values = values;
    task.path = path;
    task.steps = steps;
    return task;
  }

  [[nodiscard]] Task<T> with_one_path(Task<T> task, const Values& value, const View<Index, 2>& path,
                                      const View<Index, 1>& steps) const {
    check_.required("path", path, {task.batch.n + task.batch.m - 1, 2});
    task.needs_path = true;
    return with_paths(task, value, batch_of_one(path), steps);
  }

  [[nodiscard]] Task<T> with_directions(const Input& cost, const Input* directions,
                                        int count) const {
    Task<T> task = of_costs(cost, options_);
    check_.directions(directions, count);
    for (int k = 0; k < count; ++k) {
      check_.required("each direction", directions[k], cost.shape);
      task.directions[k] = directions[k];
    }
    task.direction_count = count;
    return task;
  }

  [[nodiscard]] Task<T> of_series(const Input& x, const Input& y, const Options& options) const {
    check_.addressable("x", x);
    check_.addressable("y", y);
    Task<T> task = of_batch(check_.series(x.shape, y.shape, options));
    task.metric = kernel::simplest_metric(options.metric, x.shape[2]);
    task.x = x;
    task.y = y;
    return task;
  }

  [[nodiscard]] Task<T> with_gradients(const Input& x, const Input& y,
                                       const Gradients<T>& gradients, const PerPair* weights,
                                       const Names& names) const {
    Task<T> task = of_series(x, y, options_);
    const Batch& batch = task.batch;
    task.sums = weights != nullptr;
    if (task.sums) task.weights = per_pair("weights", *weights, task);
    check_.optional(names[0], gradients.x,
                    {task.sums ? batch.x_count : batch.size, batch.n, x.shape[2]});
    check_.optional(names[1], gradients.y,
                    {task.sums ? batch.y_count : batch.size, batch.m, x.shape[2]});
    return task;
  }

  [[nodiscard]] PerPair per_pair(const char* name, const PerPair& given,
                                 const Task<T>& task) const {
    const bool for_all = given.shape[0] == 1;
    check_.required(name, given, {for_all ? 1 : task.batch.size});
    return for_all ? PerPair(given.data, {task.batch.size}, {0}) : given;
  }

  [[nodiscard]] Task<T> of_costs(const Input& cost, const Options& options) const {
    check_.addressable("cost", cost);
    Task<T> task = of_batch(check_.costs(cost.shape, options));
    task.cost = cost;
    return task;
  }

  void set_numbers(Task<T>& task, const Values& values, const Gradients<T>& gradients) const {
    check_.required_values("values", values, task.batch.size);
    task.values = values;
    set_gradients(task, gradients);
  }

  void set_gradients(Task<T>& task, const Gradients<T>& gradients) const {
    check_.optional_values("gradients.gamma", gradients.gamma, task.batch.size);
    check_.optional_values("gradients.warp_penalty", gradients.warp_penalty, task.batch.size);
    task.gradients = gradients;
  }

  void set_matrix(Task<T>& task, const char* name, const View<T, 3>& out) const {
    check_.required(name, out, {task.batch.size, task.batch.n, task.batch.m});
    task.matrix = out;
  }

  const char* caller_;
  Checks check_;
  const Options& options_;
  Number gamma_;
  Number warp_penalty_;
};

}  // namespace softwarp::detail
