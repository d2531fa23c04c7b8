// Between a tile and the rows of a matrix. Neighbouring lanes take neighbouring ticks of one slot,
// which lie side by side in a row. They therefore touch each other's cells of the buffer.
#pragma once

#include "cuda/device/tile.cuh"

namespace softwarp::cuda {

/// Calls `visit(tick, slot, entry)` for this lane's share of a whole tile. `entry` points into one
/// matrix of a batch, and is null outside the band.
template <class T, class Entry, class Visit>
SOFTWARP_DEVICE void each_entry(const Tile<T>& tile, const View<Entry, 3>& matrices,
                                const Visit& visit) {
  constexpr int hop = warp_size / tile_ticks<T>;  // from one of this lane's slots to the next
  const int tick = lane() % tile_ticks<T>;
  const Index down = matrices.strides[1];
  const Index across = matrices.strides[2];
  const Index corner = (tile.job.first_pair + tile.member) * matrices.strides[0] + tile.top * down +
                       (tile.first + tick) * across;
#pragma unroll 1
  for (int first = lane() / tile_ticks<T>; first < strip_rows; first += warp_size) {
    // A running offset, or the compiler keeps one for each slot in registers all through a sweep.
    Index offset = corner + row_of_slot(first) * down - delay_of_slot(first) * across;
#pragma unroll 8
    for (int k = 0; k < warp_size; k += hop, offset += hop * (across - lane_rows * down)) {
      const bool inside = tile.ticks_of(first + k).contain(tick);
      visit(tick, first + k, inside ? matrices.data + offset : nullptr);
    }
  }
}

/// Writes the costs, +inf outside the band, and the directions. Returns the least cost that this
/// lane saw if that is negative, counting NaN as -inf.
template <int Directions, class T, int Planes>
SOFTWARP_DEVICE T matrix_costs(const Tile<T>& tile, TileBuffer<T, Planes>& buffer) {
  constexpr T infinity = kernel::Format<T>::infinity;
  T lowest = 0;
  each_entry(tile, tile.job.task.cost, [&](int tick, int slot, const T* entry) {
    const T cost = entry == nullptr ? T{infinity} : *entry;
    buffer.cell(tick, slot) = cost;
    lowest = Warp<T>::min(Warp<T>::max(cost, -infinity), lowest);
  });
#pragma unroll 1
  for (int plane = 1; plane < 1 + Directions; ++plane) {
    each_entry(tile, tile.job.task.directions[plane - 1], [&](int tick, int slot, const T* entry) {
      buffer.cell(tick, slot, plane) = entry == nullptr ? 0 : *entry;
    });
  }
  return lowest;
}

/// Writes the alignment, or the last term of its jet times (-1 / gamma)^Directions.
template <int Directions, class T, int Planes>
SOFTWARP_DEVICE void matrix_alignment(const Tile<T>& tile, const kernel::Parameters<T>& parameters,
                                      TileBuffer<T, Planes>& buffer) {
  const T factor = parameters.direction_factor();
  each_entry(tile, tile.job.task.matrix, [&](int tick, int slot, T* entry) {
    if (entry == nullptr) return;
    // One factor at a time: their product may overflow, and must not meet a 0 if it does.
    T value = buffer.cell(tick, slot);
    for (int k = 1; k < 1 + Directions; ++k) value = Warp<T>::fma(value, factor, 0);
    *entry = value;
  });
}

/// Widens each row's window of visited columns by a tile of a hard alignment.
template <class T, int Planes>
SOFTWARP_DEVICE void note_path(const Tile<T>& tile, TileBuffer<T, Planes>& buffer) {
  kernel::Window* visited = tile.job.at(tile.member, tile.job.arrays.visited) + tile.top;
#pragma unroll 1
  for (int cell = lane(); cell < tile.ticks * strip_rows; cell += warp_size) {
    const int tick = cell / strip_rows;
    const int slot = cell % strip_rows;
    if (buffer.cell(tick, slot) == 0) continue;
    const Index j = tile.first + tick - delay_of_slot(slot);
    kernel::Window& columns = visited[row_of_slot(slot)];
    columns = {lesser(columns.begin, j), greater(columns.end, j + 1)};
  }
}

}  // namespace softwarp::cuda
