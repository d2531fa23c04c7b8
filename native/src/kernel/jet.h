// Derivatives of every order, by carrying nested dual numbers through the transition weights.
//
// With K directions, a jet has one term for each subset S of them, at the index whose bits are S:
// the mixed derivative along the directions in S. Term 0 is the plain number. The derivatives are
// taken of log Z, as if the directions were added to -C / gamma; the last term of the alignment's
// jet, times (-1 / gamma)^K, is then derivative K + 1 of the value.
#pragma once

#include "kernel/cells.h"

namespace softwarp::kernel {

/// a * b + c, for jets.
template <class L, class V, int Terms>
SOFTWARP_INLINE Pack<V, Terms> multiply_add(const Pack<V, Terms>& a, const Pack<V, Terms>& b,
                                            Pack<V, Terms> c) {
  for (int set = 0; set < Terms; ++set) {
    c[set] = L::fma(a[0], b[set], c[set]);
    for (int part = set; part > 0; part = (part - 1) & set) {
      c[set] = L::fma(a[part], b[set ^ part], c[set]);
    }
  }
  return c;
}

/// The weights by which a cell passes its mass on. A dead end has no mass, and the derivatives of
/// its weights come from directions that may hold NaN, so those are dropped.
template <class L, class V, int Terms>
SOFTWARP_INLINE Moves<Pack<V, Terms>> unless_dead_end(Moves<Pack<V, Terms>> w, V mass) {
  const V zero = L::splat(0);
  for (int set = 1; set < Terms; ++set) {
    w.diagonal[set] = mass > zero ? w.diagonal[set] : zero;
    w.up[set] = mass > zero ? w.up[set] : zero;
    w.left[set] = mass > zero ? w.left[set] : zero;
  }
  return w;
}

/// The soft cell with K directions. Its state is the soft cell's, then terms 1 and up of log Z;
/// its cost is the cost, then the directions.
template <class L, int K>
struct JetCell : SoftCell<L, true> {
  static constexpr int terms = 1 << K;
  using T = typename L::Real;
  using V = typename L::Vector;
  using State = Pack<V, 1 + terms>;
  using Cost = Pack<V, 1 + K>;
  using Weight = Pack<V, terms>;
  using SoftCell<L, true>::parameters;

  SOFTWARP_INLINE State operator()(const Moves<State>& from, const Cost& cost,
                                   Moves<Weight>& weights) const {
    Moves<typename Soft::Weight> w;
    const auto z = Soft{parameters}({plain(from.diagonal), plain(from.up), plain(from.left)},
                                    typename Soft::Cost{cost[0]}, w);
    State next;
    next[0] = z[0];
    next[1] = z[1];
    weights.diagonal[0] = w.diagonal[0];
    weights.up[0] = w.up[0];
    weights.left[0] = w.left[0];

    // A weight is w * exp(gap), where gap is the predecessor's log Z less that of their sum. The
    // terms of log Z grow along a path and the gaps do not, so work relative to the likeliest move.
    const auto up_leads = w.up[0] > w.left[0];
    const auto diagonal_leads = w.diagonal[0] > L::max(w.up[0], w.left[0]);
    Moves<Weight> gaps;
    for (int set = 1; set < terms; ++set) {
      const Moves<V> logs{from.diagonal[1 + set], from.up[1 + set], from.left[1 + set]};
      const V sideways = up_leads ? logs.up : logs.left;
      const V lead = diagonal_leads ? logs.diagonal : sideways;
      const V mean = open(weights.diagonal, gaps.diagonal, set, logs.diagonal - lead) +
                     open(weights.up, gaps.up, set, logs.up - lead) +
                     open(weights.left, gaps.left, set, logs.left - lead);
      close(weights.diagonal, gaps.diagonal, set, mean);
      close(weights.up, gaps.up, set, mean);
      close(weights.left, gaps.left, set, mean);
      next[1 + set] = lead + mean;
    }

    for (int k = 0; k < K; ++k) next[1 + (1 << k)] += cost[1 + k];
    return next;
  }

  static SOFTWARP_INLINE void normalise(State& state) {
    auto z = plain(state);
    Soft::normalise(z);
    state[0] = z[0];
    state[1] = z[1];
  }

 private:
  using Soft = SoftCell<L, true>;

  static SOFTWARP_INLINE typename Soft::State plain(const State& state) {
    return {state[0], state[1]};
  }

  // Term `set` of weight' = weight * gap', differentiated along the lowest direction in the set.
  // `open` takes what the smaller sets give, and returns this move's share of the mean. `close`
  // adds the rest, once the mean is known.
  static SOFTWARP_INLINE V open(Weight& weight, Weight& gap, int set, V log) {
    // A direction may hold NaN where no path goes, and a weight of 0 would not stop that.
    log = weight[0] > L::splat(0) ? log : L::splat(0);
    const int others = set & (set - 1);
    V known = L::splat(0);
    for (int part = others; part > 0; part = (part - 1) & others) {
      known = L::fma(weight[part], gap[set ^ part], known);
    }
    weight[set] = known;
    gap[set] = log;
    return L::fma(weight[0], log, known);
  }

  static SOFTWARP_INLINE void close(Weight& weight, Weight& gap, int set, V mean) {
    gap[set] -= mean;
    weight[set] = L::fma(weight[0], gap[set], weight[set]);
  }
};

}  // namespace softwarp::kernel
