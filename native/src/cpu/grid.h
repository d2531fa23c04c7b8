// Which cell each lane holds at each tick. kernel/layouts.h has the picture.
#pragma once

#include <algorithm>
#include <array>

#include "core/batch.h"
#include "cpu/kernels.h"

namespace softwarp::cpu {

using detail::Pair;

/// A pair as it is swept. If it is `swapped`, y gives its rows and x its columns, and the band's n
/// and m are those of the rows and the columns.
struct Member {
  Pair pair;
  kernel::Band band;
  bool swapped;
};

/// Pairs that are swept together: one alone is skewed, and several go across.
struct Group {
  int size;
  int lanes;
  union {  // which leaves those past `size` uninitialised
    std::array<Member, max_lanes> members;
  };

  Group(int member_count, int lane_count) : size(member_count), lanes(lane_count) {}

  [[nodiscard]] static Group alone(const Member& member, int lanes) {
    Group group(1, lanes);
    group.members[0] = member;
    return group;
  }
};

struct Tile {
  Index strip;
  Index first;  ///< the tick, which is the top lane's column
  int ticks;
};

struct Grid {
  const Group& group;
  Index n = 0;  ///< the most of any member
  Index m = 0;
  Index first_row_with_end = INT64_MAX;  ///< the least of any member
  bool ragged = false;
  bool banded = false;
  bool spare_rows = false;  ///< whether a path may leave out some
  bool across;
  int lanes;
  int slots;
  int skew;
  int pitch;
  int strip_rows;
  Index strips;

  explicit Grid(const Group& pairs)
      : group(pairs),
        across(pairs.size > 1),
        lanes(pairs.lanes),
        slots(lane_rows * lanes),
        skew(across ? 0 : lanes - 1),
        pitch(across ? lanes : 1),
        strip_rows(across ? lane_rows : slots) {
    for (int member = 0; member < group.size; ++member) {
      n = std::max(n, band(member).n);
      m = std::max(m, band(member).m);
      first_row_with_end = std::min(first_row_with_end, band(member).first_row_with_end());
      ragged = ragged || band(member).n != band(0).n || band(member).m != band(0).m;
      banded = banded || !band(member).everything();
      spare_rows = spare_rows || band(member).x_slack.any();
    }
    strips = strip_of(n - 1) + 1;
  }

  [[nodiscard]] const kernel::Band& band(int member) const { return group.members[member].band; }

  /// How many members stand for all, as far as their shapes go.
  [[nodiscard]] int shapes() const { return ragged ? group.size : 1; }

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
      const int slot = lane_row * grid.lanes;
      const int distinct = grid.across ? grid.shapes() : grid.lanes;
      for (int lane = 0; lane < distinct; ++lane) {
        const kernel::Band& band = grid.band(grid.member(lane));
        const Index i = grid.row(strip, lane, lane_row);
        kernel::Window ticks{0, 0};
        if (i < band.n) {
          const kernel::Window columns = band.row(i);
          ticks = {columns.begin + grid.lane_delay(lane), columns.end + grid.lane_delay(lane)};
          common_ = {std::max(common_.begin, ticks.begin), std::min(common_.end, ticks.end)};
        }
        begin[slot + lane] = static_cast<std::int32_t>(ticks.begin);
        end[slot + lane] = static_cast<std::int32_t>(ticks.end);
      }
      for (int lane = distinct; lane < grid.lanes; ++lane) {
        begin[slot + lane] = lane < grid.group.size ? begin[slot] : 0;
        end[slot + lane] = lane < grid.group.size ? end[slot] : 0;
      }
    }
    return *this;
  }

  /// The ticks at which any row of a lane is inside.
  [[nodiscard]] kernel::Window of_lane(const Grid& grid, int lane) const {
    kernel::Window ticks{begin[lane], 0};
    for (int row = 0; row < lane_rows; ++row) {
      ticks.end = std::max<Index>(ticks.end, end[row * grid.lanes + lane]);
    }
    return ticks;
  }

  /// The ticks at which every real row is inside.
  [[nodiscard]] kernel::Window common() const { return common_; }

  /// Whether every real row is inside throughout the tile.
  [[nodiscard]] bool contain(const Tile& tile) const {
    return common_.begin <= tile.first && tile.first + tile.ticks <= common_.end;
  }

 private:
  Index strip_ = -1;
  kernel::Window common_;
};

}  // namespace softwarp::cpu
