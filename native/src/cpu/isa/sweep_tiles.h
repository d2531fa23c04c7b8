// The sweeps, over tiles in memory.
#pragma once

#include <type_traits>

#include "cpu/isa/tile.h"
#include "kernel/arrival.h"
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

/// A general cell's ticks are at a `Border` if paths may start or end in them.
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

  const auto planes = [=](int tick, int row) SOFTWARP_LAMBDA {
    constexpr int given = Cell::Cost::size - (Cell::general ? 1 : 0);
    typename Cell::Cost cost{};
    SOFTWARP_UNROLL
    for (int plane = 0; plane < given; ++plane) {
      cost[plane] = L::load(costs + tile_offset<L>(plane * tile_ticks + tick, row));
    }
    if constexpr (Border) cost[given] = L::load(starts + tile_offset<L>(tick, row));
    return cost;
  };

  const auto sweep = [&](const auto& cost) SOFTWARP_LAMBDA {
    kernel::Front<typename Cell::State> front;
    [[maybe_unused]] std::conditional_t<Left == Leaves::choices, ChoiceWords<L>, NoChoiceWords>
        choices(tile);
    const auto keep = [&](int tick, int row, const kernel::PerMove<Weight>& w) SOFTWARP_LAMBDA {
      if (Border) {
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
  forward_as_asked<Layout, Kind, has_borders>(tile);
}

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

  kernel::Counts<V> counts[2] = {};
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
