// gamma and the warp penalty, in the form that the cells want, and the way back to a value.
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

template <class T>
struct Parameters {
  T rate;              ///< exp(-cost / gamma) = 2^(rate * cost); -inf where gamma is too small
  T penalty;           ///< w
  T penalty_mantissa;  ///< exp(-w / gamma) = penalty_mantissa * 2^(penalty_exponent / unit)
  T penalty_exponent;
  T unit;
  double bits_per_cost;  ///< the rate, also where it is too close to 0 for a T
  double gamma;

  /// `unit` is that of the lanes.
  static SOFTWARP_INLINE Parameters make(double gamma, double warp_penalty, T unit) {
    constexpr double largest = Format<T>::largest;
    constexpr double smallest = Format<T>::smallest;
    constexpr T infinity = Format<T>::infinity;

    const auto penalty = static_cast<T>(::fmin(::fmax(warp_penalty, -largest), largest));
    Parameters parameters{-infinity, penalty, 1, 0, unit, -1, gamma};
    if (!(gamma > 2 / largest)) return parameters;

    // A rate of 0 would turn a forbidden cell into NaN.
    const double exact = -M_LOG2E / gamma;
    parameters.rate = static_cast<T>(::fmin(exact, -smallest));
    parameters.bits_per_cost = exact < -smallest ? parameters.rate : exact;
    if (warp_penalty == 0) return parameters;

    const double bits = warp_penalty * parameters.bits_per_cost;
    if (::fabs(bits) * unit < largest) {
      parameters.penalty_mantissa = static_cast<T>(::exp2(bits - ::rint(bits)));
      parameters.penalty_exponent = static_cast<T>(::rint(bits) * unit);
    } else {
      parameters.penalty_exponent = bits < 0 ? -infinity : infinity;
    }
    return parameters;
  }

  /// Whether the soft cell can take paths of up to `cells` cells that cost `lowest` or more each.
  /// Past this gamma is lost in the rounding of the costs, and the hard cell gives the same value.
  [[nodiscard]] SOFTWARP_INLINE bool admits(double lowest, double cells) const {
    const double gain = ::fmin(lowest, 0.0) + ::fmin(static_cast<double>(penalty), 0.0);
    return rate > -Format<T>::infinity && gain * rate * unit * cells < Format<T>::largest / 4;
  }

  /// -1 / gamma, which each direction of a jet brings; see jet.h.
  [[nodiscard]] SOFTWARP_INLINE T direction_factor() const {
    return static_cast<T>(bits_per_cost * M_LN2);
  }

  /// R, from the soft cell's state.
  [[nodiscard]] SOFTWARP_INLINE double value(T mantissa, T exponent) const {
    const double bits =
        static_cast<double>(exponent / unit) + ::log2(static_cast<double>(mantissa));
    if (bits_per_cost == 0) return 0.0 - bits * M_LN2 * gamma;  // the rate was denormal
    return bits / bits_per_cost + 0.0;                          // never -0
  }
};

}  // namespace softwarp::kernel
