// The recurrence with any moves and slack. Each move s has a weight a and a penalty p, and a path
// may start in the cell:
//
//   R(i, j) = softmin(R(predecessor by s) + a[s] * C(i, j) + p[s] for each s,
//                     C(i, j) if it is a start cell)
//
// A start cell lies in the first row or column, so it has no diagonal predecessor, and starting
// takes that move's place. The cell then gives that weight with a minus sign, which arrival.h
// reads.
//
// The last plane of a Cost is positive in a start cell, and 0 in any other.
#pragma once

#include "kernel/cells.h"

namespace softwarp::kernel {

/// Puts the state from which paths start in the diagonal's place, in the start cells.
template <class Cell, class L, class State, class V>
SOFTWARP_INLINE void enter(State& diagonal, V start) {
  SOFTWARP_UNROLL
  for (int part = 0; part < State::size; ++part) {
    diagonal[part] = start > L::splat(0) ? L::splat(Cell::boundary(true, part)) : diagonal[part];
  }
}

template <class L, class Weight, class V>
SOFTWARP_INLINE void mark_start(PerMove<Weight>& weights, V start) {
  weights.diagonal[0] = start > L::splat(0) ? -weights.diagonal[0] : weights.diagonal[0];
}

/// For gamma > 0, where all ways into a cell weigh its cost alike, so that one exp2 serves them.
/// With weights of 1 it has the soft cell's bits, in any cell that is no start.
template <class L, Weights Form = Weights::divided>
struct GeneralSoftCell : SoftCell<L, true, Form> {
  using Soft = SoftCell<L, true, Form>;
  using V = typename L::Vector;
  using typename Soft::State;
  using typename Soft::Weight;
  using Cost = Pack<V, 2>;
  using Soft::parameters;
  static constexpr bool general = true;

  struct Factor {
    typename Soft::Factor of_cost;
    V start;
  };

  [[nodiscard]] SOFTWARP_INLINE Factor factor_of(const Cost& cost) const {
    const V rate =
        cost[1] > L::splat(0) ? L::splat(parameters.rate) : L::splat(parameters.rates.diagonal);
    return {Soft::power_of_two(cost[0] * rate), cost[1]};
  }

  SOFTWARP_INLINE State operator()(const PerMove<State>& from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    return (*this)(from, factor_of(cost), weights);
  }

  SOFTWARP_INLINE State operator()(PerMove<State> from, const Factor& factor,
                                   PerMove<Weight>& weights) const {
    Soft::penalise(from.diagonal, parameters.penalty_factors.diagonal);
    enter<Soft, L>(from.diagonal, factor.start);
    const State state = Soft::operator()(from, factor.of_cost, weights);
    mark_start<L>(weights, factor.start);
    return state;
  }
};

/// For gamma > 0 and any weights, with an exp2 for each move. `Symmetric` side moves share one.
template <class L, Weights Form = Weights::divided, bool Symmetric = false>
struct WeightedCell : SoftCell<L, true, Form> {
  using Soft = SoftCell<L, true, Form>;
  using V = typename L::Vector;
  using typename Soft::State;
  using typename Soft::Weight;
  using Cost = Pack<V, 2>;
  using Soft::exponent;
  using Soft::mantissa;
  using Soft::parameters;
  static constexpr bool general = true;
  static constexpr bool inner_only = Symmetric;
  static constexpr bool has_factor = false;

  SOFTWARP_INLINE State operator()(const PerMove<State>& from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    const State state = unmarked(from, cost[0], cost[1], weights);
    mark_start<L>(weights, cost[1]);
    return state;
  }

  SOFTWARP_INLINE State unmarked(PerMove<State> from, V cost, V start,
                                 PerMove<Weight>& weights) const {
    cost *= L::splat(parameters.cost_scale);
    PerMove<V> bits =
        per_move([&](auto rate, auto penalty)
                     SOFTWARP_LAMBDA { return L::fma(cost, L::splat(rate), L::splat(penalty)); },
                 parameters.rates, parameters.penalty_bits);
    bits.diagonal = start > L::splat(0) ? cost * L::splat(parameters.start_rate) : bits.diagonal;
    if constexpr (Symmetric) bits.left = bits.up;
    enter<Soft, L>(from.diagonal, start);

    const auto arrive = [](const State& state, V own_bits) SOFTWARP_LAMBDA {
      const auto factor = Soft::power_of_two(own_bits);
      return State{state[mantissa] * factor.mantissa, Soft::add_bits(state[exponent], factor.bits)};
    };
    const auto [terms, top] = Soft::aligned(per_move(arrive, from, bits), weights);
    return {terms.diagonal + terms.left + terms.up, top};
  }
};

/// What the general hard cell keeps in a second part of its state.
enum class Keeps : std::uint8_t {
  nothing,
  rounding,  ///< what rounding left out of R, as the SinglePathCell does
  start,     ///< the last plane of the cell in which the best path started
};

/// For gamma = 0. Ties go to starting, and then as in the hard cell.
template <class L, Keeps Kept = Keeps::nothing>
struct GeneralHardCell : HardCell<L> {
  using T = typename L::Real;
  using V = typename L::Vector;
  using State = Pack<V, Kept == Keeps::nothing ? 1 : 2>;
  using Cost = Pack<V, 2>;
  using typename HardCell<L>::Weight;
  using HardCell<L>::parameters;
  static constexpr bool general = true;

  SOFTWARP_INLINE State operator()(PerMove<State> from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    const V zero = L::splat(0);
    const V one = L::splat(1);
    enter<HardCell<L>, L>(from.diagonal, cost[1]);
    if constexpr (Kept == Keeps::start) from.diagonal[1] += cost[1];

    // A cost that all moves share is left out of the choice, where its rounding would make ties.
    const PerMove<V> keys =
        sums(from, steps_of(parameters.weighting == Weighting::ones ? zero : cost[0], cost[1]));
    const V straight = L::min(keys.diagonal, L::splat(Format<T>::infinity));
    const auto choose = [&](V diagonal, V up, V left) SOFTWARP_LAMBDA {
      const V other = keys.up < straight ? up : diagonal;
      return keys.left < L::min(keys.up, straight) ? left : other;
    };
    weights = {{choose(one, zero, zero)}, {choose(zero, one, zero)}, {choose(zero, zero, one)}};
    mark_start<L>(weights, cost[1]);

    const PerMove<V> steps = with_left_out(steps_of(cost[0], cost[1]), from);
    // Negative costs can overflow to -inf, and what is forbidden stays forbidden then.
    const PerMove<V> totals = sums(from, steps);
    State state{L::min(
        totals.up, L::min(totals.left, L::min(totals.diagonal, L::splat(Format<T>::infinity))))};
    if constexpr (Kept == Keeps::start)
      state[1] = choose(from.diagonal[1], from.up[1], from.left[1]);
    if constexpr (Kept == Keeps::rounding) {
      const V before = choose(from.diagonal[0], from.up[0], from.left[0]);
      const V error = choose(steps.diagonal, steps.up, steps.left) - (state[0] - before);
      state[1] = magnitude<L>(error) < L::splat(Format<T>::infinity) ? error : zero;
    }
    return state;
  }

  static SOFTWARP_INLINE void normalise(State& /*state*/) {}

 private:
  [[nodiscard]] SOFTWARP_INLINE PerMove<V> steps_of(V cost, V start) const {
    PerMove<V> steps =
        per_move([&](T weight, T penalty)
                     SOFTWARP_LAMBDA { return L::fma(cost, L::splat(weight), L::splat(penalty)); },
                 parameters.weights, parameters.penalties);
    steps.diagonal = start > L::splat(0) ? cost : steps.diagonal;
    return steps;
  }

  static SOFTWARP_INLINE PerMove<V> with_left_out(const PerMove<V>& steps,
                                                  [[maybe_unused]] const PerMove<State>& from) {
    if constexpr (Kept != Keeps::rounding) return steps;
    else
      return {steps.diagonal + from.diagonal[1], steps.up + from.up[1], steps.left + from.left[1]};
  }

  static SOFTWARP_INLINE PerMove<V> sums(const PerMove<State>& from, const PerMove<V>& steps) {
    return {from.diagonal[0] + steps.diagonal, from.up[0] + steps.up, from.left[0] + steps.left};
  }
};

}  // namespace softwarp::kernel
