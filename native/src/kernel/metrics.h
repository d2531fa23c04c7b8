// The metrics, as sums over the channels of direct differences. (The expanded square
// |x|^2 + |y|^2 - 2 x.y is quicker, and wrong for series with an offset.)
//
//   first(d), add(sum, d)   the sum, from the differences d = x - y
//   cost(sum, tags)         the cost
//   pull(mass, sum, tags)   the alignment, times d cost / d sum up to a constant
//   slope(d)                d sum / d x up to a constant, from d = shrink * x - shrink * y
//   gain                    the product of those constants
//
// Shrinking keeps d finite, so a cell whose cost overflowed adds 0 to a gradient and not NaN. A
// tagged metric reads steps that were rescaled beforehand, each with one more number, its tag.
#pragma once

#include "kernel/lanes.h"

namespace softwarp::kernel {

template <class L>
struct SquaredEuclidean {
  using V = typename L::Vector;
  static constexpr bool tagged = false;
  static constexpr typename L::Real shrink = 0.5;
  static constexpr typename L::Real gain = 4;

  static SOFTWARP_INLINE V first(V d) { return d * d; }
  static SOFTWARP_INLINE V add(V sum, V d) { return L::fma(d, d, sum); }
  static SOFTWARP_INLINE V slope(V d) { return d; }
};

template <class L>
struct Manhattan {
  using V = typename L::Vector;
  static constexpr bool tagged = false;
  static constexpr typename L::Real shrink = 1;
  static constexpr typename L::Real gain = 1;

  static SOFTWARP_INLINE V first(V d) { return magnitude<L>(d); }
  static SOFTWARP_INLINE V add(V sum, V d) { return sum + magnitude<L>(d); }
  static SOFTWARP_INLINE V slope(V d) {
    const V zero = L::splat(0);
    const V one = L::splat(1);
    return (d > zero ? one : zero) - (d < zero ? one : zero);
  }
};

/// Both series are multiplied by `euclidean_scale`, and the tag of x is its inverse.
template <class L>
struct Euclidean : SquaredEuclidean<L> {
  using V = typename L::Vector;
  static constexpr bool tagged = true;
  static constexpr typename L::Real gain = 2;

  static SOFTWARP_INLINE V cost(V sum, V x_tag, V /*y_tag*/) { return L::sqrt(sum) * x_tag; }
  static SOFTWARP_INLINE V pull(V mass, V sum, V /*x_tag*/, V /*y_tag*/) {
    return sum > L::splat(0) ? mass / L::sqrt(sum) : L::splat(0);
  }
};

/// Steps have length 1 and tag 1, or are zero with tag 0. 1 - cos is then half the squared
/// distance, which does not cancel for nearly parallel steps.
template <class L>
struct Cosine : SquaredEuclidean<L> {
  using V = typename L::Vector;
  static constexpr bool tagged = true;
  static constexpr typename L::Real gain = 2;

  static SOFTWARP_INLINE V cost(V sum, V x_tag, V y_tag) {
    return x_tag * y_tag > L::splat(0) ? sum * L::splat(0.5) : L::splat(1);
  }
  static SOFTWARP_INLINE V pull(V mass, V /*sum*/, V x_tag, V y_tag) {
    return mass * (x_tag * y_tag);
  }
};

/// The power of two that lifts a pair's largest magnitude as high as the sum of squares allows.
/// Neither large nor small differences are then lost in being squared.
template <class T>
SOFTWARP_INLINE T euclidean_scale(T largest, std::int64_t channels) {
  constexpr int bias = Format<T>::bias;
  if (!(largest > 0 && largest <= Format<T>::largest)) return 1;
  const int room = (bias - 6 - ::ilogb(static_cast<double>(channels))) / 2;
  const int shift = room - ::ilogb(static_cast<double>(largest));
  return static_cast<T>(::ldexp(1.0, shift < bias - 1 ? shift : bias - 1));
}

/// The Euclidean length of a step, as two factors so that it cannot overflow.
struct Length {
  double largest = 0;
  double relative = 0;

  template <class T>
  static SOFTWARP_INLINE Length of(const T* step, std::int64_t stride, std::int64_t channels) {
    Length length;
    for (std::int64_t c = 0; c < channels; ++c) {
      const double size = ::fabs(static_cast<double>(step[c * stride]));
      if (size > length.largest) length.largest = size;
    }
    if (length.largest == 0) return length;
    double sum = 0;
    for (std::int64_t c = 0; c < channels; ++c) {
      const double part = step[c * stride] / length.largest;
      sum += part * part;
    }
    length.relative = ::sqrt(sum);
    return length;
  }

  /// value / length, and 0 for a zero step.
  [[nodiscard]] SOFTWARP_INLINE double divide(double value) const {
    return largest == 0 ? 0 : value / largest / relative;
  }
};

}  // namespace softwarp::kernel
