// The forward sweep, over tiles in memory.
#pragma once

#include <type_traits>

#include "cpu/isa/tile.h"
#include "kernel/sweep.h"

namespace softwarp::cpu {

/// What a forward sweep leaves for the backward pass.
enum class Leaves : std::uint8_t { nothing, weights, choices };

/// Gathers the words of cpu/choices.h.
template <class L>
class ChoiceWords {
 public:
  using T = typename L::Real;
  using V = typename L::Vector;
  using Bits = typename L::Bits;

  SOFTWARP_INLINE explicit ChoiceWords(const ForwardTile<T>& tile)
      : memory_(tile.choices), bit_((Bits{} + 1) << tile.ticks_done) {
    SOFTWARP_UNROLL
    for (int k = 0; k < 2 * lane_rows; ++k) {
      words_[k] =
          tile.ticks_done == 0 ? Bits{} : kernel::bit_cast<Bits>(L::load(memory_ + k * L::count));
    }
  }

  template <class Weight>
  SOFTWARP_INLINE void add(int row, const kernel::PerMove<Weight>& w) {
    words_[2 * row] |= w.up[0] == V{} ? Bits{} : bit_;
    words_[2 * row + 1] |= w.left[0] == V{} ? Bits{} : bit_;
    if (row == lane_rows - 1) bit_ += bit_;
  }

  SOFTWARP_INLINE void store() const {
    SOFTWARP_UNROLL
    for (int k = 0; k < 2 * lane_rows; ++k)
      L::store(memory_ + k * L::count, kernel::bit_cast<V>(words_[k]));
  }

 private:
  T* memory_;
  Bits bit_;
  Bits words_[2 * lane_rows];
};

struct NoChoiceWords {
  template <class T>
  SOFTWARP_INLINE explicit NoChoiceWords(const ForwardTile<T>& /*tile*/) {}
};

/// Ticks are at a `Border` if paths may end in them, or for a general cell also start.
template <class Layout, class Cell, Leaves Left, bool Border, class T>
void forward_tile(const ForwardTile<T>& tile) {
  using L = typename Layout::Lanes;
  using Weight = typename Cell::Weight;
  Cell cell{};
  cell.parameters = *tile.parameters;
  if constexpr (Weight::size > 1) cell.penalty_directions = tile.penalty_directions;
  const T* const costs = tile.costs;
  const T* const starts = tile.starts;
  T* const weights = tile.weights;
  T* const states = tile.states;
  const unsigned rows_kept = tile.rows_kept;

  const auto planes = [=](int tick, int row) SOFTWARP_LAMBDA {
    constexpr int given = Cell::Cost::size - (Cell::general ? 1 : 0);
    typename Cell::Cost cost{};
    SOFTWARP_UNROLL
    for (int plane = 0; plane < given; ++plane) {
      cost[plane] = L::load(costs + tile_offset<L>(plane * tile_ticks + tick, row));
    }
    if constexpr (Border && Cell::general)
      cost[given] = L::load(starts + tile_offset<L>(tick, row));
    return cost;
  };

  const auto sweep = [&](const auto& cost) SOFTWARP_LAMBDA {
    kernel::Front<typename Cell::State> front;
    // NOLINTNEXTLINE(misc-const-correctness): only if it leaves no choices
    [[maybe_unused]] std::conditional_t<Left == Leaves::choices, ChoiceWords<L>, NoChoiceWords>
        choices(tile);
    const auto keep = [&](int tick, int row, const kernel::PerMove<Weight>& w) SOFTWARP_LAMBDA {
      if (Border && (rows_kept >> row & 1) != 0) {
        T* to = states + tile_offset<L>(tick, row) * Cell::State::size;
        auto state = front.rows[row];
        Cell::normalise(state);
        store_pack<L>(state, to);
      }
      if constexpr (Left == Leaves::choices) choices.add(row, w);
      if (Left != Leaves::weights) return;
      T* to = weights + tile_offset<L>(tick, row) * 3 * Weight::size;
      store_pack<L>(w.diagonal, to);
      store_pack<L>(w.up, to);
      store_pack<L>(w.left, to);
    };
    const T* from = tile.front;
    each_pack(front, [&](auto& state) SOFTWARP_LAMBDA { load_pack<L>(state, from); });
    kernel::sweep_forward<Layout, Weight::size <= 2>(cell, front, tile.ticks, tile.phase,
                                                     tile.above, tile.below, cost, keep);
    if constexpr (Left == Leaves::choices) choices.store();
    T* to = tile.front;
    each_pack(front, [&](const auto& state) SOFTWARP_LAMBDA { store_pack<L>(state, to); });
  };

  if constexpr (Layout::skew > 0 && Cell::has_factor) {
    // Each tick of skewed lanes waits on the one before. A later tick's exponentials fill the wait.
    typename Cell::Factor room[tile_ticks + ticks_ahead][lane_rows];
    auto* factors = room;
    // Hidden from the compiler, which would keep them in registers and spill the front.
    __asm__("" : "+r"(factors));  // NOLINT(portability-no-assembler): no instruction
    const auto prepare = [&](int tick, int row) SOFTWARP_LAMBDA {
      factors[tick][row] = cell.factor_of(planes(tick, row));
    };
    each_cell<ticks_ahead>(prepare);
    sweep([&](int tick, int row) SOFTWARP_LAMBDA {
      prepare(tick + ticks_ahead, row);
      return factors[tick][row];
    });
  } else {
    sweep(planes);
  }
}

template <class Layout, kernel::CellKind Kind, bool Border, class T>
SOFTWARP_INLINE void forward_as_asked(const ForwardTile<T>& tile) {
  using L = typename Layout::Lanes;
  using Kept = kernel::CellOf<L, Kind, kernel::Weights::terms>;
  using Unkept = kernel::CellOf<L, Kind, kernel::Weights::unused>;
  if constexpr (Kind == kernel::CellKind::traced || Kind == kernel::CellKind::free_traced) {
    forward_tile<Layout, Unkept, Leaves::nothing, Border>(tile);  // they have no backward pass
  } else {
    if constexpr (Kept::hard && Kept::State::size == 1) {
      if (tile.choices != nullptr) return forward_tile<Layout, Kept, Leaves::choices, Border>(tile);
    }
    if constexpr (Kept::Weight::size <= 2 && (!Border || has_bare_border(Kind))) {
      if (tile.weights == nullptr)
        return forward_tile<Layout, Unkept, Leaves::nothing, Border>(tile);
    }
    forward_tile<Layout, Kept, Leaves::weights, Border>(tile);
  }
}

template <class Layout, kernel::CellKind Kind, class T>
void forward_tile(const ForwardTile<T>& tile) {
  using Cell = kernel::CellOf<typename Layout::Lanes, Kind>;
  constexpr bool has_borders = Cell::general && !Cell::inner_only;
  if constexpr (has_borders && has_inner_sweep(Kind)) {
    if (tile.starts == nullptr) return forward_as_asked<Layout, Kind, false>(tile);
  }
  if constexpr (can_keep_ends(Kind)) {
    if (tile.states != nullptr) return forward_as_asked<Layout, Kind, true>(tile);
  }
  forward_as_asked<Layout, Kind, has_borders>(tile);
}

}  // namespace softwarp::cpu
