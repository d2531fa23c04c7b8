// The sweeps, over tiles in memory.
#pragma once

#include "cpu/kernels.h"
#include "kernel/sweep.h"

namespace softwarp::cpu {

template <class L>
constexpr Index tile_offset(Index tick, int row) {
  return (tick * lane_rows + row) * L::count;
}

template <class L, class V, int Size, class T>
SOFTWARP_INLINE void load_pack(kernel::Pack<V, Size>& pack, const T*& from) {
  SOFTWARP_UNROLL
  for (int k = 0; k < Size; ++k, from += L::count) pack[k] = L::load(from);
}

template <class L, class V, int Size, class T>
SOFTWARP_INLINE void store_pack(const kernel::Pack<V, Size>& pack, T*& to) {
  SOFTWARP_UNROLL
  for (int k = 0; k < Size; ++k, to += L::count) L::store(to, pack[k]);
}

/// Calls `visit` on each pack of a front or a carry, in the order in which they lie in memory.
template <class State, class Visit>
SOFTWARP_INLINE void each_pack(State& state, const Visit& visit) {
  SOFTWARP_UNROLL
  for (int row = 0; row < lane_rows; ++row) visit(state.rows[row]);
  visit(state.above);
}

template <class Layout, class Cell, bool Keep, class T>
void forward_tile(const ForwardTile<T>& tile) {
  using L = typename Layout::Lanes;
  using Weight = typename Cell::Weight;
  const T* const costs = tile.costs;
  T* const weights = tile.weights;

  const auto cost = [=](int tick, int row) SOFTWARP_LAMBDA {
    typename Cell::Cost planes;
    SOFTWARP_UNROLL
    for (int plane = 0; plane < Cell::Cost::size; ++plane) {
      planes[plane] = L::load(costs + tile_offset<L>(plane * tile_ticks + tick, row));
    }
    return planes;
  };
  const auto keep = [=](int tick, int row, const kernel::Moves<Weight>& w) SOFTWARP_LAMBDA {
    if (!Keep) return;
    T* to = weights + tile_offset<L>(tick, row) * 3 * Weight::size;
    store_pack<L>(w.diagonal, to);
    store_pack<L>(w.up, to);
    store_pack<L>(w.left, to);
  };

  kernel::Front<typename Cell::State> front;
  const T* from = tile.front;
  each_pack(front, [&](auto& state) SOFTWARP_LAMBDA { load_pack<L>(state, from); });
  kernel::sweep_forward<Layout>(Cell{*tile.parameters}, front, tile.ticks, tile.phase, tile.above,
                                tile.below, cost, keep);
  T* to = tile.front;
  each_pack(front, [&](const auto& state) SOFTWARP_LAMBDA { store_pack<L>(state, to); });
}

template <class Layout, class Cell, class T>
void forward_tile(const ForwardTile<T>& tile) {
  // A jet needs its weights to advance, so little is saved by a variant that does not store them.
  if constexpr (Cell::Weight::size == 1) {
    if (tile.weights == nullptr) return forward_tile<Layout, Cell, false>(tile);
  }
  forward_tile<Layout, Cell, true>(tile);
}

/// The soft cell's terms are divided here, as the backward sweep waits on its chain of
/// multiply-adds and has time to spare.
template <class L, class Mass, bool Divide, class T>
SOFTWARP_INLINE kernel::Moves<Mass> load_weights(const T* weights, int tick, int row) {
  const T* from = weights + tile_offset<L>(tick, row) * 3 * Mass::size;
  kernel::Moves<Mass> w;
  load_pack<L>(w.diagonal, from);
  load_pack<L>(w.up, from);
  load_pack<L>(w.left, from);
  if constexpr (Divide) return kernel::shares<L>(w.diagonal[0], w.up[0], w.left[0]);
  return w;
}

template <class Layout, int Terms, bool Divide, class T>
void backward_tile(const BackwardTile<T>& tile) {
  using L = typename Layout::Lanes;
  using Mass = kernel::Pack<typename L::Vector, Terms>;
  const T* const weights = tile.weights;
  T* const alignment = tile.alignment;

  kernel::Carry<Mass> carry;
  const T* from = tile.carry;
  each_pack(carry, [&](Mass& mass) SOFTWARP_LAMBDA { load_pack<L>(mass, from); });
  load_pack<L>(carry.rising, from);
  kernel::sweep_backward<Layout>(
      carry, tile.ticks, tile.below, tile.above,
      [=](int tick, int row)
          SOFTWARP_LAMBDA { return load_weights<L, Mass, Divide>(weights, tick, row); },
      [=](int tick, int row, const Mass& mass)
          SOFTWARP_LAMBDA { L::store(alignment + tile_offset<L>(tick, row), mass[Terms - 1]); });
  T* to = tile.carry;
  each_pack(carry, [&](const Mass& mass) SOFTWARP_LAMBDA { store_pack<L>(mass, to); });
  store_pack<L>(carry.rising, to);
}

template <class L, class T>
Tally tally_tile(const T* weights, const T* alignment, int ticks) {
  using V = typename L::Vector;
  V entropy = L::splat(0);
  V side_moves = L::splat(0);
  for (int tick = 0; tick < ticks; ++tick) {
    for (int row = 0; row < lane_rows; ++row) {
      const auto w = load_weights<L, kernel::Pack<V, 1>, true>(weights, tick, row);
      const V mass = L::load(alignment + tile_offset<L>(tick, row));
      entropy = L::fma(mass, kernel::entropy<L, V>({w.diagonal[0], w.up[0], w.left[0]}), entropy);
      side_moves = L::fma(mass, w.up[0] + w.left[0], side_moves);
    }
  }

  T lanes[2][L::count];
  L::store(lanes[0], entropy);
  L::store(lanes[1], side_moves);
  Tally tally{0, 0};
  for (int lane = 0; lane < L::count; ++lane) {
    tally.entropy += lanes[0][lane];
    tally.side_moves += lanes[1][lane];
  }
  return tally;
}

}  // namespace softwarp::cpu
