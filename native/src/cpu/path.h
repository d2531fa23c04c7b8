// The hard DTW paths, read off the alignment, which is positive on a path and 0 elsewhere.
#pragma once

#include "core/storage.h"
#include "cpu/source_sink.h"

namespace softwarp::cpu {

template <class T>
class PathSink final : public Sink<T> {
 public:
  PathSink(const detail::Task<T>& task, const Group& group, detail::Buffer& buffer) : task_(task) {
    if (task.path.given()) visited_ = buffer.array<kernel::Window>(group.size * task.batch.n);
  }

  void open(const Grid& grid) override {
    for (int member = 0; member < grid.group.size; ++member) open_path(grid, member);
  }

  void absorb(const Grid& grid, const Tile& tile, TileScratch<T>& /*scratch*/,
              const Alignment<T>& alignment) override {
    for (int cell = 0; cell < tile.ticks * grid.slots; ++cell) {
      if (alignment.mass[cell] == 0) continue;
      const int lane = cell % grid.lanes;
      const Index i = grid.row(tile.strip, lane, cell / grid.lanes % lane_rows);
      const Index j = tile.first + cell / grid.slots - grid.lane_delay(lane);
      absorb_cells(grid, grid.member(lane), i, {j, j + 1}, 1);
    }
  }

  [[nodiscard]] bool takes_paths() const override { return true; }
  void open_path(const Grid& grid, int member) override {
    std::fill_n(rows_of(member), grid.n, kernel::Window{grid.m, 0});
  }
  void absorb_cells(const Grid& /*grid*/, int member, Index i, kernel::Window columns,
                    T /*alignment*/) override {
    kernel::Window& all = rows_of(member)[i];
    all = {std::min(all.begin, columns.begin), std::max(all.end, columns.end)};
  }

  void close(const Grid& grid, int member, Findings& findings) override {
    const Pair& pair = grid.group.members[member].pair;
    if (findings.result.outcome != Outcome::finite) return task_.write_path(pair.index, nullptr, 0);
    task_.write_path(pair.index, rows_of(member), pair.n);
  }

 private:
  [[nodiscard]] kernel::Window* rows_of(int member) const {
    return visited_ + member * task_.batch.n;
  }

  const detail::Task<T>& task_;
  kernel::Window* visited_ = nullptr;  ///< [member][row]
};

}  // namespace softwarp::cpu
