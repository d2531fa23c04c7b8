// divergence = soft_dtw(x, y) - soft_dtw(x, x) / 2 - soft_dtw(y, y) / 2
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

/// Exactly 0 if the three are equal, even where they are too small to be halved exactly. Infinite
/// terms that cancel give +inf, so that only bad data gives NaN.
template <class T>
SOFTWARP_INLINE T minus_self_terms(T cross, T first, T second) {
  const T result = cross - (first == second ? first : first / 2 + second / 2);
  return result != result && cross == cross ? T{Format<T>::infinity} : result;
}

/// The most that rounding takes off a divergence, in epsilons of the size of its terms. Series that
/// are nearly equal lose up to about 1.
inline constexpr double divergence_rounding = 4;

/// From terms that were computed in T, on series of `steps` steps together. What is negative by
/// rounding alone becomes 0.
template <class T>
SOFTWARP_INLINE double divergence_of(double xy, double xx, double yy, double gamma, double steps) {
  const double value = minus_self_terms(xy, xx, yy);
  constexpr double unit = divergence_rounding * Format<T>::epsilon;
  const double rounding = ::fmax(unit * ::fmax(::fabs(xx), ::fabs(yy)), unit * gamma * steps);
  return value < 0 && value > -rounding ? 0 : value;
}

/// Whether soft_dtw(x, x) has the same gradient in both arguments, so that one of them can stand
/// for their mean. That also makes the divergence's gradient exactly 0 at x = y. A reward for
/// warping draws the hard path off the diagonal, where ties break the symmetry. So may other
/// moves and slack, to which this does not apply.
SOFTWARP_INLINE bool self_term_is_symmetric(double warp_penalty) { return warp_penalty >= 0; }

/// Whether a pair is one series twice. Its divergence then has gradient 0, by symmetry, even where
/// a tie has made the cross term take one of two paths that mirror each other.
template <class Series, class Pair>
SOFTWARP_INLINE bool equal_series(const Series& x, const Series& y, const Pair& pair) {
  if (pair.n != pair.m) return false;
  for (std::int64_t i = 0; i < pair.n; ++i) {
    for (std::int64_t channel = 0; channel < x.shape[2]; ++channel) {
      if (x(pair.x, i, channel) != y(pair.y, i, channel)) return false;
    }
  }
  return true;
}

}  // namespace softwarp::kernel
