// Sums under a tile of the alignment, and the other steps of a second derivative.
//
// Each sum goes over a lane's rows in T, and then over its ticks in double, last one first. That is
// one order in every layout, and loses nothing along a long row.
#pragma once

#include "cpu/isa/backward_tiles.h"

namespace softwarp::cpu {

template <class L, int Terms, bool Divide, class T>
void tally_tile(const T* weights, const Alignment<T>& alignment, int ticks, LaneTotals& totals) {
  using V = typename L::Vector;
  using Jet = kernel::Pack<V, Terms>;
  for (int tick = ticks - 1; tick >= 0; --tick) {
    Jet entropy{};
    Jet side_moves{};
    for (int row = 0; row < lane_rows; ++row) {
      Jet mass{L::load(alignment.mass + tile_offset<L>(tick, row))};
      const auto w =
          kernel::unless_dead_end<L>(load_weights<L, Jet, Divide>(weights, tick, row), mass[0]);
      const Jet choice = kernel::entropy_jet<L>(w);
      Jet sideways;
      sideways[0] = w.up[0] + w.left[0];
      if constexpr (Terms == 2) {
        mass[1] = L::load(alignment.change + tile_offset<L>(tick, row));
        sideways[1] = w.up[1] + w.left[1];
      }
      entropy = kernel::multiply_add<L>(mass, choice, entropy);
      side_moves = kernel::multiply_add<L>(mass, sideways, side_moves);
    }
    for (int term = 0; term < Terms; ++term) {
      add_to_lanes<L>(entropy[term], totals.entropy[term]);
      add_to_lanes<L>(side_moves[term], totals.side_moves[term]);
    }
  }
}

template <class L, class T>
void weigh_tile(const T* masses, const T* values, int ticks, LaneTotals& totals) {
  using V = typename L::Vector;
  for (int tick = ticks - 1; tick >= 0; --tick) {
    V sum = L::splat(0);
    for (int row = 0; row < lane_rows; ++row) {
      const V mass = L::load(masses + tile_offset<L>(tick, row));
      const V value = L::load(values + tile_offset<L>(tick, row));
      sum = L::fma(mass, mass > L::splat(0) ? value : L::splat(0), sum);
    }
    add_to_lanes<L>(sum, totals.weighed);
  }
}

template <class L, class T>
void prune_tile(const Alignment<T>& alignment, const T* negligible, int ticks, T* begin, T* end) {
  using V = typename L::Vector;
  const V zero = L::splat(0);
  const V least = L::load(negligible) * L::splat(kernel::rounding_over_negligible);
  V from = L::splat(tile_ticks);
  V to = zero;
  V now = zero;
  for (int tick = 0; tick < ticks; ++tick) {
    V most = zero;
    for (int row = 0; row < lane_rows; ++row) {
      const Index cell = tile_offset<L>(tick, row);
      const V mass = L::load(alignment.mass + cell);
      most = L::max(mass, most);
      L::store(alignment.mass + cell, mass < least ? zero : mass);
      if (alignment.change == nullptr) continue;
      L::store(alignment.change + cell, mass < least ? zero : L::load(alignment.change + cell));
    }
    from = most < least ? from : L::min(from, now);
    now += L::splat(1);
    to = most < least ? to : now;
  }
  L::store(begin, from);
  L::store(end, to);
}

template <class L, class T>
void lag_tile(const T* first, int ticks, T* tile) {
  using V = typename L::Vector;
  const V start = L::load(first);
  V now = L::splat(0);
  for (int tick = 0; tick < ticks; ++tick, now += L::splat(1)) {
    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row) {
      const V lag = start - now + L::splat(static_cast<T>(row));
      L::store(tile + tile_offset<L>(tick, row), lag * lag);
    }
  }
}

template <class L, class T>
void blend_tile(const Blend<T>& blend, const T* first, const T* second, int ticks, T* tile) {
  using V = typename L::Vector;
  const V first_share = L::load(blend.first_share);
  const V second_share = L::load(blend.second_share);
  const V offset = L::load(blend.offset);
  for (Index cell = 0; cell < tile_offset<L>(ticks, 0); cell += L::count) {
    const V rest = L::fma(L::load(second + cell), second_share, offset);
    L::store(tile + cell, L::fma(L::load(first + cell), first_share, rest));
  }
}

}  // namespace softwarp::cpu
