// Soft-DTW and its derivatives on the CPU.
//
//   R(-1, -1) = 0, and every other cell outside the matrix or the band is +inf
//   R(i, j)   = C(i, j) + softmin(R(i-1, j-1), R(i-1, j) + w, R(i, j-1) + w)
//   soft_dtw  = R(n-1, m-1)          alignment = d soft_dtw / d C
//
// That is the soft minimum over all paths from corner to corner. Options::moves changes what a path
// costs, and the slack where it may start and end.
//
// T is float or double, and an input may be a view of T or of const T. Series are (batch, steps,
// channels) and costs are (batch, n, m). Outputs have one entry per pair, are written in full, and
// must overlap neither an input nor each other.
//
// A bad argument throws std::invalid_argument, and a lack of memory OutOfMemory. Bad data does
// not throw: NaN or an infinity in a series, or NaN or -inf in a cost, makes that pair's results
// NaN. A cost of +inf forbids its cell; with no path left the value is +inf and the gradient 0.
#pragma once

#include <string>
#include <vector>

#include "softwarp/export.h"
#include "softwarp/options.h"
#include "softwarp/view.h"
#include "softwarp/workspace.h"

namespace softwarp {

/// -gamma * log(sum(exp(-a / gamma))) of each row, and its gradient. Either may be left out.
template <class T>
SOFTWARP_API void softmin(View<const T, 2> a, double gamma, Values values, View<T, 2> weights = {});

template <class T>
SOFTWARP_API void soft_dtw(View<const T, 3> x, View<const T, 3> y, Values values,
                           const Options& options = {});

template <class T>
SOFTWARP_API void soft_dtw_value_and_grad(View<const T, 3> x, View<const T, 3> y, Values values,
                                          const Gradients<T>& gradients,
                                          const Options& options = {});

/// soft_dtw(x, y) - soft_dtw(x, x) / 2 - soft_dtw(y, y) / 2, which is exactly 0 for equal series.
template <class T>
SOFTWARP_API void divergence(View<const T, 3> x, View<const T, 3> y, Values values,
                             const Options& options = {});

template <class T>
SOFTWARP_API void divergence_value_and_grad(View<const T, 3> x, View<const T, 3> y, Values values,
                                            const Gradients<T>& gradients,
                                            const Options& options = {});

/// The values, and the gradients of their sum under `weights`, of which there is one per pair or
/// one for all. gx and gy are shaped like x and y, so a series that pairs share has one gradient.
/// Either may be left out.
template <class T>
SOFTWARP_API void soft_dtw_vjp(View<const T, 3> x, View<const T, 3> y,
                               View<const detail::Real<T>, 1> weights, Values values, View<T, 3> gx,
                               View<T, 3> gy, const Options& options = {});

template <class T>
SOFTWARP_API void divergence_vjp(View<const T, 3> x, View<const T, 3> y,
                                 View<const detail::Real<T>, 1> weights, Values values,
                                 View<T, 3> gx, View<T, 3> gy, const Options& options = {});

/// The change of each pair's gradients as x and y move along vx and vy, which are shaped like them.
/// A direction that is left out is zero, and an output that is left out is not computed.
template <class T>
SOFTWARP_API void soft_dtw_hvp(View<const T, 3> x, View<const T, 3> y,
                               View<const detail::Real<T>, 3> vx, View<const detail::Real<T>, 3> vy,
                               View<T, 3> hx, View<T, 3> hy, const Options& options = {});

template <class T>
SOFTWARP_API void divergence_hvp(View<const T, 3> x, View<const T, 3> y,
                                 View<const detail::Real<T>, 3> vx,
                                 View<const detail::Real<T>, 3> vy, View<T, 3> hx, View<T, 3> hy,
                                 const Options& options = {});

/// alpha * soft_dtw + (1 - alpha) * sum(alignment(i, j) * (i - j)^2) / (n * m), for alpha in [0,
/// 1]. It takes no slack, and no weights other than 1.
template <class T>
SOFTWARP_API void dilate(View<const T, 3> x, View<const T, 3> y, double alpha, Values values,
                         const Gradients<T>& gradients = {}, const Options& options = {});

/// The divergence, with the expected cost of a path in place of soft_dtw.
template <class T>
SOFTWARP_API void sharp_divergence(View<const T, 3> x, View<const T, 3> y, Values values,
                                   const Gradients<T>& gradients = {}, const Options& options = {});

/// The divergence, with the mean cost of all paths in place of soft_dtw. It does not read gamma.
template <class T>
SOFTWARP_API void mean_cost_divergence(View<const T, 3> x, View<const T, 3> y, Values values,
                                       const Gradients<T>& gradients = {},
                                       const Options& options = {});

/// The probability that a path visits each cell, (pairs, n, m). If moves have weights, it is the
/// mean weight with which each cost is counted.
template <class T>
SOFTWARP_API void alignment(View<const T, 3> x, View<const T, 3> y, View<T, 3> out,
                            const Options& options = {});

/// Writes one pair's hard DTW path to the first rows of `path`, (n + m - 1, 2), and returns their
/// number. Ties go to starting, then to the diagonal, then to (i-1, j), then to (i, j-1), and among
/// end cells to the first by row and column. Ignores gamma, and throws where there is no path to
/// give.
template <class T>
SOFTWARP_API Index best_path(View<const T, 2> x, View<const T, 2> y, View<Index, 2> path,
                             const Options& options = {});

template <class T>
SOFTWARP_API Index best_path_from_cost(View<const T, 2> cost, View<Index, 2> path,
                                       const Options& options = {});

template <class T>
SOFTWARP_API void soft_dtw_from_cost(View<const T, 3> cost, Values values,
                                     const Options& options = {});

template <class T>
SOFTWARP_API void soft_dtw_from_cost_value_and_grad(View<const T, 3> cost, Values values,
                                                    const CostGradients<T>& gradients,
                                                    const Options& options = {});

template <class T>
SOFTWARP_API void alignment_from_cost(View<const T, 3> cost, View<T, 3> out,
                                      const Options& options = {});

/// Derivative number `count` + 1 in the costs, contracted with `count` directions shaped like
/// them. With none it is the alignment; with one, the Hessian-vector product.
template <class T>
SOFTWARP_API void derivative_from_cost(View<const T, 3> cost, const View<const T, 3>* directions,
                                       int count, View<T, 3> out, const Options& options = {});

/// The instruction sets that this build can use on this processor, the best one last.
SOFTWARP_API std::vector<std::string> available_isas();

/// The instruction set that a call with these options uses.
SOFTWARP_API const char* active_isa(const Options& options = {});

/// What `Options::threads = 0` stands for: the processors that the process may run on, but no more
/// than OMP_NUM_THREADS or its control group's quota, as those stood when first asked.
SOFTWARP_API int available_threads();

// The same calls with writable views as inputs, from which C++ would not deduce T. `Deduced` keeps
// these out of the way where T is named, so that `&soft_dtw<float>` is one function.

template <int&... Deduced, class X>
detail::IfWritable<void, X> softmin(View<X, 2> a, double gamma, Values values,
                                    View<detail::Real<X>, 2> weights = {}) {
  softwarp::softmin<detail::Real<X>>(a, gamma, values, weights);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> soft_dtw(View<X, 3> x, View<Y, 3> y, Values values,
                                        const Options& options = {}) {
  softwarp::soft_dtw<detail::Real<X>>(x, y, values, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> soft_dtw_value_and_grad(View<X, 3> x, View<Y, 3> y, Values values,
                                                       const Gradients<detail::Real<X>>& gradients,
                                                       const Options& options = {}) {
  softwarp::soft_dtw_value_and_grad<detail::Real<X>>(x, y, values, gradients, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> divergence(View<X, 3> x, View<Y, 3> y, Values values,
                                          const Options& options = {}) {
  softwarp::divergence<detail::Real<X>>(x, y, values, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> divergence_value_and_grad(
    View<X, 3> x, View<Y, 3> y, Values values, const Gradients<detail::Real<X>>& gradients,
    const Options& options = {}) {
  softwarp::divergence_value_and_grad<detail::Real<X>>(x, y, values, gradients, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> soft_dtw_vjp(View<X, 3> x, View<Y, 3> y,
                                            View<const detail::Real<X>, 1> weights, Values values,
                                            View<detail::Real<X>, 3> gx,
                                            View<detail::Real<X>, 3> gy,
                                            const Options& options = {}) {
  softwarp::soft_dtw_vjp<detail::Real<X>>(x, y, weights, values, gx, gy, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> divergence_vjp(View<X, 3> x, View<Y, 3> y,
                                              View<const detail::Real<X>, 1> weights, Values values,
                                              View<detail::Real<X>, 3> gx,
                                              View<detail::Real<X>, 3> gy,
                                              const Options& options = {}) {
  softwarp::divergence_vjp<detail::Real<X>>(x, y, weights, values, gx, gy, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> soft_dtw_hvp(View<X, 3> x, View<Y, 3> y,
                                            View<const detail::Real<X>, 3> vx,
                                            View<const detail::Real<X>, 3> vy,
                                            View<detail::Real<X>, 3> hx,
                                            View<detail::Real<X>, 3> hy,
                                            const Options& options = {}) {
  softwarp::soft_dtw_hvp<detail::Real<X>>(x, y, vx, vy, hx, hy, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> divergence_hvp(View<X, 3> x, View<Y, 3> y,
                                              View<const detail::Real<X>, 3> vx,
                                              View<const detail::Real<X>, 3> vy,
                                              View<detail::Real<X>, 3> hx,
                                              View<detail::Real<X>, 3> hy,
                                              const Options& options = {}) {
  softwarp::divergence_hvp<detail::Real<X>>(x, y, vx, vy, hx, hy, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> dilate(View<X, 3> x, View<Y, 3> y, double alpha, Values values,
                                      const Gradients<detail::Real<X>>& gradients = {},
                                      const Options& options = {}) {
  softwarp::dilate<detail::Real<X>>(x, y, alpha, values, gradients, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> sharp_divergence(View<X, 3> x, View<Y, 3> y, Values values,
                                                const Gradients<detail::Real<X>>& gradients = {},
                                                const Options& options = {}) {
  softwarp::sharp_divergence<detail::Real<X>>(x, y, values, gradients, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> mean_cost_divergence(
    View<X, 3> x, View<Y, 3> y, Values values, const Gradients<detail::Real<X>>& gradients = {},
    const Options& options = {}) {
  softwarp::mean_cost_divergence<detail::Real<X>>(x, y, values, gradients, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> alignment(View<X, 3> x, View<Y, 3> y, View<detail::Real<X>, 3> out,
                                         const Options& options = {}) {
  softwarp::alignment<detail::Real<X>>(x, y, out, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<Index, X, Y> best_path(View<X, 2> x, View<Y, 2> y, View<Index, 2> path,
                                          const Options& options = {}) {
  return softwarp::best_path<detail::Real<X>>(x, y, path, options);
}

template <int&... Deduced, class X>
detail::IfWritable<Index, X> best_path_from_cost(View<X, 2> cost, View<Index, 2> path,
                                                 const Options& options = {}) {
  return softwarp::best_path_from_cost<detail::Real<X>>(cost, path, options);
}

template <int&... Deduced, class X>
detail::IfWritable<void, X> soft_dtw_from_cost(View<X, 3> cost, Values values,
                                               const Options& options = {}) {
  softwarp::soft_dtw_from_cost<detail::Real<X>>(cost, values, options);
}

template <int&... Deduced, class X>
detail::IfWritable<void, X> soft_dtw_from_cost_value_and_grad(
    View<X, 3> cost, Values values, const CostGradients<detail::Real<X>>& gradients,
    const Options& options = {}) {
  softwarp::soft_dtw_from_cost_value_and_grad<detail::Real<X>>(cost, values, gradients, options);
}

template <int&... Deduced, class X>
detail::IfWritable<void, X> alignment_from_cost(View<X, 3> cost, View<detail::Real<X>, 3> out,
                                                const Options& options = {}) {
  softwarp::alignment_from_cost<detail::Real<X>>(cost, out, options);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<void, X, Y> derivative_from_cost(View<X, 3> cost, const View<Y, 3>* directions,
                                                    int count, View<detail::Real<X>, 3> out,
                                                    const Options& options = {}) {
  const auto views = detail::read_only(directions, count);
  softwarp::derivative_from_cost<detail::Real<X>>(
      cost, directions == nullptr ? nullptr : views.data(), count, out, options);
}

}  // namespace softwarp
