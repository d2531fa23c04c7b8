// The hard DTW path of one pair, read off its alignment, which is 1 on the path and 0 elsewhere.
#pragma once

#include "cpu/ends.h"
#include "storage.h"

namespace softwarp::cpu {

template <class T>
class PathSink final : public Sink<T> {
 public:
  /// Counts the rows of `path` that it writes in `steps`.
  PathSink(const View<Index, 2>& path, Index& steps, detail::Buffer& buffer)
      : path_(path), steps_(steps), buffer_(buffer) {}

  [[nodiscard]] bool exact() const override { return true; }

  void open(const Grid& grid) override {
    visited_ = buffer_.array<kernel::Window>(grid.n);
    std::fill_n(visited_, grid.n, kernel::Window{grid.m, 0});
  }

  void absorb(const Grid& grid, const Tile& tile, Desk<T>& /*desk*/, T* alignment) override {
    for (int cell = 0; cell < tile.ticks * grid.slots; ++cell) {
      if (alignment[cell] == 0) continue;
      const int lane = cell % grid.lanes;
      const Index j = tile.first + cell / grid.slots - grid.lane_delay(lane);
      kernel::Window& columns = visited_[grid.row(tile.strip, lane, cell / grid.lanes % lane_rows)];
      columns = {std::min(columns.begin, j), std::max(columns.end, j + 1)};
    }
  }

  void close(const Grid& grid, int /*member*/, Outcome outcome) override {
    for (Index i = 0; outcome == Outcome::finite && i < grid.n; ++i) {
      for (Index j = visited_[i].begin; j < visited_[i].end; ++j, ++steps_) {
        path_(steps_, 0) = i;
        path_(steps_, 1) = j;
      }
    }
  }

 private:
  const View<Index, 2>& path_;
  Index& steps_;
  detail::Buffer& buffer_;
  kernel::Window* visited_ = nullptr;
};

}  // namespace softwarp::cpu
