// Matrices as a source of costs and directions, and as a sink for the alignment or a derivative.
#pragma once

#include "core/storage.h"
#include "cpu/source_sink.h"

namespace softwarp::cpu {

/// The part of a matrix row that one slot covers in a tile.
struct Run {
  Index pair;
  Index row;
  Index column;  ///< at tick `from`
  int from;      ///< the ticks of the tile that are inside the matrix and the band
  int to;
};

/// Calls `visit(slot, run)` for each slot. The tile's ticks are rounded up to `whole`.
template <class Visit>
void each_run(const Grid& grid, const Tile& tile, int whole, Windows& windows, const Visit& visit) {
  windows.move_to(grid, tile.strip);
  const auto first = static_cast<int>(tile.first);
  for (int lane_row = 0, slot = 0; lane_row < lane_rows; ++lane_row) {
    for (int lane = 0; lane < grid.lanes; ++lane, ++slot) {
      const int from = std::max(windows.begin[slot] - first, 0);
      const int to = std::min(windows.end[slot] - first, whole);
      if (from >= to) {
        visit(slot, Run{});
        continue;
      }
      visit(slot, Run{grid.group.members[grid.member(lane)].pair.index,
                      grid.row(tile.strip, lane, lane_row),
                      tile.first + from - grid.lane_delay(lane), from, to});
    }
  }
}

inline int whole_vectors(const Grid& grid, const Tile& tile) {
  return (tile.ticks + grid.lanes - 1) & -grid.lanes;
}

/// Points each slot at its run in the matrix, if all of them lie there whole and contiguous.
template <class T>
bool point_into(const View<T, 3>& matrix, const Grid& grid, const Tile& tile, Windows& windows,
                T** runs) {
  bool full = grid.group.size == grid.pitch && tile.ticks == whole_vectors(grid, tile);
  for (int member = 0; member < grid.shapes(); ++member) {
    full = full && (tile.strip + 1) * grid.strip_rows <= grid.band(member).n;
  }
  if (!full || matrix.strides[2] != 1 || !windows.move_to(grid, tile.strip).contain(tile))
    return false;
  const Index row_stride = matrix.strides[1];
  for (int lane = 0; lane < grid.lanes; ++lane) {
    T* run = &matrix(grid.group.members[grid.member(lane)].pair.index,
                     grid.row(tile.strip, lane, 0), tile.first - grid.lane_delay(lane));
    for (int row = 0; row < lane_rows; ++row)
      runs[row * grid.lanes + lane] = run + row * row_stride;
  }
  return true;
}

template <class T>
class MatrixCosts final : public Source<T> {
 public:
  MatrixCosts(const detail::Task<T>& task, const Kernels<T>& kernels)
      : task_(task), kernels_(kernels) {}

  void open(const Grid& grid, bool* valid) override { std::fill_n(valid, grid.group.size, true); }

  void fill(const Grid& grid, const Tile& tile, TileScratch<T>& scratch, T* costs) const override {
    gather(task_.cost, kernel::Format<T>::infinity, grid, tile, scratch, costs, scratch.lowest);
    for (int k = 0; k < task_.direction_count; ++k) {
      std::array<T, max_lanes> ignored{};
      costs += tile_ticks * grid.slots;
      if (!task_.directions[k].given()) std::fill_n(costs, tile.ticks * grid.slots, T{0});
      else gather(task_.directions[k], 0, grid, tile, scratch, costs, ignored.data());
    }
  }

  [[nodiscard]] kernel::PerMove<T> penalty_direction(const Grid& grid, int member,
                                                     int k) const override {
    const View<const T, 2>& all = task_.penalty_directions[k];
    if (!all.given()) return {0, 0, 0};
    const Index pair = grid.group.members[member].pair.index;
    return {all(pair, 0), all(pair, 1), all(pair, 2)};
  }

 private:
  /// A tile reads more rows at once than the processor's own prefetcher follows. So each tile
  /// fetches its share of the next strip, in the order in which that lies in memory.
  /// (Inlined, or GCC takes it for a function with no effect.)
  static SOFTWARP_INLINE void prefetch_next_strip(const View<const T, 3>& matrix, const Grid& grid,
                                                  const Tile& tile) {
    const Index row = (tile.strip + 1) * grid.strip_rows;
    if (grid.across || grid.banded || row >= grid.n) return;
    if (matrix.strides[2] != 1 || matrix.strides[1] != grid.m) return;
    const T* next = &matrix(grid.group.members[0].pair.index, row, 0);
    const Index end =
        std::min((tile.first + tile.ticks) * grid.strip_rows, (grid.n - row) * grid.m);
    for (Index entry = tile.first * grid.strip_rows; entry < end;
         entry += detail::cache_line / sizeof(T)) {
      __builtin_prefetch(next + entry, 0, 2);
    }
  }

  /// Reads a run where it lies if it can, and otherwise from a copy with `outside` around it.
  void gather(const View<const T, 3>& matrix, T outside, const Grid& grid, const Tile& tile,
              TileScratch<T>& scratch, T* to, T* lowest) const {
    std::array<const T*, lane_rows * max_lanes> runs;
    prefetch_next_strip(matrix, grid, tile);
    if (point_into(matrix, grid, tile, scratch.windows, runs.data())) {
      return kernels_.gather(runs.data(), tile.ticks, to, lowest);
    }
    const int whole = whole_vectors(grid, tile);
    const Index stride = matrix.strides[2];
    each_run(grid, tile, whole, scratch.windows, [&](int slot, const Run& run) {
      const T* entries = &matrix(run.pair, run.row, run.column);
      runs[slot] = entries;
      if (stride == 1 && run.to - run.from == whole) return;
      T* copy = scratch.spare + slot * tile_ticks;
      runs[slot] = copy;
      std::fill_n(copy, tile_ticks, outside);
      for (int tick = run.from; tick < run.to; ++tick)
        copy[tick] = entries[(tick - run.from) * stride];
    });
    kernels_.gather(runs.data(), tile.ticks, to, lowest);
  }

  const detail::Task<T>& task_;
  const Kernels<T>& kernels_;
};

template <class T>
class MatrixSink final : public Sink<T> {
 public:
  /// What it absorbs is multiplied by `factor` once for each direction.
  MatrixSink(const detail::Task<T>& task, T factor, const Kernels<T>& kernels)
      : out_(task.matrix), factor_(factor), power_(task.direction_count), kernels_(kernels) {}

  void open(const Grid& grid) override {
    for (int member = 0; member < grid.group.size; ++member) clear(grid, member, Outcome::no_path);
  }

  void absorb(const Grid& grid, const Tile& tile, TileScratch<T>& scratch,
              const Alignment<T>& jets) override {
    const T* alignment = jets.change == nullptr ? jets.mass : jets.change;
    std::array<T*, lane_rows * max_lanes> runs;
    if (point_into(out_, grid, tile, scratch.windows, runs.data())) {
      return kernels_.scatter(alignment, tile.ticks, factor_, power_, runs.data());
    }
    const int whole = whole_vectors(grid, tile);
    const Index stride = out_.strides[2];
    each_run(grid, tile, tile.ticks, scratch.windows, [&](int slot, const Run& run) {
      const bool in_place = stride == 1 && run.to - run.from == whole;
      runs[slot] =
          in_place ? &out_(run.pair, run.row, run.column) : scratch.spare + slot * tile_ticks;
    });
    kernels_.scatter(alignment, tile.ticks, factor_, power_, runs.data());

    each_run(grid, tile, tile.ticks, scratch.windows, [&](int slot, const Run& run) {
      T* entries = &out_(run.pair, run.row, run.column);
      if (entries == runs[slot]) return;
      for (int tick = run.from; tick < run.to; ++tick) {
        entries[(tick - run.from) * stride] = runs[slot][tick];
      }
    });
  }

  [[nodiscard]] bool takes_paths() const override { return true; }
  void open_path(const Grid& grid, int member) override { clear(grid, member, Outcome::no_path); }
  void absorb_cells(const Grid& grid, int member, Index i, kernel::Window columns,
                    T alignment) override {
    T* row = &out_(grid.group.members[member].pair.index, i, 0);
    for (Index j = columns.begin; j < columns.end; ++j) row[j * out_.strides[2]] = alignment;
  }

  void close(const Grid& grid, int member, Findings& findings) override {
    if (findings.result.outcome != Outcome::finite) clear(grid, member, findings.result.outcome);
  }

 private:
  void clear(const Grid& grid, int member, Outcome outcome) const {
    const Pair& pair = grid.group.members[member].pair;
    blank(out_, pair.index, pair.n, pair.m, outcome);
  }

  const View<T, 3>& out_;
  T factor_;
  int power_;
  const Kernels<T>& kernels_;
};

}  // namespace softwarp::cpu
