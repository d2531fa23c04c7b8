// The public calls: each checks its arguments and hands them to the back end.
#include "checks.h"
#include "cpu/backend.h"
#include "softwarp/softwarp.h"

namespace softwarp {
namespace {

using detail::Batch;
using detail::Checks;

template <class T>
Batch checked_series(const Checks& check, const View<const T, 3>& x, const View<const T, 3>& y,
                     const Options& options) {
  const Batch batch = check.series(x, y, options);
  check.indices(batch);
  return batch;
}

template <class T>
Batch checked_costs(const Checks& check, const View<const T, 3>& cost, const Options& options) {
  const Batch batch = check.costs(cost, options);
  check.indices(batch);
  return batch;
}

template <class T>
void derivative(const Checks& check, const View<const T, 3>& cost,
                const View<const T, 3>* directions, int count, const View<T, 3>& out,
                const Options& options) {
  const Batch batch = checked_costs(check, cost, options);
  check.directions(directions, count);
  for (int k = 0; k < count; ++k) check.required("each direction", directions[k], cost.shape);
  check.required("out", out, cost.shape);
  cpu::Backend<T>(options).from_cost(batch, cost, directions, count, {}, {out, {}, {}});
}

template <class T>
View<const T, 3> batch_of_one(const View<const T, 2>& series) {
  return {series.data,
          {1, series.shape[0], series.shape[1]},
          {0, series.strides[0], series.strides[1]}};
}

}  // namespace

template <class T>
void softmin(View<const T, 2> a, double gamma, Values values, View<T, 2> weights) {
  const Checks check("softmin");
  check.addressable("a", a);
  if (a.shape[1] == 0) check.refuse("a has no entries along the axis");
  check.gamma(gamma);
  check.optional_values("values", values, a.shape[0]);
  check.optional("weights", weights, a.shape);
  cpu::Backend<T>::softmin(a, gamma, values, weights);
}

template <class T>
void soft_dtw(View<const T, 3> x, View<const T, 3> y, Values values, const Options& options) {
  soft_dtw_value_and_grad<T>(x, y, values, {}, options);
}

template <class T>
void soft_dtw_value_and_grad(View<const T, 3> x, View<const T, 3> y, Values values,
                             const Gradients<T>& gradients, const Options& options) {
  const Checks check("soft_dtw");
  const Batch batch = checked_series(check, x, y, options);
  check.required_values("values", values, batch.size);
  check.gradients(gradients, batch, x.shape[2]);
  cpu::Backend<T>(options).soft_dtw(batch, x, y, values, gradients);
}

template <class T>
void divergence(View<const T, 3> x, View<const T, 3> y, Values values, const Options& options) {
  divergence_value_and_grad<T>(x, y, values, {}, options);
}

template <class T>
void divergence_value_and_grad(View<const T, 3> x, View<const T, 3> y, Values values,
                               const Gradients<T>& gradients, const Options& options) {
  const Checks check("divergence");
  check.no_ranges(options);
  const Batch batch = checked_series(check, x, y, options);
  check.required_values("values", values, batch.size);
  check.gradients(gradients, batch, x.shape[2]);
  cpu::Backend<T>(options).divergence(batch, x, y, values, gradients);
}

template <class T>
void alignment(View<const T, 3> x, View<const T, 3> y, View<T, 3> out, const Options& options) {
  const Checks check("alignment");
  const Batch batch = checked_series(check, x, y, options);
  check.required("out", out, {batch.size, batch.n, batch.m});
  cpu::Backend<T>(options).alignment(batch, x, y, out);
}

template <class T>
Index best_path(View<const T, 2> x, View<const T, 2> y, View<Index, 2> path,
                const Options& options) {
  const Checks check("best_path");
  if (options.pairs.given()) check.refuse("pairs cannot be used with a single pair");
  Options hard = options;
  hard.gamma = 0;
  const Batch batch = checked_series(check, batch_of_one(x), batch_of_one(y), hard);
  check.required("path", path, {batch.n + batch.m - 1, 2});

  double value = 0;
  const Index steps = cpu::Backend<T>(hard).best_path(batch, batch_of_one(x), batch_of_one(y),
                                                      View<double, 1>(&value, {1}), path);
  if (std::isnan(value)) check.refuse("x or y holds NaN or an infinity");
  if (steps == 0) check.refuse("the cost of every path from x to y overflows");
  return steps;
}

template <class T>
void soft_dtw_from_cost(View<const T, 3> cost, Values values, const Options& options) {
  soft_dtw_from_cost_value_and_grad<T>(cost, values, {}, options);
}

template <class T>
void soft_dtw_from_cost_value_and_grad(View<const T, 3> cost, Values values,
                                       const CostGradients<T>& gradients, const Options& options) {
  const Checks check("soft_dtw_from_cost");
  const Batch batch = checked_costs(check, cost, options);
  check.required_values("values", values, batch.size);
  check.gradients(gradients, batch);
  cpu::Backend<T>(options).from_cost(batch, cost, nullptr, 0, values, gradients);
}

template <class T>
void alignment_from_cost(View<const T, 3> cost, View<T, 3> out, const Options& options) {
  derivative<T>(Checks("alignment_from_cost"), cost, nullptr, 0, out, options);
}

template <class T>
void derivative_from_cost(View<const T, 3> cost, const View<const T, 3>* directions, int count,
                          View<T, 3> out, const Options& options) {
  derivative(Checks("derivative_from_cost"), cost, directions, count, out, options);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define SOFTWARP_INSTANTIATE(T)                                                                  \
  template void softmin(View<const T, 2>, double, Values, View<T, 2>);                           \
  template void soft_dtw(View<const T, 3>, View<const T, 3>, Values, const Options&);            \
  template void soft_dtw_value_and_grad(View<const T, 3>, View<const T, 3>, Values,              \
                                        const Gradients<T>&, const Options&);                    \
  template void divergence(View<const T, 3>, View<const T, 3>, Values, const Options&);          \
  template void divergence_value_and_grad(View<const T, 3>, View<const T, 3>, Values,            \
                                          const Gradients<T>&, const Options&);                  \
  template void alignment(View<const T, 3>, View<const T, 3>, View<T, 3>, const Options&);       \
  template Index best_path(View<const T, 2>, View<const T, 2>, View<Index, 2>, const Options&);  \
  template void soft_dtw_from_cost(View<const T, 3>, Values, const Options&);                    \
  template void soft_dtw_from_cost_value_and_grad(View<const T, 3>, Values,                      \
                                                  const CostGradients<T>&, const Options&);      \
  template void alignment_from_cost(View<const T, 3>, View<T, 3>, const Options&);               \
  template void derivative_from_cost(View<const T, 3>, const View<const T, 3>*, int, View<T, 3>, \
                                     const Options&);
// NOLINTEND(bugprone-macro-parentheses)

SOFTWARP_INSTANTIATE(float)
SOFTWARP_INSTANTIATE(double)

}  // namespace softwarp
