// The backward sweep, over tiles in memory.
#pragma once

#include "cpu/isa/tile.h"
#include "kernel/arrival.h"
#include "kernel/sweep.h"

namespace softwarp::cpu {

/// The soft cell's terms are divided here, as the backward sweep waits on its chain of
/// multiply-adds and has time to spare.
template <class L, class Mass, bool Divide, class T>
SOFTWARP_INLINE kernel::PerMove<Mass> load_weights(const T* weights, int tick, int row) {
  const T* from = weights + tile_offset<L>(tick, row) * 3 * Mass::size;
  kernel::PerMove<Mass> w;
  load_pack<L>(w.diagonal, from);
  load_pack<L>(w.up, from);
  load_pack<L>(w.left, from);
  if constexpr (Divide) return kernel::shares<L>(w.diagonal[0], w.up[0], w.left[0]);
  return w;
}

template <class L, class V>
SOFTWARP_INLINE void add_counts(const kernel::Counts<V>& counts, int term, MoveTotals& totals) {
  add_to_lanes<L>(counts.entropy, totals.entropy[term]);
  add_to_lanes<L>(counts.moves.diagonal, totals.moves[term].diagonal);
  add_to_lanes<L>(counts.moves.up, totals.moves[term].up);
  add_to_lanes<L>(counts.moves.left, totals.moves[term].left);
}

/// Takes a carry back over one tick, and writes its alignment.
template <class Layout, bool Divide, bool General, class T, class Mass, class Thin>
SOFTWARP_INLINE void backward_tick(const BackwardTile<T>& tile, int tick,
                                   kernel::Carry<Mass>& carry, const Thin& thin) {
  using L = typename Layout::Lanes;
  using V = typename L::Vector;
  constexpr int terms = Mass::size;
  const auto write = [&](int row, V first, V last) SOFTWARP_LAMBDA {
    L::store(tile.alignment.mass + tile_offset<L>(tick, row), first);
    if constexpr (terms > 1) L::store(tile.alignment.change + tile_offset<L>(tick, row), last);
  };

  kernel::Counts<V> counts[2] = {};  // NOLINT(misc-const-correctness): only in a default cell
  const auto visit = [&](int /*tick*/, int row, Mass& mass) SOFTWARP_LAMBDA {
    const auto kept = load_weights < L, Mass, Divide && !General > (tile.weights, tick, row);
    if constexpr (General) {
      for (int term = 0; tile.fed != nullptr && term < terms; ++term) {
        mass[term] += L::load(tile.fed + tile_offset<L>(tick, row) * terms + term * L::count);
      }
      const auto arrival = kernel::Arrival<L, terms>::template of<Divide>(kept, mass[0]);
      const auto alignment = arrival.alignment(mass, *tile.parameters);
      write(row, alignment[0], alignment[1]);
      if (tile.totals != nullptr) arrival.count(mass, counts[0], counts[1]);
      return arrival.moves;
    } else {
      write(row, mass[0], mass[terms - 1]);
      return kernel::unless_dead_end<L>(kept, mass[0]);
    }
  };
  const Index column = Index{tick} * terms * Layout::pitch;
  kernel::sweep_backward<Layout, terms <= (General ? 1 : 2)>(carry, 1, tile.below + column,
                                                             tile.above + column, visit, thin);
  if (!General || tile.totals == nullptr) return;
  add_counts<L>(counts[0], 0, *tile.totals);
  if constexpr (terms > 1) add_counts<L>(counts[1], 1, *tile.totals);
}

/// Negligible mass is dropped where it rises from a lane, and at the ticks that follow a period of
/// normalising. Those are the same cells in every layout, so all layouts give the same bits however
/// much they skip.
template <class Layout, int Terms, bool Divide, bool General, class T>
Swept backward_tile(const BackwardTile<T>& given) {
  using L = typename Layout::Lanes;
  using V = typename L::Vector;
  using Mass = kernel::Pack<V, Terms>;
  const BackwardTile<T> tile = given;
  const V negligible = L::load(tile.negligible);
  const auto thin = [=](Mass& mass) SOFTWARP_LAMBDA {
    SOFTWARP_UNROLL
    for (int term = Terms - 1; term >= 0; --term) {
      mass[term] = mass[0] < negligible ? L::splat(0) : mass[term];
    }
  };

  kernel::Carry<Mass> carry;
  const T* from = tile.carry;
  each_pack(carry, [&](Mass& mass) SOFTWARP_LAMBDA { load_pack<L>(mass, from); });
  load_pack<L>(carry.rising, from);

  // A mass may underflow before its derivatives do.
  const auto has_mass = [&]() SOFTWARP_LAMBDA {
    V sum = L::splat(0);
    const auto add = [&](const Mass& mass) SOFTWARP_LAMBDA {
      sum += mass[0];
      SOFTWARP_UNROLL
      for (int term = 1; term < Terms; ++term) sum += kernel::magnitude<L>(mass[term]);
    };
    add(carry.rising);
    each_pack(carry, add);
    return L::any(sum);
  };

  int first = tile.ticks;
  while (first > 0) {
    const int tick = --first;
    backward_tick<Layout, Divide, General>(tile, tick, carry, thin);
    if (((tile.phase + tick) & (kernel::normalising_period - 1)) != 0) continue;
    each_pack(carry, thin);
    if (tick <= tile.first_fed && !has_mass()) break;
  }

  T* to = tile.carry;
  each_pack(carry, [&](const Mass& mass) SOFTWARP_LAMBDA { store_pack<L>(mass, to); });
  store_pack<L>(carry.rising, to);
  return {first, has_mass()};
}

template <class L, class T>
kernel::Window entries_with_mass(const T* masses, int count) {
  using V = typename L::Vector;
  T lanes[L::count];
  for (int lane = 0; lane < L::count; ++lane) lanes[lane] = static_cast<T>(lane);
  const V end = L::splat(static_cast<T>(count));
  V place = L::load(lanes);
  V first = end;
  V last = L::splat(-1);
  for (int k = 0; k < count; k += L::count, place += L::splat(L::count)) {
    const V mass = place < end ? L::load(masses + k) : V{};
    first = L::min(first, mass == V{} ? end : place);
    last = mass == V{} ? last : place;
  }
  T found[2][L::count];
  L::store(found[0], L::reduce(first, [](V a, V b) SOFTWARP_LAMBDA { return L::min(a, b); }));
  L::store(found[1], L::reduce(last, [](V a, V b) SOFTWARP_LAMBDA { return L::max(a, b); }));
  return {static_cast<Index>(found[0][0]), static_cast<Index>(found[1][0]) + 1};
}

}  // namespace softwarp::cpu
