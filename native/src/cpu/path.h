// The hard DTW paths, read off the alignment, which is positive on a path and 0 elsewhere.
#pragma once

#include "core/storage.h"
#include "cpu/source_sink.h"

namespace softwarp::cpu {

template <class T>
class PathSink final : public Sink<T> {
 public:
  PathSink(const detail::Task<T>& task, const Kernels<T>& kernels, detail::Buffer& buffer)
      : task_(task), kernels_(kernels), buffer_(buffer) {}

  void open(const Grid& grid) override {
    visited_ = buffer_.array<kernel::Window>(grid.group.size * grid.n);
    std::fill_n(visited_, grid.group.size * grid.n, kernel::Window{grid.m, 0});
  }

  void absorb(const Grid& grid, const Tile& tile, TileScratch<T>& /*scratch*/,
              const Alignment<T>& alignment) override {
    std::array<T, lane_rows * max_lanes> begin;
    std::array<T, lane_rows * max_lanes> end;
    kernels_.visited(alignment.mass, tile.ticks, begin.data(), end.data());
    for (int slot = 0; slot < grid.slots; ++slot) {
      if (end[slot] == 0) continue;
      const int lane = slot % grid.lanes;
      const Index first = tile.first - grid.lane_delay(lane);
      kernel::Window& columns =
          visited_[grid.member(lane) * grid.n + grid.row(tile.strip, lane, slot / grid.lanes)];
      columns = {std::min(columns.begin, first + static_cast<Index>(begin[slot])),
                 std::max(columns.end, first + static_cast<Index>(end[slot]))};
    }
  }

  void close(const Grid& grid, int member, Findings& findings) override {
    const Pair& pair = grid.group.members[member].pair;
    if (findings.result.outcome != Outcome::finite) return task_.write_path(pair.index, nullptr, 0);
    task_.write_path(pair.index, visited_ + member * grid.n, pair.n);
  }

 private:
  const detail::Task<T>& task_;
  const Kernels<T>& kernels_;
  detail::Buffer& buffer_;
  kernel::Window* visited_ = nullptr;  ///< [member][row]
};

}  // namespace softwarp::cpu
