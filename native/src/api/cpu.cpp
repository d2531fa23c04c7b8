// The calls of softwarp.h.
#include "api/devices.h"
#include "api/instantiate.h"
#include "cpu/dispatch.h"
#include "softwarp/softwarp.h"

namespace softwarp {

using detail::Tasks;

template <class T>
using Input = View<const T, 3>;

template <class T>
void softmin(View<const T, 2> a, double gamma, Values values, View<T, 2> weights) {
  Options options;
  options.gamma = gamma;
  run_on_cpu(Tasks<T>("softmin", options).softmin(a, values, weights), options);
}

template <class T>
void soft_dtw(Input<T> x, Input<T> y, Values values, const Options& options) {
  soft_dtw_value_and_grad<T>(x, y, values, {}, options);
}

template <class T>
void soft_dtw_value_and_grad(Input<T> x, Input<T> y, Values values, const Gradients<T>& gradients,
                             const Options& options) {
  run_on_cpu(Tasks<T>("soft_dtw", options).soft_dtw(x, y, values, gradients), options);
}

template <class T>
void divergence(Input<T> x, Input<T> y, Values values, const Options& options) {
  divergence_value_and_grad<T>(x, y, values, {}, options);
}

template <class T>
void divergence_value_and_grad(Input<T> x, Input<T> y, Values values, const Gradients<T>& gradients,
                               const Options& options) {
  run_on_cpu(Tasks<T>("divergence", options).divergence(x, y, values, gradients), options);
}

template <class T>
void alignment(Input<T> x, Input<T> y, View<T, 3> out, const Options& options) {
  run_on_cpu(Tasks<T>("alignment", options).alignment(x, y, out), options);
}

template <class T>
Index best_path(View<const T, 2> x, View<const T, 2> y, View<Index, 2> path,
                const Options& options) {
  double value = 0;
  Index steps = 0;
  const Tasks<T> tasks("best_path", options);
  run_on_cpu(tasks.best_path(x, y, View<double, 1>(&value, {1}), path, {&steps, {1}}), options);
  return steps;
}

template <class T>
void soft_dtw_from_cost(Input<T> cost, Values values, const Options& options) {
  soft_dtw_from_cost_value_and_grad<T>(cost, values, {}, options);
}

template <class T>
void soft_dtw_from_cost_value_and_grad(Input<T> cost, Values values,
                                       const CostGradients<T>& gradients, const Options& options) {
  run_on_cpu(Tasks<T>("soft_dtw_from_cost", options).from_cost(cost, values, gradients), options);
}

template <class T>
void alignment_from_cost(Input<T> cost, View<T, 3> out, const Options& options) {
  run_on_cpu(Tasks<T>("alignment_from_cost", options).derivative(cost, nullptr, 0, out), options);
}

template <class T>
void derivative_from_cost(Input<T> cost, const Input<T>* directions, int count, View<T, 3> out,
                          const Options& options) {
  const Tasks<T> tasks("derivative_from_cost", options);
  run_on_cpu(tasks.derivative(cost, directions, count, out), options);
}

std::vector<std::string> available_isas() { return cpu::usable_names(); }

const char* active_isa(const Options& options) {
  return cpu::choose_instruction_set(options.isa).name;
}

SOFTWARP_INSTANTIATE(float)
SOFTWARP_INSTANTIATE(double)

}  // namespace softwarp
