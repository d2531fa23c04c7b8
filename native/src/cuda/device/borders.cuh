// Where paths start and end, for the general cells.
#pragma once

#include "cuda/device/results.cuh"
#include "cuda/device/tile.cuh"
#include "kernel/ends.h"

namespace softwarp::cuda {

/// This lane's start and end cells in a tile.
template <class T>
class Borders {
 public:
  SOFTWARP_DEVICE Borders(const Tile<T>& tile, const kernel::Band& band)
      : tile_(tile), band_(band) {
#pragma unroll 1
    for (int row = 0; row < lane_rows; ++row) {
      starts_ |= bits_of(band.starts(row_of(row))) << (row * tile_ticks<T>);
      ends_ |= bits_of(band.ends(row_of(row))) << (row * tile_ticks<T>);
    }
  }

  [[nodiscard]] SOFTWARP_DEVICE bool is_start(int tick, int row) const {
    return (starts_ >> (row * tile_ticks<T> + tick) & 1) != 0;
  }

  [[nodiscard]] SOFTWARP_DEVICE bool is_end(int tick, int row) const {
    return (ends_ >> (row * tile_ticks<T> + tick) & 1) != 0;
  }

  /// An end cell's `size` numbers, in an array of the workspace.
  [[nodiscard]] SOFTWARP_DEVICE T* of_end(T* array, int size, int tick, int row) const {
    return tile_.job.at(tile_.member, array) +
           band_.end_number(row_of(row), first_column() + tick) * size;
  }

  [[nodiscard]] SOFTWARP_DEVICE bool feed_mass(int terms) const {
#pragma unroll 1
    for (int cell = 0; cell < lane_cells<T> && ends_ >> cell != 0; ++cell) {
      const int tick = cell % tile_ticks<T>;
      const int row = cell / tile_ticks<T>;
      if (is_end(tick, row) && *of_end(tile_.job.arrays.end_masses, terms, tick, row) > 0)
        return true;
    }
    return false;
  }

 private:
  static_assert(lane_cells<T> <= 64, "a bit for each");

  [[nodiscard]] SOFTWARP_DEVICE Index row_of(int row) const {
    return tile_.top + row_of_slot(row * warp_size + lane());
  }

  [[nodiscard]] SOFTWARP_DEVICE Index first_column() const {
    return tile_.first - delay_of_slot(lane());
  }

  /// A bit for each tick at which this lane is in one of some columns.
  [[nodiscard]] SOFTWARP_DEVICE std::uint64_t bits_of(kernel::Window columns) const {
    const auto before = [&](Index column) {
      return std::uint64_t{1} << lesser<Index>(greater<Index>(column - first_column(), 0),
                                               tile_.ticks);
    };
    return before(columns.end) - before(columns.begin);
  }

  const Tile<T>& tile_;
  const kernel::Band& band_;
  std::uint64_t starts_ = 0;
  std::uint64_t ends_ = 0;
};

/// The other cells have no use for them.
struct NoBorders {
  template <class T>
  SOFTWARP_DEVICE NoBorders(const Tile<T>& /*tile*/, const kernel::Band& /*band*/) {}
};

/// The team of kernel/ends.h.
struct WholeWarp {
  static constexpr int size = warp_size;
  static SOFTWARP_DEVICE int rank() { return lane(); }
  static SOFTWARP_DEVICE double least(double own) { return Warp<double>::least(own); }
  static SOFTWARP_DEVICE double sum(double own) {
    for (int distance = 1; distance < warp_size; distance *= 2) {
      own += __shfl_sync(all_lanes, own, lane() ^ distance);
    }
    return own;
  }
};

/// Before a forward sweep, which may not come to the end cells that are outside a band.
struct BlankEnds {
  static constexpr const char* name = "blank ends";

  template <class T>
  static Index count(const Job<T>& job) {
    const detail::Batch& batch = job.task.batch;
    return batch.radius >= 0 || batch.ranges.given() ? job.pairs * job.arrays.most_ends : 0;
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index item) {
    const Index member = item / job.arrays.most_ends;
    const PairInfo<T>& info = job.info(member);
    if (!awaits_sweep(info)) return;
    const int parts = info.recurrence.cell.parts;
    T* state = job.at(member, job.arrays.end_states) + item % job.arrays.most_ends * parts;
    for (int part = 0; part < parts; ++part) state[part] = info.recurrence.boundary(false, part);
  }
};

/// After it, one warp for each pair chooses among its end cells, and leaves ReadValue the result.
template <class T, int K>
__global__ void __launch_bounds__(warp_size, 1) ends_kernel(const __grid_constant__ Job<T> job) {
  const Index member = blockIdx.x;
  PairInfo<T>& info = job.info(member);
  if (!awaits_sweep(info)) return;

  const T* states = job.at(member, job.arrays.end_states);
  const kernel::Ends<kernel::ScalarArithmetic<double>, T, 1 << K, WholeWarp> ends(
      info.recurrence, states, 1, info.band.end_count());
  const kernel::Result result = kernel::result_of(ends.chosen(), info.recurrence, states, 1,
                                                  info.band, lowest_cost(job, member));
  double entropy = 0;
  if (result.outcome == Outcome::finite && job.arrays.end_masses != nullptr) {
    ends.share_out(job.at(member, job.arrays.end_masses), negligible_mass(job, info));
    if (K == 0 && job.task.wants_tally()) entropy = ends.entropy()[0];
  }
  if (lane() == 0) info.ending = {result, entropy};
}

}  // namespace softwarp::cuda
