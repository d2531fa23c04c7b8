// The hard DTW path of one pair, read off its alignment, which is 1 on the path and 0 elsewhere.
#pragma once

#include "core/storage.h"
#include "cpu/source_sink.h"

namespace softwarp::cpu {

template <class T>
class PathSink final : public Sink<T> {
 public:
  PathSink(const detail::Task<T>& task, detail::Buffer& buffer) : task_(task), buffer_(buffer) {}

  void open(const Grid& grid) override {
    visited_ = buffer_.array<kernel::Window>(grid.n);
    std::fill_n(visited_, grid.n, kernel::Window{grid.m, 0});
  }

  void absorb(const Grid& grid, const Tile& tile, TileScratch<T>& /*scratch*/,
              const Alignment<T>& alignment) override {
    for (int cell = 0; cell < tile.ticks * grid.slots; ++cell) {
      if (alignment.mass[cell] == 0) continue;
      const int lane = cell % grid.lanes;
      const Index j = tile.first + cell / grid.slots - grid.lane_delay(lane);
      kernel::Window& columns = visited_[grid.row(tile.strip, lane, cell / grid.lanes % lane_rows)];
      columns = {std::min(columns.begin, j), std::max(columns.end, j + 1)};
    }
  }

  void close(const Grid& grid, int /*member*/, Findings& findings) override {
    task_.write_path(visited_, findings.result.outcome == Outcome::finite ? grid.n : 0);
  }

 private:
  const detail::Task<T>& task_;
  detail::Buffer& buffer_;
  kernel::Window* visited_ = nullptr;
};

}  // namespace softwarp::cpu
