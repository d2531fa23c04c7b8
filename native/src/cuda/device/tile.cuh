// A tile, and the memory in which a warp works on it.
#pragma once

#include "cuda/device/warp.cuh"
#include "cuda/job.h"

namespace softwarp::cuda {

/// How many of a tile's cells each lane has.
template <class T>
inline constexpr int lane_cells = lane_rows * tile_ticks<T>;

struct Ticks {
  int begin;
  unsigned count;

  [[nodiscard]] SOFTWARP_DEVICE bool contain(int tick) const {
    return static_cast<unsigned>(tick - begin) < count;
  }
};

/// The ticks at which each slot of a strip is inside the matrix and the band.
struct Windows {
  Ticks slots[strip_rows];

  /// Each lane sets its own slots.
  SOFTWARP_DEVICE void move_to(const kernel::Band& band, Index top) {
#pragma unroll 1
    for (int slot = lane(); slot < strip_rows; slot += warp_size) {
      const Index i = top + row_of_slot(slot);
      const kernel::Window columns = i < band.n ? band.row(i) : kernel::Window{0, 0};
      slots[slot] = {static_cast<int>(columns.begin) + delay_of_slot(slot),
                     static_cast<unsigned>(columns.end - columns.begin)};
    }
  }

  /// A slot's window, counted from the tick `first`.
  [[nodiscard]] SOFTWARP_DEVICE Ticks from(int first, int slot) const {
    return {slots[slot].begin - first, slots[slot].count};
  }
};

template <class T, int Planes>
struct TileBuffer {
  TileNumbers<T, Planes> numbers;

  SOFTWARP_DEVICE T& cell(int tick, int slot, int plane = 0) {
    return numbers[tick][plane * strip_rows + slot];
  }
  SOFTWARP_DEVICE T& own(int tick, int row, int plane = 0) {
    return cell(tick, row * warp_size + lane(), plane);
  }
};

template <class T>
struct Tile {
  const Job<T>& job;
  Index member;
  Index top;  ///< the strip's first row
  int first;  ///< the tick, which is the top lane's column
  int ticks;
  Index number;  ///< among the pair's

  static SOFTWARP_DEVICE Tile of(const Job<T>& job, Index member, const Strip& strip, int first) {
    const Index number =
        strip.number * job.arrays.strip_tiles + (first - strip.first) / tile_ticks<T>;
    return {job, member, strip.top(), first, lesser(tile_ticks<T>, strip.last - first), number};
  }

  /// Only for a workspace that stores tiles.
  [[nodiscard]] SOFTWARP_DEVICE TileBuffer<T, 1>& stored() const {
    return *reinterpret_cast<TileBuffer<T, 1>*>(job.at(member, job.arrays.tiles) + number);
  }
  [[nodiscard]] SOFTWARP_DEVICE bool& has_mass() const {
    return job.at(member, job.arrays.has_mass)[number];
  }
};

/// Copies this lane's cells of plane 0.
template <class T, int FromPlanes, int ToPlanes>
SOFTWARP_DEVICE void copy_cells(TileBuffer<T, FromPlanes>& from, TileBuffer<T, ToPlanes>& to) {
  load_then_store<lane_cells<T>>(
      lane_cells<T>, [&](int k) { return from.own(k / lane_rows, k % lane_rows); },
      [&](int k, T number) { to.own(k / lane_rows, k % lane_rows) = number; });
}

}  // namespace softwarp::cuda
