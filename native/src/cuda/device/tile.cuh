// A tile, and the memory in which a warp works on it.
#pragma once

#include "cuda/device/warp.cuh"
#include "cuda/job.h"

namespace softwarp::cuda {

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
  SOFTWARP_DEVICE void move_to(const kernel::Band& band, const Strip& strip) {
#pragma unroll 1
    for (int slot = lane(); slot < strip_rows; slot += warp_size) {
      const Index i = strip.top() + row_of_slot(slot);
      const kernel::Window columns = i < band.n ? band.row(i) : kernel::Window{0, 0};
      slots[slot] = {static_cast<int>(columns.begin) + delay_of_slot(slot),
                     static_cast<unsigned>(columns.end - columns.begin)};
    }
  }
};

/// Some planes of numbers for each cell of a tile, [tick][plane][slot]. They take turns: first the
/// costs and directions, then the weights, and then the alignment in plane 0. One more number per
/// tick puts the ticks of a slot in different banks.
template <class T, int Planes>
struct TileBuffer {
  T numbers[tile_ticks<T>][Planes * strip_rows + 1];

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
  const Windows& windows;

  /// A slot's window, counted from the tile's first tick.
  [[nodiscard]] SOFTWARP_DEVICE Ticks ticks_of(int slot) const {
    return {windows.slots[slot].begin - first, windows.slots[slot].count};
  }
};

}  // namespace softwarp::cuda
