// The recurrence, one cell at a time.
//
//   R(i, j) = C(i, j) + softmin(R(i-1, j-1), R(i-1, j) + w, R(i, j-1) + w)
//
// A cell type turns the states of its three predecessors and its cost into its own state, and
// gives the transition weights: the probability that a path came by each of the three. A sweep
// that has no use for the weights does not pay for them, as the compiler drops that work.
//
// It also declares all that a back end must know of it: the sizes of its State, Cost and Weight,
// whether it is `hard`, its `boundary` states, and the `value` R of a state in memory.
//
// These cells serve the default moves, from corner to corner. general_cells.h has the `general`
// ones.
#pragma once

#include "kernel/elementary.h"
#include "kernel/parameters.h"

namespace softwarp::kernel {

/// Each of three terms over their sum, or 0 if all are 0.
///
/// s * (1 / s) may round to just under 1 but never to over 1, so a plain reciprocal would leak
/// mass all along a sharp path. Carrying its residual makes a lone weight exactly 1.
template <class L, class V>
SOFTWARP_INLINE PerMove<Pack<V, 1>> shares(V diagonal, V up, V left) {
  const V one = L::splat(1);
  const V sum = diagonal + left + up + L::splat(static_cast<typename L::Real>(0x1p-80));
  const V high = one / sum;
  const V low = L::fma(-sum, high, one) * high;
  return {{L::fma(diagonal, high, diagonal * low)},
          {L::fma(up, high, up * low)},
          {L::fma(left, high, left * low)}};
}

/// What the soft cell gives as its weights.
enum class Weights : std::uint8_t {
  divided,
  terms,  ///< the three terms of the sum, to which their reader applies `shares`
  unused,
};

/// For gamma > 0. With Z = exp(-R / gamma) the recurrence needs no logarithm:
///
///   Z(i, j) = exp(-C(i, j) / gamma) * (Z(i-1, j-1) + p * Z(i-1, j) + p * Z(i, j-1))
///
/// where p = exp(-w / gamma). Z is held as mantissa * 2^exponent, both floating-point, so it keeps
/// its relative precision however large R grows. No path reaches a cell whose exponent is -inf.
template <class L, bool Penalised, Weights Form = Weights::divided>
struct SoftCell {
  using T = typename L::Real;
  using V = typename L::Vector;
  using State = Pack<V, 2>;
  using Cost = Pack<V, 1>;
  using Weight = Pack<V, 1>;
  static constexpr int mantissa = 0;
  static constexpr int exponent = 1;
  static constexpr bool hard = false;
  static constexpr bool general = false;
  static constexpr bool inner_only = false;
  static constexpr bool has_factor = true;
  static constexpr bool divided = Form == Weights::divided;

  Parameters<T> parameters;

  /// exp(-C / gamma), which needs no other cell, so a sweep may compute it early.
  struct Factor {
    V mantissa;
    V bits;
  };

  [[nodiscard]] SOFTWARP_INLINE Factor factor_of(const Cost& cost) const {
    return power_of_two(cost[0] * L::splat(parameters.rate));
  }

  SOFTWARP_INLINE State operator()(const PerMove<State>& from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    return (*this)(from, factor_of(cost), weights);
  }

  SOFTWARP_INLINE State operator()(PerMove<State> from, const Factor& factor,
                                   PerMove<Weight>& weights) const {
    if constexpr (Penalised) {
      penalise(from.up, parameters.penalty_factors.up);
      penalise(from.left, parameters.penalty_factors.left);
    }
    const auto [terms, top] = aligned(from, weights);

    // The cell above is the last to be ready, so it joins last. If no weight needs it aligned, the
    // factor is aligned in its place, which gives the same bits sooner.
    const V rest = (terms.diagonal + terms.left) * factor.mantissa;
    const V sum =
        Form == Weights::unused
            ? L::fma(from.up[mantissa], L::align(factor.mantissa, from.up[exponent], top), rest)
            : L::fma(terms.up, factor.mantissa, rest);
    return {sum, add_bits(top, factor.bits)};
  }

  /// Brings the mantissa back to [1, 2). It drifts by under 3 bits a cell, so a sweep can wait.
  static SOFTWARP_INLINE void normalise(State& state) {
    const Split<V> parts = split<L>(state[mantissa]);
    state = {parts.mantissa, add_bits(state[exponent], parts.exponent)};
  }

  static SOFTWARP_INLINE T boundary(bool origin, int part) {
    if (part == mantissa) return 1;
    return part == exponent && !origin ? -Format<T>::infinity : 0;
  }

  /// If not, only the hard cell can tell a pair with no path from one whose exponent overflowed.
  static SOFTWARP_INLINE bool in_range(const T* state, int stride) {
    return state[exponent * stride] > -Format<T>::largest / 2;
  }

  static SOFTWARP_INLINE double value(const Parameters<T>& parameters, const T* state, int stride) {
    return parameters.value(state[mantissa * stride], state[exponent * stride]);
  }

 protected:
  /// Three numbers with one exponent.
  struct Aligned {
    PerMove<V> mantissas;
    V top;
  };

  static SOFTWARP_INLINE Aligned aligned(const PerMove<State>& from, PerMove<Weight>& weights) {
    const V top = L::max(L::max(from.diagonal[exponent], from.left[exponent]), from.up[exponent]);
    const V diagonal = L::align(from.diagonal[mantissa], from.diagonal[exponent], top);
    const V up = L::align(from.up[mantissa], from.up[exponent], top);
    const V left = L::align(from.left[mantissa], from.left[exponent], top);
    if constexpr (divided) weights = shares<L>(diagonal, up, left);
    else weights = {{diagonal}, {up}, {left}};
    return {{diagonal, up, left}, top};
  }

  static SOFTWARP_INLINE Factor power_of_two(V power) {
    const Rounded<V> bits = L::round(power);
    return {exp2_fraction<L>(bits.fraction), bits.whole};
  }

  static SOFTWARP_INLINE void penalise(State& state, const Split<T>& factor) {
    state = {state[mantissa] * L::splat(factor.mantissa),
             state[exponent] + L::splat(factor.exponent)};
  }

  static SOFTWARP_INLINE V add_bits(V stored, V bits) {
    if constexpr (L::unit == 1) return stored + bits;
    else return L::fma(bits, L::splat(L::unit), stored);
  }
};

/// For gamma = 0. The state is R itself, and one move has all the weight: ties go to the
/// diagonal, then up, then left.
template <class L>
struct HardCell {
  using T = typename L::Real;
  using V = typename L::Vector;
  using State = Pack<V, 1>;
  using Cost = Pack<V, 1>;
  using Weight = Pack<V, 1>;
  static constexpr bool hard = true;
  static constexpr bool general = false;
  static constexpr bool inner_only = false;
  static constexpr bool has_factor = false;
  static constexpr bool divided = true;

  Parameters<T> parameters;

  SOFTWARP_INLINE State operator()(const PerMove<State>& from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    const V zero = L::splat(0);
    const V one = L::splat(1);
    const V penalty = L::splat(parameters.penalties.up);
    const V side = L::min(from.up[0], from.left[0]);
    const V sideways = side + penalty < from.diagonal[0] ? one : zero;
    const V left = side < from.up[0] ? sideways : zero;
    weights = {{one - sideways}, {sideways - left}, {left}};

    // Added to R by itself, the penalty would round the same way at every step. Negative costs can
    // overflow to -inf, and a forbidden cell stays forbidden then.
    const V straight = L::min(from.diagonal[0] + cost[0], L::splat(Format<T>::infinity));
    return {L::min(side + (cost[0] + penalty), straight)};
  }

  static SOFTWARP_INLINE void normalise(State& /*state*/) {}

  static SOFTWARP_INLINE T boundary(bool origin, int /*part*/) {
    return origin ? 0 : Format<T>::infinity;
  }

  static SOFTWARP_INLINE double value(const Parameters<T>& /*parameters*/, const T* state,
                                      int /*stride*/) {
    return state[0];
  }
};

/// The hard cell with a compensated sum, for a shape that leaves one path. The state is R, and then
/// what rounding left out of R, which joins the next cost.
template <class L>
struct SinglePathCell : HardCell<L> {
  using T = typename L::Real;
  using V = typename L::Vector;
  using State = Pack<V, 2>;
  using typename HardCell<L>::Cost;
  using typename HardCell<L>::Weight;
  static constexpr int total = 0;
  static constexpr int left_out = 1;
  using HardCell<L>::parameters;

  SOFTWARP_INLINE State operator()(const PerMove<State>& from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    const State before = lower(from.diagonal, lower(from.up, from.left));
    const V step = cost[0] + before[left_out];
    const V sum = HardCell<L>{parameters}(
        {{from.diagonal[total]}, {from.up[total]}, {from.left[total]}}, {step}, weights)[0];
    const V added =
        before[total] < from.diagonal[total] ? step + L::splat(parameters.penalties.up) : step;
    const V error = added - (sum - before[total]);
    return {sum, magnitude<L>(error) < L::splat(Format<T>::infinity) ? error : L::splat(0)};
  }

  static SOFTWARP_INLINE void normalise(State& /*state*/) {}

 private:
  static SOFTWARP_INLINE State lower(const State& a, const State& b) {
    return {L::min(a[total], b[total]), a[total] < b[total] ? a[left_out] : b[left_out]};
  }
};

/// The entropy of a cell's choice of move. Summed under the alignment it is -d value / d gamma.
template <class L, class V>
SOFTWARP_INLINE V entropy(const PerMove<V>& w) {
  const V sum = L::fma(w.diagonal, logarithm<L>(w.diagonal),
                       L::fma(w.up, logarithm<L>(w.up), w.left * logarithm<L>(w.left)));

  // A weight near 1 has lost the digits that its logarithm needs, and the other two have them.
  const V larger = L::max(w.up, w.left);
  const V rest = L::min(w.up, w.left) + L::min(larger, w.diagonal);
  return (rest - (L::splat(1) - L::max(larger, w.diagonal))) - sum;
}

}  // namespace softwarp::kernel
