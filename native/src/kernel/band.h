// Which columns of each row a path may visit, and in which it may start and end.
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

/// [begin, end)
struct Window {
  std::int64_t begin;
  std::int64_t end;
};

/// Of a cell.
struct Place {
  std::int64_t i;
  std::int64_t j;
};

/// How many steps a path may leave out, at the beginning of a series and at its end.
struct Margins {
  std::int32_t begin = 0;
  std::int32_t end = 0;

  /// For a series of so many steps, of which a path keeps one.
  [[nodiscard]] SOFTWARP_INLINE Margins within(std::int64_t steps) const {
    const auto most = static_cast<std::int32_t>(steps - 1);
    return {begin < most ? begin : most, end < most ? end : most};
  }

  [[nodiscard]] SOFTWARP_INLINE bool any() const { return begin > 0 || end > 0; }
};

enum class RangeFault : std::uint8_t { none, outside, empty, decreases, unlinked, short_of_corner };

/// The window of one n x m pair. n and m are under 2^30, so no product here overflows.
struct Band {
  using Index = std::int64_t;

  Index n;
  Index m;
  Index reach = -1;               ///< keeps |i * (m-1) - j * (n-1)| <= reach, if not negative
  const Index* ranges = nullptr;  ///< or else row i's window is read from here, if not null
  Index row_stride = 0;
  Index end_stride = 0;
  Margins x_slack{};  ///< each `within` its series
  Margins y_slack{};

  /// A negative radius is no band.
  static SOFTWARP_INLINE Band of_radius(Index n, Index m, Index radius) {
    const Index shorter = n < m ? n : m;
    const Index longer = n < m ? m : n;
    if (radius < 0 || radius >= longer - 1 || shorter == 1) return {n, m};
    const Index asked = radius * (shorter - 1);
    const Index linked = (longer - 1) / 2;
    return {n, m, asked > linked ? asked : linked};
  }

  [[nodiscard]] SOFTWARP_INLINE bool everything() const { return reach < 0 && ranges == nullptr; }

  [[nodiscard]] SOFTWARP_INLINE bool has_slack() const { return x_slack.any() || y_slack.any(); }

  /// Whether the shape alone leaves at most one path, whatever gamma and the moves are.
  [[nodiscard]] SOFTWARP_INLINE bool single_path() const {
    return !has_slack() && (n == 1 || m == 1 || (n == m && reach >= 0 && reach < n - 1));
  }

  /// As it is when x and y change places, which ranges cannot.
  [[nodiscard]] SOFTWARP_INLINE Band transposed() const {
    return {m, n, reach, nullptr, 0, 0, y_slack, x_slack};
  }

  /// The start cells of a row, inside the window or not.
  [[nodiscard]] SOFTWARP_INLINE Window starts(Index i) const {
    if (i == 0) return {0, y_slack.begin + 1};
    return {0, i <= x_slack.begin ? 1 : 0};
  }

  [[nodiscard]] SOFTWARP_INLINE Index first_row_with_end() const { return n - 1 - x_slack.end; }

  [[nodiscard]] SOFTWARP_INLINE Window ends(Index i) const {
    if (i == n - 1) return {m - 1 - y_slack.end, m};
    return {i >= first_row_with_end() && i < n ? m - 1 : m, m};
  }

  /// The end cells are counted by row, and then by column.
  [[nodiscard]] SOFTWARP_INLINE Index end_count() const {
    return Index{1} + x_slack.end + y_slack.end;
  }
  [[nodiscard]] SOFTWARP_INLINE Index end_number(Index i, Index j) const {
    return i - first_row_with_end() + j - ends(i).begin;
  }

  [[nodiscard]] SOFTWARP_INLINE Place end_cell(Index number) const {
    if (number < x_slack.end) return {first_row_with_end() + number, m - 1};
    return {n - 1, m - end_count() + number};
  }

  [[nodiscard]] SOFTWARP_INLINE Window row(Index i) const {
    if (ranges != nullptr) return {ranges[i * row_stride], ranges[i * row_stride + end_stride]};
    if (reach < 0) return {0, m};
    const Index centre = i * (m - 1);
    const Index end = (centre + reach) / (n - 1) + 1;
    return {centre > reach ? (centre - reach + n - 2) / (n - 1) : 0, end < m ? end : m};
  }

  /// What is wrong with row i of ranges, if those before it are good. With slack they may miss the
  /// corners, and have empty rows at either end.
  [[nodiscard]] SOFTWARP_INLINE RangeFault fault_in(Index i, bool slack) const {
    const Window own = row(i);
    const Window last = i == 0 ? Window{0, 0} : row(i - 1);
    const bool empty = own.begin == own.end;
    if (own.begin < 0 || own.end > m) return RangeFault::outside;
    if (own.begin > own.end || (empty && !slack)) return RangeFault::empty;
    if (own.begin < last.begin || own.end < last.end) return RangeFault::decreases;
    if (slack && (empty || last.begin == last.end)) return RangeFault::none;
    if (own.begin > last.end) return RangeFault::unlinked;
    return !slack && i == n - 1 && own.end < m ? RangeFault::short_of_corner : RangeFault::none;
  }
};

}  // namespace softwarp::kernel
