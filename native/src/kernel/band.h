// Which columns of each row a path may visit.
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

/// [begin, end)
struct Window {
  std::int64_t begin;
  std::int64_t end;
};

/// The window of one n x m pair. n and m are under 2^30, so no product here overflows.
struct Band {
  using Index = std::int64_t;

  Index n;
  Index m;
  Index reach = -1;               ///< keeps |i * (m-1) - j * (n-1)| <= reach, if not negative
  const Index* ranges = nullptr;  ///< or else row i's window is read from here, if not null
  Index row_stride = 0;
  Index end_stride = 0;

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

  /// Whether the shape alone leaves one path, whatever gamma is.
  [[nodiscard]] SOFTWARP_INLINE bool single_path() const {
    return n == 1 || m == 1 || (n == m && reach >= 0 && reach < n - 1);
  }

  [[nodiscard]] SOFTWARP_INLINE Window row(Index i) const {
    if (ranges != nullptr) return {ranges[i * row_stride], ranges[i * row_stride + end_stride]};
    if (reach < 0) return {0, m};
    const Index centre = i * (m - 1);
    const Index end = (centre + reach) / (n - 1) + 1;
    return {centre > reach ? (centre - reach + n - 2) / (n - 1) : 0, end < m ? end : m};
  }
};

}  // namespace softwarp::kernel
