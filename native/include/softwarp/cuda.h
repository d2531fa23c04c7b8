// Soft-DTW and its derivatives on a CUDA stream. This header needs none of CUDA's.
//
// The calls are those of softwarp.h, with every view on one device, the lengths, pairs and ranges
// among them. A call queues its kernels on that device and returns. It neither allocates nor
// synchronises, so a CUDA graph can capture it. Each returns the bytes of workspace that it uses:
//
//   const std::size_t bytes = cuda::soft_dtw<float>(x, y, values, options, cuda::sizing());
//   cudaMallocAsync(&workspace, bytes, stream);
//   cuda::soft_dtw<float>(x, y, values, options, {stream, workspace, bytes});
//
// The host cannot see what is on the device. A bad length, pair, range, gamma or warp penalty
// there makes the results of the pairs that it touches NaN. Of the options, `threads`,
// `workspace`, `poll` and `isa` are ignored.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

#include "softwarp/export.h"
#include "softwarp/options.h"
#include "softwarp/view.h"

namespace softwarp::cuda {

/// A call of the CUDA runtime failed, or the library was built without CUDA.
class SOFTWARP_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A float or a double on the device, or neither.
struct Scalar {
  const float* as_float = nullptr;
  const double* as_double = nullptr;

  constexpr Scalar() = default;
  constexpr Scalar(const float* number) : as_float(number) {}
  constexpr Scalar(const double* number) : as_double(number) {}
};

/// Where a call runs.
struct Launch {
  /// A cudaStream_t of the views' device.
  void* stream = nullptr;

  /// Device memory, aligned to 8 bytes, that is the call's until the stream has run it. With less
  /// of it a batch goes in slices and a long pair recomputes more. The results are the same.
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;

  // NOLINTBEGIN(readability-redundant-member-init): or -Wextra warns where they are left out
  /// If given, these replace those of the options.
  Scalar gamma{};
  Scalar warp_penalty{};
  // NOLINTEND(readability-redundant-member-init)

  /// See `sizing`.
  bool size_only = false;
};

/// Makes a call check its arguments and return the size of its workspace, which is over `limit`
/// only if no less will do. It needs no device, and depends on nothing that a view points to.
constexpr Launch sizing(std::size_t limit = std::size_t{1} << 30) {
  return {nullptr, nullptr, limit, {}, {}, true};
}

/// Whether the library was built with CUDA.
SOFTWARP_API bool built();

/// Why the calls cannot run on the current device, or nothing if they can. It loads a kernel to
/// find out, which makes a context on that device.
SOFTWARP_API std::string unavailable_reason();

/// Needs no workspace.
template <class T>
SOFTWARP_API std::size_t softmin(View<const T, 2> a, double gamma, Values values,
                                 View<T, 2> weights, const Launch& launch);

template <class T>
SOFTWARP_API std::size_t soft_dtw(View<const T, 3> x, View<const T, 3> y, Values values,
                                  const Options& options, const Launch& launch);

template <class T>
SOFTWARP_API std::size_t soft_dtw_value_and_grad(View<const T, 3> x, View<const T, 3> y,
                                                 Values values, const Gradients<T>& gradients,
                                                 const Options& options, const Launch& launch);

template <class T>
SOFTWARP_API std::size_t divergence(View<const T, 3> x, View<const T, 3> y, Values values,
                                    const Options& options, const Launch& launch);

template <class T>
SOFTWARP_API std::size_t divergence_value_and_grad(View<const T, 3> x, View<const T, 3> y,
                                                   Values values, const Gradients<T>& gradients,
                                                   const Options& options, const Launch& launch);

template <class T>
SOFTWARP_API std::size_t alignment(View<const T, 3> x, View<const T, 3> y, View<T, 3> out,
                                   const Options& options, const Launch& launch);

/// Writes one pair's hard DTW path to the first rows of `path`, (n + m - 1, 2), and -1 to the
/// rest. Where there is no path to give, `value`, which may be left out, is NaN or +inf.
template <class T>
SOFTWARP_API std::size_t best_path(View<const T, 2> x, View<const T, 2> y, Values value,
                                   View<Index, 2> path, const Options& options,
                                   const Launch& launch);

template <class T>
SOFTWARP_API std::size_t best_path_from_cost(View<const T, 2> cost, Values value,
                                             View<Index, 2> path, const Options& options,
                                             const Launch& launch);

template <class T>
SOFTWARP_API std::size_t soft_dtw_from_cost(View<const T, 3> cost, Values values,
                                            const Options& options, const Launch& launch);

template <class T>
SOFTWARP_API std::size_t soft_dtw_from_cost_value_and_grad(View<const T, 3> cost, Values values,
                                                           const CostGradients<T>& gradients,
                                                           const Options& options,
                                                           const Launch& launch);

template <class T>
SOFTWARP_API std::size_t alignment_from_cost(View<const T, 3> cost, View<T, 3> out,
                                             const Options& options, const Launch& launch);

/// `directions` is an array on the host, of views on the device.
template <class T>
SOFTWARP_API std::size_t derivative_from_cost(View<const T, 3> cost,
                                              const View<const T, 3>* directions, int count,
                                              View<T, 3> out, const Options& options,
                                              const Launch& launch);

// The same calls with writable views as inputs, as in softwarp.h.

template <int&... Deduced, class X>
detail::IfWritable<std::size_t, X> softmin(View<X, 2> a, double gamma, Values values,
                                           View<detail::Real<X>, 2> weights, const Launch& launch) {
  return cuda::softmin<detail::Real<X>>(a, gamma, values, weights, launch);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<std::size_t, X, Y> soft_dtw(View<X, 3> x, View<Y, 3> y, Values values,
                                               const Options& options, const Launch& launch) {
  return cuda::soft_dtw<detail::Real<X>>(x, y, values, options, launch);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<std::size_t, X, Y> soft_dtw_value_and_grad(
    View<X, 3> x, View<Y, 3> y, Values values, const Gradients<detail::Real<X>>& gradients,
    const Options& options, const Launch& launch) {
  return cuda::soft_dtw_value_and_grad<detail::Real<X>>(x, y, values, gradients, options, launch);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<std::size_t, X, Y> divergence(View<X, 3> x, View<Y, 3> y, Values values,
                                                 const Options& options, const Launch& launch) {
  return cuda::divergence<detail::Real<X>>(x, y, values, options, launch);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<std::size_t, X, Y> divergence_value_and_grad(
    View<X, 3> x, View<Y, 3> y, Values values, const Gradients<detail::Real<X>>& gradients,
    const Options& options, const Launch& launch) {
  return cuda::divergence_value_and_grad<detail::Real<X>>(x, y, values, gradients, options, launch);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<std::size_t, X, Y> alignment(View<X, 3> x, View<Y, 3> y,
                                                View<detail::Real<X>, 3> out,
                                                const Options& options, const Launch& launch) {
  return cuda::alignment<detail::Real<X>>(x, y, out, options, launch);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<std::size_t, X, Y> best_path(View<X, 2> x, View<Y, 2> y, Values value,
                                                View<Index, 2> path, const Options& options,
                                                const Launch& launch) {
  return cuda::best_path<detail::Real<X>>(x, y, value, path, options, launch);
}

template <int&... Deduced, class X>
detail::IfWritable<std::size_t, X> best_path_from_cost(View<X, 2> cost, Values value,
                                                       View<Index, 2> path, const Options& options,
                                                       const Launch& launch) {
  return cuda::best_path_from_cost<detail::Real<X>>(cost, value, path, options, launch);
}

template <int&... Deduced, class X>
detail::IfWritable<std::size_t, X> soft_dtw_from_cost(View<X, 3> cost, Values values,
                                                      const Options& options,
                                                      const Launch& launch) {
  return cuda::soft_dtw_from_cost<detail::Real<X>>(cost, values, options, launch);
}

template <int&... Deduced, class X>
detail::IfWritable<std::size_t, X> soft_dtw_from_cost_value_and_grad(
    View<X, 3> cost, Values values, const CostGradients<detail::Real<X>>& gradients,
    const Options& options, const Launch& launch) {
  return cuda::soft_dtw_from_cost_value_and_grad<detail::Real<X>>(cost, values, gradients, options,
                                                                  launch);
}

template <int&... Deduced, class X>
detail::IfWritable<std::size_t, X> alignment_from_cost(View<X, 3> cost,
                                                       View<detail::Real<X>, 3> out,
                                                       const Options& options,
                                                       const Launch& launch) {
  return cuda::alignment_from_cost<detail::Real<X>>(cost, out, options, launch);
}

template <int&... Deduced, class X, class Y = const X>
detail::IfWritable<std::size_t, X, Y> derivative_from_cost(View<X, 3> cost,
                                                           const View<Y, 3>* directions, int count,
                                                           View<detail::Real<X>, 3> out,
                                                           const Options& options,
                                                           const Launch& launch) {
  const auto views = detail::read_only(directions, count);
  return cuda::derivative_from_cost<detail::Real<X>>(
      cost, directions == nullptr ? nullptr : views.data(), count, out, options, launch);
}

}  // namespace softwarp::cuda
