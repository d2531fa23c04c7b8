// softmin(a) = -gamma * log(sum(exp(-a / gamma))) of one row, and its gradient.
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

/// Returns the value, and writes the gradient unless `weights` is null. An entry of +inf has
/// weight 0, even if all are. At gamma 0, and at -inf, the first minimum has all the weight.
template <class T>
SOFTWARP_INLINE double softmin_row(const T* a, std::int64_t stride, std::int64_t size, double gamma,
                                   T* weights, std::int64_t weight_stride) {
  std::int64_t first = 0;
  for (std::int64_t k = 1; k < size; ++k) {
    const T entry = a[k * stride];
    if (entry < a[first * stride] || entry != entry) first = k;
  }
  const double least = a[first * stride];

  if (gamma == 0 || !(::fabs(least) <= Format<double>::largest)) {
    for (std::int64_t k = 0; weights != nullptr && k < size; ++k) {
      const T weight = k == first && least < Format<double>::infinity ? 1 : 0;
      weights[k * weight_stride] = least != least ? Format<T>::nan : weight;
    }
    return least;
  }

  double others = 0;
  for (std::int64_t k = 0; k < size; ++k) {
    const double term = ::exp((least - a[k * stride]) / gamma);
    if (k != first) others += term;
    if (weights != nullptr) weights[k * weight_stride] = static_cast<T>(term);
  }
  for (std::int64_t k = 0; weights != nullptr && k < size; ++k) {
    weights[k * weight_stride] = static_cast<T>(weights[k * weight_stride] / (1 + others));
  }
  return least - gamma * ::log1p(others);
}

}  // namespace softwarp::kernel
