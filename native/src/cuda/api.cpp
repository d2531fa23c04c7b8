// The public calls on a stream: each checks its outputs, and hands a task to the driver.
#include "cuda/driver.h"
#include "softwarp/cuda.h"

namespace softwarp::cuda {
namespace {

template <class T>
using Input = View<const T, 3>;

template <class T>
Task<T> with_results(const detail::Checks& check, Task<T> task, const Values& values,
                     const Gradients<T>& gradients) {
  check.required_values("values", values, task.batch.size);
  check.gradients(gradients, task.batch, task.channels());
  task.values = values;
  task.gradients = gradients;
  return task;
}

template <class T>
std::size_t run_into(const Driver<T>& driver, Task<T> task, const View<T, 3>& out) {
  driver.check.required("out", out, {task.batch.size, task.batch.n, task.batch.m});
  task.matrix = out;
  return driver.run(task);
}

}  // namespace

template <class T>
std::size_t softmin(View<const T, 2> a, double gamma, Values values, View<T, 2> weights,
                    const Launch& launch) {
  const Driver<T> driver("softmin", launch);
  driver.check.addressable("a", a);
  if (a.shape[1] == 0) driver.check.refuse("a has no entries along the axis");
  driver.check.gamma(gamma);
  driver.check.optional_values("values", values, a.shape[0]);
  driver.check.optional("weights", weights, a.shape);
  return driver.run(Softmin<T>{a, {gamma, {}}, values, weights});
}

template <class T>
std::size_t soft_dtw(Input<T> x, Input<T> y, Values values, const Options& options,
                     const Launch& launch) {
  return soft_dtw_value_and_grad<T>(x, y, values, {}, options, launch);
}

template <class T>
std::size_t soft_dtw_value_and_grad(Input<T> x, Input<T> y, Values values,
                                    const Gradients<T>& gradients, const Options& options,
                                    const Launch& launch) {
  const Driver<T> driver("soft_dtw", launch);
  return driver.run(with_results(driver.check, driver.series(x, y, options), values, gradients));
}

template <class T>
std::size_t divergence(Input<T> x, Input<T> y, Values values, const Options& options,
                       const Launch& launch) {
  return divergence_value_and_grad<T>(x, y, values, {}, options, launch);
}

template <class T>
std::size_t divergence_value_and_grad(Input<T> x, Input<T> y, Values values,
                                      const Gradients<T>& gradients, const Options& options,
                                      const Launch& launch) {
  const Driver<T> driver("divergence", launch);
  driver.check.no_ranges(options);
  return driver.run_divergence(
      with_results(driver.check, driver.series(x, y, options), values, gradients));
}

template <class T>
std::size_t alignment(Input<T> x, Input<T> y, View<T, 3> out, const Options& options,
                      const Launch& launch) {
  const Driver<T> driver("alignment", launch);
  return run_into(driver, driver.series(x, y, options), out);
}

template <class T>
std::size_t best_path(View<const T, 2> x, View<const T, 2> y, Values value, View<Index, 2> path,
                      const Options& options, const Launch& launch) {
  const Driver<T> driver("best_path", launch);
  if (options.pairs.given()) driver.check.refuse("pairs cannot be used with a single pair");
  const auto alone = [](const View<const T, 2>& one) {
    return Input<T>(one.data, {1, one.shape[0], one.shape[1]}, {0, one.strides[0], one.strides[1]});
  };
  Options hard = options;
  hard.gamma = 0;
  Task<T> task = driver.series(alone(x), alone(y), hard);
  driver.check.optional_values("value", value, 1);
  driver.check.required("path", path, {task.batch.n + task.batch.m - 1, 2});
  task.gamma = {};
  task.values = value;
  task.path = path;
  return driver.run(task);
}

template <class T>
std::size_t soft_dtw_from_cost(Input<T> cost, Values values, const Options& options,
                               const Launch& launch) {
  return soft_dtw_from_cost_value_and_grad<T>(cost, values, {}, options, launch);
}

template <class T>
std::size_t soft_dtw_from_cost_value_and_grad(Input<T> cost, Values values,
                                              const CostGradients<T>& gradients,
                                              const Options& options, const Launch& launch) {
  const Driver<T> driver("soft_dtw_from_cost", launch);
  Task<T> task = with_results<T>(driver.check, driver.costs(cost, options), values,
                                 {{}, {}, gradients.gamma, gradients.warp_penalty});
  driver.check.gradients(gradients, task.batch);
  task.matrix = gradients.cost;
  return driver.run(task);
}

template <class T>
std::size_t alignment_from_cost(Input<T> cost, View<T, 3> out, const Options& options,
                                const Launch& launch) {
  const Driver<T> driver("alignment_from_cost", launch);
  return run_into(driver, driver.costs(cost, options), out);
}

template <class T>
std::size_t derivative_from_cost(Input<T> cost, const Input<T>* directions, int count,
                                 View<T, 3> out, const Options& options, const Launch& launch) {
  const Driver<T> driver("derivative_from_cost", launch);
  Task<T> task = driver.costs(cost, options);
  driver.check.directions(directions, count);
  for (; task.directions < count; ++task.directions) {
    driver.check.required("each direction", directions[task.directions], cost.shape);
    task.planes[1 + task.directions] = directions[task.directions];
  }
  return run_into(driver, task, out);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define SOFTWARP_TAIL const Options&, const Launch&
#define SOFTWARP_INSTANTIATE(T)                                                                   \
  template std::size_t softmin(View<const T, 2>, double, Values, View<T, 2>, const Launch&);      \
  template std::size_t soft_dtw(Input<T>, Input<T>, Values, SOFTWARP_TAIL);                       \
  template std::size_t soft_dtw_value_and_grad(Input<T>, Input<T>, Values, const Gradients<T>&,   \
                                               SOFTWARP_TAIL);                                    \
  template std::size_t divergence(Input<T>, Input<T>, Values, SOFTWARP_TAIL);                     \
  template std::size_t divergence_value_and_grad(Input<T>, Input<T>, Values, const Gradients<T>&, \
                                                 SOFTWARP_TAIL);                                  \
  template std::size_t alignment(Input<T>, Input<T>, View<T, 3>, SOFTWARP_TAIL);                  \
  template std::size_t best_path(View<const T, 2>, View<const T, 2>, Values, View<Index, 2>,      \
                                 SOFTWARP_TAIL);                                                  \
  template std::size_t soft_dtw_from_cost(Input<T>, Values, SOFTWARP_TAIL);                       \
  template std::size_t soft_dtw_from_cost_value_and_grad(Input<T>, Values,                        \
                                                         const CostGradients<T>&, SOFTWARP_TAIL); \
  template std::size_t alignment_from_cost(Input<T>, View<T, 3>, SOFTWARP_TAIL);                  \
  template std::size_t derivative_from_cost(Input<T>, const Input<T>*, int, View<T, 3>,           \
                                            SOFTWARP_TAIL);
// NOLINTEND(bugprone-macro-parentheses)

SOFTWARP_INSTANTIATE(float)
SOFTWARP_INSTANTIATE(double)

}  // namespace softwarp::cuda
