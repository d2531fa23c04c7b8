// Which cell each lane holds at each tick. kernel/layouts.h has the picture.
#pragma once

#include <algorithm>
#include <array>

#include "core/batch.h"
#include "cpu/kernels.h"

namespace softwarp::cpu {

using detail::Pair;

/// Pairs of one size that are swept together: one alone is skewed, and several go across.
struct Group {
  std::array<Pair, max_lanes> members;
  int size;
  kernel::Band band;

  [[nodiscard]] Group only(int member) const {
    Group alone;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled as far as it is read
    alone.members[0] = members[member];
    alone.size = 1;
    alone.band = band;
    return alone;
  }
};

struct Tile {
  Index strip;
  Index first;  ///< the tick, which is the top lane's column
  int ticks;
};

struct Grid {
  const Group& group;
  Index n;
  Index m;
  bool across;
  int lanes;
  int slots;
  int skew;
  int pitch;
  int strip_rows;
  Index strips;

  Grid(const Group& pairs, int lane_count)
      : group(pairs),
        n(pairs.band.n),
        m(pairs.band.m),
        across(pairs.size > 1),
        lanes(lane_count),
        slots(lane_rows * lanes),
        skew(across ? 0 : lanes - 1),
        pitch(across ? lanes : 1),
        strip_rows(across ? lane_rows : slots),
        strips(strip_of(n - 1) + 1) {}

  [[nodiscard]] Index strip_of(Index i) const { return i >> __builtin_ctz(strip_rows); }

  /// The ticks by which a lane, or the lane of row i, runs behind the top one.
  [[nodiscard]] int lane_delay(int lane) const { return across ? 0 : skew - lane; }
  [[nodiscard]] int row_delay(Index i) const { return static_cast<int>(i / lane_rows) & skew; }

  [[nodiscard]] int member(int lane) const { return across ? lane : 0; }
  [[nodiscard]] int lane(int member, Index i) const { return member + skew - row_delay(i); }

  [[nodiscard]] Index row(Index strip, int lane, int lane_row) const {
    return strip * strip_rows + lane_delay(lane) * lane_rows + lane_row;
  }
};

/// The ticks at which each slot of a strip is inside the matrix and the band.
class Windows {
 public:
  std::array<std::int32_t, lane_rows * max_lanes> begin;
  std::array<std::int32_t, lane_rows * max_lanes> end;

  /// Costs nothing if this is the strip that it was last moved to.
  const Windows& move_to(const Grid& grid, Index strip) {
    if (strip == strip_) return *this;
    strip_ = strip;
    common_ = {0, INT64_MAX};
    for (int lane_row = 0; lane_row < lane_rows; ++lane_row) {
      kernel::Window columns{0, 0};
      for (int lane = 0; lane < grid.lanes; ++lane) {
        const Index i = grid.row(strip, lane, lane_row);
        kernel::Window ticks{0, 0};
        if (i < grid.n && grid.member(lane) < grid.group.size) {
          if (lane == 0 || !grid.across) columns = grid.group.band.row(i);
          ticks = {columns.begin + grid.lane_delay(lane), columns.end + grid.lane_delay(lane)};
          common_ = {std::max(common_.begin, ticks.begin), std::min(common_.end, ticks.end)};
        }
        begin[lane_row * grid.lanes + lane] = static_cast<std::int32_t>(ticks.begin);
        end[lane_row * grid.lanes + lane] = static_cast<std::int32_t>(ticks.end);
      }
    }
    return *this;
  }

  /// Whether every real row is inside throughout the tile.
  [[nodiscard]] bool contain(const Tile& tile) const {
    return common_.begin <= tile.first && tile.first + tile.ticks <= common_.end;
  }

 private:
  Index strip_ = -1;
  kernel::Window common_;
};

}  // namespace softwarp::cpu
