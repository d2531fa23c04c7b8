// The alignment times a signal that has a step for each column, with no n x m array.
#pragma once

#include "cpu/matrix.h"

namespace softwarp::cpu {

template <class T>
class WarpSink final : public Sink<T> {
 public:
  WarpSink(const detail::Task<T>& task, const Kernels<T>& kernels)
      : signal_(task.signal), out_(task.warped), kernels_(kernels) {}

  void open(const Grid& grid) override {
    for (int member = 0; member < grid.group.size; ++member) clear(grid, member, Outcome::no_path);
  }

  /// Each row takes its columns last one first, which is one order in every layout. A step of the
  /// signal that has no mass is not read.
  void absorb(const Grid& grid, const Tile& tile, TileScratch<T>& scratch,
              const Alignment<T>& alignment) override {
    each_run(grid, tile, tile.ticks, scratch.windows, [&](int slot, const Run& run) {
      for (int tick = run.to - 1; tick >= run.from; --tick) {
        const T mass = alignment.mass[tick * grid.slots + slot];
        if (mass > 0) add(mass, run.pair, run.row, run.column + tick - run.from);
      }
    });
  }

  [[nodiscard]] bool takes_paths() const override { return true; }
  void open_path(const Grid& grid, int member) override { clear(grid, member, Outcome::no_path); }
  void absorb_cells(const Grid& grid, int member, Index i, kernel::Window columns,
                    T alignment) override {
    for (Index j = columns.end - 1; j >= columns.begin; --j)
      add(alignment, grid.group.members[member].pair.index, i, j);
  }

  void close(const Grid& grid, int member, Findings& findings) override {
    if (findings.result.outcome != Outcome::finite) clear(grid, member, findings.result.outcome);
  }

 private:
  void add(T mass, Index pair, Index i, Index j) const {
    constexpr Index worth_a_call = 8;
    const Index channels = out_.shape[2];
    if (channels >= worth_a_call && signal_.strides[2] == 1 && out_.strides[2] == 1) {
      return kernels_.add_scaled(&signal_(pair, j, 0), mass, channels, &out_(pair, i, 0));
    }
    for (Index c = 0; c < channels; ++c) out_(pair, i, c) += mass * signal_(pair, j, c);
  }

  void clear(const Grid& grid, int member, Outcome outcome) const {
    const Pair& pair = grid.group.members[member].pair;
    blank(out_, pair.index, pair.n, out_.shape[2], outcome);
  }

  const View<const T, 3>& signal_;
  const View<T, 3>& out_;
  const Kernels<T>& kernels_;
};

}  // namespace softwarp::cpu
