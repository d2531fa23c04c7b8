// Quicker cells for the commonest general options. Each has the bits of the general cell that it
// stands in for, wherever no path starts, and leaves out the work that those options make idle.
#pragma once

#include "kernel/general_cells.h"

namespace softwarp::kernel {

/// For the general soft cell, where x never moves alone and the diagonal has no penalty.
template <class L, Weights Form = Weights::divided>
struct MonotonicSoftCell : SoftCell<L, true, Form> {
  using Soft = SoftCell<L, true, Form>;
  using V = typename L::Vector;
  using Soft::exponent;
  using Soft::mantissa;
  using typename Soft::Cost;
  using typename Soft::State;
  using typename Soft::Weight;
  static constexpr bool inner_only = true;
  static constexpr bool has_factor = false;  // as no row waits for the one above

  SOFTWARP_INLINE State operator()(PerMove<State> from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    Soft::penalise(from.left, Soft::parameters.penalty_factors.left);
    const V top = L::max(from.diagonal[exponent], from.left[exponent]);
    const V diagonal = L::align(from.diagonal[mantissa], from.diagonal[exponent], top);
    const V left = L::align(from.left[mantissa], from.left[exponent], top);
    if constexpr (Soft::divided) weights = shares<L>(diagonal, L::splat(0), left);
    else weights = {{diagonal}, {L::splat(0)}, {left}};
    const auto factor = Soft::factor_of(cost);
    return {(diagonal + left) * factor.mantissa, Soft::add_bits(top, factor.bits)};
  }
};

/// For the general hard cell with weights of 1 and no penalty, but for one that may forbid `Up`.
template <class L, bool Up, Keeps Kept>
struct FreeHardCell : HardCell<L> {
  using V = typename L::Vector;
  using State = Pack<V, Kept == Keeps::nothing ? 1 : 2>;
  using typename HardCell<L>::Cost;
  using typename HardCell<L>::Weight;
  static constexpr bool inner_only = true;

  SOFTWARP_INLINE State operator()(const PerMove<State>& from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    const V zero = L::splat(0);
    const V one = L::splat(1);
    const V others = Up ? L::min(from.up[0], from.diagonal[0]) : from.diagonal[0];
    const auto choose = [&](V diagonal, V up, V left) SOFTWARP_LAMBDA {
      if constexpr (Up) diagonal = from.up[0] < from.diagonal[0] ? up : diagonal;
      return from.left[0] < others ? left : diagonal;
    };
    weights = {{choose(one, zero, zero)}, {choose(zero, one, zero)}, {choose(zero, zero, one)}};
    State state{L::min(from.left[0], others) + cost[0]};
    // Given costs can overflow to -inf, as in the hard cell. Only series are traced, and theirs
    // cannot.
    if constexpr (Kept == Keeps::start)
      state[1] = choose(from.diagonal[1], from.up[1], from.left[1]);
    else state[0] = L::min(state[0], L::splat(Format<typename L::Real>::infinity));
    return state;
  }

  static SOFTWARP_INLINE void normalise(State& /*state*/) {}
};

}  // namespace softwarp::kernel
