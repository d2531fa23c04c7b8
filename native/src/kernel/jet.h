// Derivatives of every order, by carrying nested dual numbers through the transition weights.
//
// With K directions, a jet has one term for each subset S of them, at the index whose bits are S:
// the mixed derivative along the directions in S. Term 0 is the plain number. The derivatives are
// taken of log Z, as if the directions were added to -C / gamma; the last term of the alignment's
// jet, times (-1 / gamma)^K, is then derivative K + 1 of the value.
#pragma once

#include "kernel/general_cells.h"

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

/// The last term of a * b.
template <class L, class V, int Terms>
SOFTWARP_INLINE V last_term(const Pack<V, Terms>& a, const Pack<V, Terms>& b) {
  V sum = a[0] * b[Terms - 1];
  for (int part = 1; part < Terms; ++part) sum = L::fma(a[part], b[Terms - 1 - part], sum);
  return sum;
}

/// The entropy of a cell's choice of move, and its change along a direction if there is one.
template <class L, class V, int Terms>
SOFTWARP_INLINE Pack<V, Terms> entropy_jet(const PerMove<Pack<V, Terms>>& w) {
  static_assert(Terms <= 2);
  Pack<V, Terms> choice;
  choice[0] = entropy<L, V>({w.diagonal[0], w.up[0], w.left[0]});
  if constexpr (Terms == 2) {
    const auto share = [](const Pack<V, Terms>& move)
                           SOFTWARP_LAMBDA { return move[1] * logarithm<L>(move[0]); };
    choice[1] = -(share(w.diagonal) + share(w.up) + share(w.left));
  }
  return choice;
}

/// The weights by which a cell passes its mass on. A dead end has no mass, and the derivatives of
/// its weights come from directions that may hold NaN, so those are dropped.
template <class L, class V, int Terms>
SOFTWARP_INLINE PerMove<Pack<V, Terms>> unless_dead_end(PerMove<Pack<V, Terms>> w, V mass) {
  const V zero = L::splat(0);
  for (int set = 1; set < Terms; ++set) {
    w.diagonal[set] = mass > zero ? w.diagonal[set] : zero;
    w.up[set] = mass > zero ? w.up[set] : zero;
    w.left[set] = mass > zero ? w.left[set] : zero;
  }
  return w;
}

/// A soft cell with K directions. Its state is that cell's, then terms 1 and up of log Z; its cost
/// is the cost, then the directions, and then any other plane of that cell's.
template <class L, int K, class Soft>
struct JetCell : Soft {
  static constexpr int terms = 1 << K;
  static constexpr bool has_factor = false;
  using T = typename L::Real;
  using V = typename L::Vector;
  using State = Pack<V, 1 + terms>;
  using Cost = Pack<V, K + Soft::Cost::size>;
  using Weight = Pack<V, terms>;
  using Soft::general;
  using Soft::parameters;

  /// A general cell's directions also move the penalties: [direction][move][lane].
  const T* penalty_directions = nullptr;

  SOFTWARP_INLINE State operator()(PerMove<State> from, const Cost& cost,
                                   PerMove<Weight>& weights) const {
    PerMove<typename Soft::Weight> w;
    const PerMove<typename Soft::State> before{plain(from.diagonal), plain(from.up),
                                               plain(from.left)};
    typename Soft::State z;
    if constexpr (general) {
      z = Soft::unmarked(before, cost[0], cost[K + 1], w);
      enter<Soft, L>(from.diagonal, cost[K + 1]);
    } else {
      z = Soft::operator()(before, typename Soft::Cost{cost[0]}, w);
    }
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
    const auto leading = [&](const PerMove<V>& items) SOFTWARP_LAMBDA {
      const V sideways = up_leads ? items.up : items.left;
      return diagonal_leads ? items.diagonal : sideways;
    };
    PerMove<Weight> gaps;
    for (int set = 1, k = 0; set < terms; ++set) {
      PerMove<V> logs{from.diagonal[1 + set], from.up[1 + set], from.left[1 + set]};
      V lead = leading(logs);  // NOLINT(misc-const-correctness): only in a default cell
      logs = {logs.diagonal - lead, logs.up - lead, logs.left - lead};
      if constexpr (general) {
        if (set == 1 << k) {
          const PerMove<V> own = change_of_moves(k++, cost);
          const V shared = leading(own);
          lead += shared;
          logs = per_move([&](V log, V change) SOFTWARP_LAMBDA { return log + (change - shared); },
                          logs, own);
        }
      }
      const V mean = open(weights.diagonal, gaps.diagonal, set, logs.diagonal) +
                     open(weights.up, gaps.up, set, logs.up) +
                     open(weights.left, gaps.left, set, logs.left);
      close(weights.diagonal, gaps.diagonal, set, mean);
      close(weights.up, gaps.up, set, mean);
      close(weights.left, gaps.left, set, mean);
      next[1 + set] = lead + mean;
    }

    if constexpr (general) mark_start<L>(weights, cost[K + 1]);
    else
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
  /// How the cost of each way into a general cell changes along direction k.
  [[nodiscard]] SOFTWARP_INLINE PerMove<V> change_of_moves(int k, const Cost& cost) const {
    const T* own = penalty_directions + k * 3 * L::count;
    PerMove<V> changes = per_move(
        [&](T weight, const T* penalty)
            SOFTWARP_LAMBDA { return L::fma(cost[1 + k], L::splat(weight), L::load(penalty)); },
        parameters.weights, PerMove<const T*>{own, own + L::count, own + 2 * L::count});
    changes.diagonal = cost[K + 1] > L::splat(0) ? cost[1 + k] : changes.diagonal;
    return changes;
  }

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
