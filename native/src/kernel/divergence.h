// divergence = soft_dtw(x, y) - soft_dtw(x, x) / 2 - soft_dtw(y, y) / 2
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

/// Exactly 0 if the three are equal, even where they are too small to be halved exactly.
template <class T>
SOFTWARP_INLINE T less_selves(T cross, T first, T second) {
  return cross - (first == second ? first : first / 2 + second / 2);
}

/// Terms that overflow give +inf, and only bad data gives NaN.
SOFTWARP_INLINE double divergence_of(double xy, double xx, double yy) {
  const double value = less_selves(xy, xx, yy);
  return value != value && xy == xy ? Format<double>::infinity : value;
}

/// Whether soft_dtw(x, x) has the same gradient in both arguments, so that one of them can stand
/// for their mean. That also makes the divergence's gradient exactly 0 at x = y. A reward for
/// warping draws the hard path off the diagonal, where ties break the symmetry.
SOFTWARP_INLINE bool self_term_is_symmetric(double warp_penalty) { return warp_penalty >= 0; }

}  // namespace softwarp::kernel
