// gamma and the costs of the moves, in the form that the cells want, and the way back to a value.
#pragma once

#include "kernel/lanes.h"
#include "kernel/moves.h"

namespace softwarp::kernel {

template <class T>
struct Parameters {
  T rate;  ///< exp(-cost / gamma) = 2^(rate * cost); -inf where gamma is too small
  T unit;
  double bits_per_cost;  ///< the rate, also where it is too close to 0 for a T
  double gamma;

  PerMove<T> penalties;               ///< those of the side moves include w
  PerMove<Split<T>> penalty_factors;  ///< exp(-penalty / gamma) = mantissa * 2^(exponent / unit)
  PerMove<T> weights;
  PerMove<T> rates;         ///< the rate, times each weight, over the `cost_scale`
  T start_rate;             ///< the same for a weight of 1
  T cost_scale;             ///< a power of two, which is 1 unless those would not fit in a T
  PerMove<T> penalty_bits;  ///< the rate, times each penalty
  Weighting weighting;
  bool general;  ///< whether it takes the cells of general_cells.h

  /// `unit` is that of the lanes.
  static SOFTWARP_INLINE Parameters make(double gamma, double warp_penalty, const MoveCosts& moves,
                                         bool general, T unit) {
    constexpr double largest = Format<T>::largest;
    constexpr double smallest = Format<T>::smallest;
    const auto penalty_of = [](double own, double warp) {
      return own > DBL_MAX ? own : clamped(own + warp, -DBL_MAX, DBL_MAX);
    };
    const PerMove<double> penalties =
        per_move(penalty_of, moves.penalties, PerMove<double>{0, warp_penalty, warp_penalty});

    Parameters made{};
    made.rate = -Format<T>::infinity;
    made.unit = unit;
    made.bits_per_cost = -1;
    made.gamma = gamma;
    made.penalties = per_move([](double penalty) { return narrowed(penalty); }, penalties);
    made.weights = per_move([](double weight) { return static_cast<T>(weight); }, moves.weights);
    made.weighting = moves.weighting();
    made.general = general;
    if (!(gamma > 2 / largest)) return made;

    // A rate of 0 would turn a forbidden cell into NaN.
    const auto as_rate = [](double exact) {
      return static_cast<T>(clamped(exact, -largest, -smallest));
    };
    const double exact = -M_LOG2E / gamma;
    made.rate = as_rate(exact);
    const double bits = made.bits_per_cost = exact < -smallest ? made.rate : exact;
    const int shift = made.weighting == Weighting::ones ? 0 : made.shift_of_rates();
    const double scaled = shift == 0 ? bits : ::ldexp(bits, -shift);
    made.cost_scale = shift == 0 ? 1 : static_cast<T>(::ldexp(1.0, shift));
    made.start_rate = as_rate(scaled);
    made.rates = per_move([=](double weight) { return as_rate(weight * scaled); }, moves.weights);
    made.penalty_bits = per_move([=](double cost) { return narrowed(cost * bits); }, penalties);
    made.penalty_factors =
        per_move([=](double cost) { return power_of_two(cost * bits, unit); }, penalties);
    return made;
  }

  /// As they are when x and y change places.
  [[nodiscard]] SOFTWARP_INLINE Parameters transposed() const {
    Parameters other = *this;
    other.penalties = penalties.transposed();
    other.penalty_factors = penalty_factors.transposed();
    other.weights = weights.transposed();
    other.rates = rates.transposed();
    other.penalty_bits = penalty_bits.transposed();
    return other;
  }

  /// The extremes of the weights, among which is that of a path's first cell.
  [[nodiscard]] SOFTWARP_INLINE T lightest() const { return Scalar::min(least(weights), 1); }
  [[nodiscard]] SOFTWARP_INLINE T heaviest() const {
    return Scalar::max(Scalar::max(weights.diagonal, weights.up), Scalar::max(weights.left, 1));
  }

  /// Whether the soft cell can take paths of up to `cells` cells that cost `lowest` or more each.
  /// Past this gamma is lost in the rounding of the costs, and the hard cell gives the same value.
  [[nodiscard]] SOFTWARP_INLINE bool admits(double lowest, double cells) const {
    const double gain = (lowest < 0 ? lowest * heaviest() : 0) + Scalar::min(least(penalties), 0);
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

 private:
  using Scalar = ScalarArithmetic<T>;

  [[nodiscard]] SOFTWARP_INLINE int shift_of_rates() const {
    constexpr int room = Format<T>::bias - 3;
    const int size = ::ilogb(::fmax(-bits_per_cost, DBL_MIN));
    const int over = size + ::ilogb(static_cast<double>(heaviest())) - room;
    const int under = size + ::ilogb(static_cast<double>(lightest())) + room;
    if (over > 0 || under >= 0) return over > 0 ? over : 0;
    return under > -room ? under : -room;
  }

  static SOFTWARP_INLINE T least(const PerMove<T>& numbers) {
    return Scalar::min(numbers.diagonal, Scalar::min(numbers.up, numbers.left));
  }

  static SOFTWARP_INLINE double clamped(double value, double low, double high) {
    return ScalarArithmetic<double>::min(ScalarArithmetic<double>::max(value, low), high);
  }

  /// Keeps a finite number finite. NaN, which a forbidden move gives at a rate of 0, becomes -inf.
  static SOFTWARP_INLINE T narrowed(double value) {
    constexpr double largest = Format<T>::largest;
    if (::fabs(value) <= DBL_MAX) return static_cast<T>(clamped(value, -largest, largest));
    return value > 0 ? T{Format<T>::infinity} : -Format<T>::infinity;
  }

  static SOFTWARP_INLINE Split<T> power_of_two(double bits, T unit) {
    if (bits == 0) return {1, 0};
    if (!(::fabs(bits) * unit < Format<T>::largest)) {
      return {1, bits > 0 ? T{Format<T>::infinity} : -Format<T>::infinity};
    }
    return {static_cast<T>(::exp2(bits - ::rint(bits))), static_cast<T>(::rint(bits) * unit)};
  }
};

}  // namespace softwarp::kernel
