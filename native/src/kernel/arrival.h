// What the backward pass makes of the weights that a general cell gave.
#pragma once

#include "kernel/jet.h"

namespace softwarp::kernel {

/// One term of a cell's share in the sums under the alignment.
template <class V>
struct Counts {
  V entropy;
  PerMove<V> moves;
};

/// How the paths through a cell came into it: by each move, or by starting there.
template <class L, int Terms>
struct Arrival {
  using T = typename L::Real;
  using V = typename L::Vector;
  using Jet = Pack<V, Terms>;

  PerMove<Jet> moves;
  Jet start;

  /// With `Divide`, the weights are the terms of the soft cell's sum.
  template <bool Divide>
  static SOFTWARP_INLINE Arrival of(PerMove<Jet> kept, V mass) {
    const V zero = L::splat(0);
    const V marked = kept.diagonal[0];
    kept.diagonal[0] = magnitude<L>(marked);
    if constexpr (Divide) kept = shares<L>(kept.diagonal[0], kept.up[0], kept.left[0]);
    Arrival arrival{unless_dead_end<L>(kept, mass), {}};
    SOFTWARP_UNROLL
    for (int term = 0; term < Terms; ++term) {
      V& diagonal = arrival.moves.diagonal[term];
      arrival.start[term] = marked < zero ? diagonal : zero;
      diagonal = marked < zero ? zero : diagonal;
    }
    return arrival;
  }

  /// d value / d cost, in its first and last terms: the mass, times the mean weight of the cost.
  [[nodiscard]] SOFTWARP_INLINE Pack<V, 2> alignment(const Jet& mass,
                                                     const Parameters<T>& parameters) const {
    if (parameters.weighting == Weighting::ones) return {mass[0], mass[Terms - 1]};
    const PerMove<T>& weights = parameters.weights;
    Jet mean = start;
    SOFTWARP_UNROLL
    for (int term = 0; term < Terms; ++term) {
      mean[term] = L::fma(moves.diagonal[term], L::splat(weights.diagonal), mean[term]);
      mean[term] = L::fma(moves.up[term], L::splat(weights.up), mean[term]);
      mean[term] = L::fma(moves.left[term], L::splat(weights.left), mean[term]);
    }
    return {mass[0] * mean[0], last_term<L>(mass, mean)};
  }

  /// Adds its share to the first and the last terms of the sums. Only a jet of one direction has
  /// the entropy's change.
  SOFTWARP_INLINE void count(const Jet& mass, Counts<V>& first, Counts<V>& last) const {
    first.moves = per_move([&](V sum, const Jet& move)
                               SOFTWARP_LAMBDA { return L::fma(mass[0], move[0], sum); },
                           first.moves, moves);
    last.moves = per_move([&](V sum, const Jet& move)
                              SOFTWARP_LAMBDA { return sum + last_term<L>(mass, move); },
                          last.moves, moves);
    if constexpr (Terms <= 2) {
      PerMove<Jet> choices = moves;
      for (int term = 0; term < Terms; ++term) choices.diagonal[term] += start[term];
      const Jet choice = entropy_jet<L>(choices);
      first.entropy = L::fma(mass[0], choice[0], first.entropy);
      last.entropy += last_term<L>(mass, choice);
    }
  }
};

}  // namespace softwarp::kernel
