// The calls of softwarp.h.
#include "api/devices.h"
#include "api/instantiate.h"
#include "cpu/dispatch.h"
#include "softwarp/softwarp.h"

namespace softwarp {

using detail::Measure;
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
void soft_dtw_vjp(Input<T> x, Input<T> y, View<const detail::Real<T>, 1> weights, Values values,
                  View<T, 3> gx, View<T, 3> gy, const Options& options) {
  const Tasks<T> tasks("soft_dtw_vjp", options);
  run_on_cpu(tasks.soft_dtw(x, y, values, {gx, gy, {}, {}}, &weights), options);
}

template <class T>
void divergence_vjp(Input<T> x, Input<T> y, View<const detail::Real<T>, 1> weights, Values values,
                    View<T, 3> gx, View<T, 3> gy, const Options& options) {
  const Tasks<T> tasks("divergence_vjp", options);
  run_on_cpu(tasks.divergence(x, y, values, {gx, gy, {}, {}}, &weights), options);
}

template <class T>
void soft_dtw_hvp(Input<T> x, Input<T> y, Input<detail::Real<T>> vx, Input<detail::Real<T>> vy,
                  View<T, 3> hx, View<T, 3> hy, const Options& options) {
  const Tasks<T> tasks("soft_dtw_hvp", options);
  run_on_cpu(tasks.slope(x, y, {vx, vy, {}, {}}, {}, {hx, hy, {}, {}}), options);
}

template <class T>
void divergence_hvp(Input<T> x, Input<T> y, Input<detail::Real<T>> vx, Input<detail::Real<T>> vy,
                    View<T, 3> hx, View<T, 3> hy, const Options& options) {
  const Tasks<T> tasks("divergence_hvp", options);
  run_on_cpu(tasks.less_self_terms(tasks.slope(x, y, {vx, vy, {}, {}}, {}, {hx, hy, {}, {}})),
             options);
}

template <class T>
void dilate(Input<T> x, Input<T> y, double alpha, Values values, const Gradients<T>& gradients,
            const Options& options) {
  detail::Checks("dilate").alpha(alpha);
  const auto share = static_cast<T>(alpha);
  run_on_cpu(Tasks<T>("dilate", options).dilate(x, y, {&share, {1}}, values, gradients), options);
}

template <class T>
void sharp_divergence(Input<T> x, Input<T> y, Values values, const Gradients<T>& gradients,
                      const Options& options) {
  const Tasks<T> tasks("sharp_divergence", options);
  run_on_cpu(tasks.measuring(Measure::path_cost, tasks.divergence(x, y, values, gradients)),
             options);
}

template <class T>
void mean_cost_divergence(Input<T> x, Input<T> y, Values values, const Gradients<T>& gradients,
                          const Options& options) {
  const Tasks<T> tasks("mean_cost_divergence", options);
  run_on_cpu(tasks.measuring(Measure::mean_cost, tasks.divergence(x, y, values, gradients)),
             options);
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
Index best_path_from_cost(View<const T, 2> cost, View<Index, 2> path, const Options& options) {
  double value = 0;
  Index steps = 0;
  const Tasks<T> tasks("best_path_from_cost", options);
  run_on_cpu(tasks.best_path(cost, View<double, 1>(&value, {1}), path, {&steps, {1}}), options);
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
SOFTWARP_INSTANTIATE_FOR_CPU(float)
SOFTWARP_INSTANTIATE_FOR_CPU(double)

}  // namespace softwarp
