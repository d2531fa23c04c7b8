// The sweeps, over tiles in memory.
#pragma once

#include "cpu/isa/tile.h"
#include "kernel/sweep.h"

namespace softwarp::cpu {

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
  const Cell cell{*tile.parameters};
  const T* const costs = tile.costs;
  T* const weights = tile.weights;

  const auto sweep = [&](const auto& cost) SOFTWARP_LAMBDA {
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
    kernel::sweep_forward<Layout>(cell, front, tile.ticks, tile.phase, tile.above, tile.below, cost,
                                  keep);
    T* to = tile.front;
    each_pack(front, [&](const auto& state) SOFTWARP_LAMBDA { store_pack<L>(state, to); });
  };

  if constexpr (Layout::skew > 0 && !Cell::hard && Weight::size == 1) {
    // Each tick of skewed lanes waits on the one before. A later tick's exponentials fill the wait.
    typename Cell::Factor room[tile_ticks + ticks_ahead][lane_rows];
    auto* factors = room;
    // Hidden from the compiler, which would keep them in registers and spill the front.
    __asm__("" : "+r"(factors));  // NOLINT(portability-no-assembler): no instruction
    const auto prepare = [&](int tick, int row) SOFTWARP_LAMBDA {
      factors[tick][row] = cell.factor_of(L::load(costs + tile_offset<L>(tick, row)));
    };
    each_cell<ticks_ahead>(prepare);
    sweep([&](int tick, int row) SOFTWARP_LAMBDA {
      prepare(tick + ticks_ahead, row);
      return factors[tick][row];
    });
  } else {
    sweep([=](int tick, int row) SOFTWARP_LAMBDA {
      typename Cell::Cost planes;
      SOFTWARP_UNROLL
      for (int plane = 0; plane < Cell::Cost::size; ++plane) {
        planes[plane] = L::load(costs + tile_offset<L>(plane * tile_ticks + tick, row));
      }
      return planes;
    });
  }
}

template <class Layout, kernel::CellKind Kind, class T>
void forward_tile(const ForwardTile<T>& tile) {
  using L = typename Layout::Lanes;
  using Kept = kernel::CellOf<L, Kind, kernel::Weights::terms>;
  using Unkept = kernel::CellOf<L, Kind, kernel::Weights::unused>;
  if constexpr (Kept::Weight::size <= 2) {
    if (tile.weights == nullptr) return forward_tile<Layout, Unkept, false>(tile);
  }
  forward_tile<Layout, Kept, true>(tile);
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

/// Negligible mass is dropped where it rises from a lane, and at the ticks that follow a period of
/// normalising. Those are the same cells in every layout, so all layouts give the same bits however
/// much they skip.
template <class Layout, int Terms, bool Divide, class T>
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
    const Index column = Index{tick} * Terms * Layout::pitch;
    kernel::sweep_backward<Layout>(
        carry, 1, tile.below + column, tile.above + column,
        [&](int /*tick*/, int row)
            SOFTWARP_LAMBDA { return load_weights<L, Mass, Divide>(tile.weights, tick, row); },
        [&](int /*tick*/, int row, const Mass& mass) SOFTWARP_LAMBDA {
          L::store(tile.alignment.mass + tile_offset<L>(tick, row), mass[0]);
          if constexpr (Terms > 1)
            L::store(tile.alignment.change + tile_offset<L>(tick, row), mass[Terms - 1]);
        },
        thin);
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
