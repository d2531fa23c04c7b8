// The calls of cuda.h.
#include "softwarp/cuda.h"

#include "api/devices.h"
#include "api/instantiate.h"
#include "cuda/queue.h"

namespace softwarp::cuda {

using detail::Tasks;

template <class T>
using Input = View<const T, 3>;

bool built() { return Queue::built(); }

std::string unavailable_reason() { return Queue::unavailable_reason(); }

template <class T>
std::size_t softmin(View<const T, 2> a, double gamma, Values values, View<T, 2> weights,
                    const Launch& launch) {
  Options options;
  options.gamma = gamma;
  return run_on_stream(Tasks<T>("softmin", options, launch).softmin(a, values, weights), launch);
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
  const Tasks<T> tasks("soft_dtw", options, launch);
  return run_on_stream(tasks.soft_dtw(x, y, values, gradients), launch);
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
  const Tasks<T> tasks("divergence", options, launch);
  return run_on_stream(tasks.divergence(x, y, values, gradients), launch);
}

template <class T>
std::size_t alignment(Input<T> x, Input<T> y, View<T, 3> out, const Options& options,
                      const Launch& launch) {
  return run_on_stream(Tasks<T>("alignment", options, launch).alignment(x, y, out), launch);
}

template <class T>
std::size_t best_path(View<const T, 2> x, View<const T, 2> y, Values value, View<Index, 2> path,
                      const Options& options, const Launch& launch) {
  const Tasks<T> tasks("best_path", options, launch);
  return run_on_stream(tasks.best_path(x, y, value, path, {}), launch);
}

template <class T>
std::size_t best_path_from_cost(View<const T, 2> cost, Values value, View<Index, 2> path,
                                const Options& options, const Launch& launch) {
  const Tasks<T> tasks("best_path_from_cost", options, launch);
  return run_on_stream(tasks.best_path(cost, value, path, {}), launch);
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
  const Tasks<T> tasks("soft_dtw_from_cost", options, launch);
  return run_on_stream(tasks.from_cost(cost, values, gradients), launch);
}

template <class T>
std::size_t alignment_from_cost(Input<T> cost, View<T, 3> out, const Options& options,
                                const Launch& launch) {
  const Tasks<T> tasks("alignment_from_cost", options, launch);
  return run_on_stream(tasks.derivative(cost, nullptr, 0, out), launch);
}

template <class T>
std::size_t derivative_from_cost(Input<T> cost, const Input<T>* directions, int count,
                                 View<T, 3> out, const Options& options, const Launch& launch) {
  const Tasks<T> tasks("derivative_from_cost", options, launch);
  return run_on_stream(tasks.derivative(cost, directions, count, out), launch);
}

SOFTWARP_INSTANTIATE(float)
SOFTWARP_INSTANTIATE(double)

}  // namespace softwarp::cuda
