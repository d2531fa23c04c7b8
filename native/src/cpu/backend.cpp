#include "cpu/backend.h"

#include "cpu/dispatch.h"
#include "cpu/matrix.h"
#include "cpu/path.h"
#include "cpu/series.h"
#include "cpu/solver.h"
#include "kernel/softmin.h"

namespace softwarp::cpu {

template <class T>
Backend<T>::Backend(const Options& options)
    : options_(options),
      kernels_(choose_kernels<T>(options.isa)),
      lease_(options.workspace),
      worker_(options),
      rule_(kernel::Rule<T>::make(options.gamma, options.warp_penalty, kernels_.unit)) {}

template <class T>
void Backend<T>::softmin(const View<const T, 2>& a, double gamma, const Values& values,
                         const View<T, 2>& weights) {
  const FloatMode mode;
  for (Index row = 0; row < a.shape[0]; ++row) {
    T* gradient = weights.given() ? &weights(row, 0) : nullptr;
    values.set(row, kernel::softmin_row(&a(row, 0), a.strides[1], a.shape[1], gamma, gradient,
                                        weights.strides[1]));
  }
}

template <class T>
template <class Solve>
void Backend<T>::run(const Batch& batch, const Solver<T>& solver, bool with_sink,
                     const Solve& solve) {
  schedule(batch, solver.demand(with_sink), options_.threads, worker_, lease_.storage(),
           std::cref(solve));
}

template <class T>
template <class MakeSink>
void Backend<T>::run_on_series(const Batch& batch, const Input& x, const Input& y,
                               const Solver<T>& solver, bool with_sink, const MakeSink& make_sink) {
  run(batch, solver, with_sink, [&](const Group& group, const Crew& crew) {
    SeriesCosts<T> costs(x, y, options_.metric, kernels_, crew.scratch.source);
    auto sink = make_sink(costs, crew.scratch.sink);
    solver.solve(group, costs, with_sink ? &sink : nullptr, crew);
  });
}

template <class T>
void Backend<T>::soft_dtw(const Batch& batch, const Input& x, const Input& y, const Values& values,
                          const Gradients<T>& gradients) {
  run_on_series(batch, x, y,
                {kernels_, rule_, x.shape[2], 0, values, gradients.gamma, gradients.warp_penalty},
                gradients.x.given() || gradients.y.given(),
                [&](const SeriesCosts<T>& costs, detail::Buffer& buffer) {
                  return SeriesGradients<T>(costs, gradients, buffer);
                });
}

template <class T>
void Backend<T>::alignment(const Batch& batch, const Input& x, const Input& y,
                           const View<T, 3>& out) {
  run_on_series(batch, x, y, {kernels_, rule_, x.shape[2], 0, {}, {}, {}}, true,
                [&](const SeriesCosts<T>& /*costs*/, detail::Buffer& /*buffer*/) {
                  return MatrixSink<T>(out, 1, 0, kernels_);
                });
}

template <class T>
Index Backend<T>::best_path(const Batch& batch, const Input& x, const Input& y, const Values& value,
                            const View<Index, 2>& path) {
  Index steps = 0;
  run_on_series(batch, x, y, {kernels_, rule_, x.shape[2], 0, value, {}, {}}, true,
                [&](const SeriesCosts<T>& /*costs*/, detail::Buffer& buffer) {
                  return PathSink<T>(path, steps, buffer);
                });
  return steps;
}

template <class T>
void Backend<T>::from_cost(const Batch& batch, const Input& cost, const Input* directions,
                           int count, const Values& values, const CostGradients<T>& gradients) {
  const Solver<T> solver{
      kernels_, rule_, 1, count, values, gradients.gamma, gradients.warp_penalty};
  const auto minus_inverse_gamma = static_cast<T>(rule_.bits_per_cost * M_LN2);
  const bool with_sink = gradients.cost.given();
  run(batch, solver, with_sink, [&](const Group& group, const Crew& crew) {
    MatrixCosts<T> costs(cost, directions, count, kernels_);
    MatrixSink<T> sink(gradients.cost, minus_inverse_gamma, count, kernels_);
    solver.solve(group, costs, with_sink ? &sink : nullptr, crew);
  });
}

template class Backend<float>;
template class Backend<double>;

}  // namespace softwarp::cpu
