// What the forward and the backward kernel share: a warp's seat at one strip of one pair.
#pragma once

#include <type_traits>

#include "cuda/device/matrix.cuh"
#include "cuda/device/series.cuh"
#include "kernel/sweep.h"

namespace softwarp::cuda {

/// Calls `visit(number, place)` on each number of a front or a wake, with this lane's place for it
/// in memory, which is laid out [pack][number][lane].
template <class T, int Size, class Visit>
SOFTWARP_DEVICE void each_number(kernel::Pack<T, Size>& pack, int index, const Visit& visit) {
#pragma unroll
  for (int k = 0; k < Size; ++k) visit(pack[k], (index * Size + k) * warp_size + lane());
}

template <class State, class Visit>
SOFTWARP_DEVICE void each_number(State& state, const Visit& visit) {
#pragma unroll
  for (int row = 0; row < lane_rows; ++row) each_number(state.rows[row], row, visit);
  each_number(state.above, lane_rows, visit);
}

/// `K` is the number of directions. With `Weights`, a sweep leaves its weights on the bench.
template <class T, int K, bool Weights>
class Sweeper {
 public:
  static constexpr int terms = Sizes<T>(K).terms;
  static constexpr int parts = Sizes<T>(K).parts;
  using Layout = kernel::Skewed<Warp<T>>;
  using Front = kernel::Front<kernel::Pack<T, parts>>;
  using Planes = Bench<T, Weights ? 3 * terms : 1 + K>;

  /// The block's shared memory. The edges of a tile are [tick][part] or [tick][term].
  struct Desk {
    std::conditional_t<K == 0, Planes, T> bench;
    T above[tile_ticks<T> * parts];
    T below[tile_ticks<T> * parts];
    T mass_below[tile_ticks<T> * terms];
    T mass_above[tile_ticks<T> * terms];
    Windows windows;
  };

  const Job<T>& job;
  const Index seat;
  const Ledger<T>& ledger;
  const Strip strip;
  Desk& desk;

  SOFTWARP_DEVICE Sweeper(const Job<T>& whole, Index place, const Ledger<T>& known, Index number)
      : job(whole),
        seat(place),
        ledger(known),
        strip(Strip::of<T>(known.band, number)),
        desk(shared<Desk>()) {}

  /// Sets the windows, and shows each lane what the others wrote for an earlier strip.
  SOFTWARP_DEVICE void sit() const {
    desk.windows.move_to(ledger.band, strip);
    __syncwarp();
  }

  [[nodiscard]] SOFTWARP_DEVICE bool last_strip() const {
    return strip.top() + strip_rows >= ledger.band.n;
  }

  /// The numbers in a state that are in use.
  [[nodiscard]] SOFTWARP_DEVICE int live_parts() const {
    if (ledger.single_path) return kernel::SinglePathCell<Warp<T>>::State::size;
    return ledger.hard ? 1 : parts;
  }

  [[nodiscard]] SOFTWARP_DEVICE Tile<T> tile(int first) const {
    return {job, seat, strip.top(), first, lesser(tile_ticks<T>, strip.last - first), desk.windows};
  }

  [[nodiscard]] SOFTWARP_DEVICE Planes& bench() const {
    if constexpr (K == 0) return desk.bench;
    else return *reinterpret_cast<Planes*>(of_strip(job.arrays.benches, Sizes<T>(K).bench));
  }

  template <class Item>
  SOFTWARP_DEVICE Item* of_strip(Item* array, int size) const {
    return job.at(seat, array) + strip.number * size;
  }

  /// The strip's first checkpoint. Its others follow.
  [[nodiscard]] SOFTWARP_DEVICE T* checkpoints() const {
    const Index before = strip.number % job.arrays.panel_strips * job.arrays.strip_tiles;
    return job.at(seat, job.arrays.checkpoints) + before * Sizes<T>(K).checkpoint;
  }

  [[nodiscard]] SOFTWARP_DEVICE Index checkpoint_offset(const Tile<T>& tile) const {
    return Index{(tile.first - strip.first) / tile_ticks<T>} * Sizes<T>(K).checkpoint;
  }

  /// Puts a tile's costs on the bench, and returns what matrix_costs does.
  [[nodiscard]] SOFTWARP_DEVICE T fill(const Tile<T>& tile) const {
    if constexpr (K == 0) {
      if (job.task.on_series()) {
        series_costs(tile, bench());
        return 0;
      }
    }
    return matrix_costs<K>(tile, bench());
  }

  /// Takes the front over those costs, from the desk's edge above to its edge below.
  SOFTWARP_DEVICE void advance(Front& front, int ticks) const {
    using L = Warp<T>;
    if (ledger.single_path) sweep_narrow(kernel::SinglePathCell<L>{ledger.rule}, front, ticks);
    else if (ledger.hard) sweep_narrow(kernel::HardCell<L>{ledger.rule}, front, ticks);
    else if constexpr (K > 0) sweep(kernel::JetCell<L, K>{ledger.rule}, front, ticks);
    else if (ledger.rule.penalty == 0) sweep(kernel::SoftCell<L, false>{ledger.rule}, front, ticks);
    else sweep(kernel::SoftCell<L, true>{ledger.rule}, front, ticks);
  }

 private:
  /// For a cell whose state is the first few parts of the front's.
  template <class Cell>
  SOFTWARP_DEVICE void sweep_narrow(const Cell& cell, Front& front, int ticks) const {
    kernel::Front<typename Cell::State> narrow;
    copy_parts<Cell::State::size>(front, narrow);
    sweep(cell, narrow, ticks);
    copy_parts<Cell::State::size>(narrow, front);
  }

  template <int Count, class From, class To>
  static SOFTWARP_DEVICE void copy_parts(const From& from, To& to) {
#pragma unroll
    for (int part = 0; part < Count; ++part) {
#pragma unroll
      for (int row = 0; row < lane_rows; ++row) to.rows[row][part] = from.rows[row][part];
      to.above[part] = from.above[part];
    }
  }

  template <class Cell>
  SOFTWARP_DEVICE void sweep(const Cell& cell, kernel::Front<typename Cell::State>& front,
                             int ticks) const {
    using Weight = typename Cell::Weight;
    Planes& planes = bench();
    const auto cost = [&](int tick, int row) {
      typename Cell::Cost numbers;
#pragma unroll
      for (int k = 0; k < Cell::Cost::size; ++k) numbers[k] = planes.own(tick, row, k);
      return numbers;
    };
    const auto keep = [&](int tick, int row, const kernel::Moves<Weight>& w) {
#pragma unroll
      for (int term = 0; term < Weight::size; ++term) {
        if (!Weights) continue;
        planes.own(tick, row, term) = w.diagonal[term];
        planes.own(tick, row, terms + term) = w.up[term];
        planes.own(tick, row, 2 * terms + term) = w.left[term];
      }
    };
    static_assert(tile_ticks<T> % kernel::normalising_period == 0, "so the phase is 0");
    kernel::sweep_forward<Layout, Cell, T>(cell, front, ticks, 0, desk.above, desk.below, cost,
                                           keep);
  }
};

}  // namespace softwarp::cuda
