// The pairs of one call.
#pragma once

#include "kernel/band.h"
#include "softwarp/options.h"

namespace softwarp::detail {

struct Pair {
  Index index;  ///< in the outputs
  Index x;      ///< in the inputs
  Index y;
  Index n;  ///< the steps in use
  Index m;
};

/// One of something for x, and one for y.
template <class Item>
struct PerSeries {
  Item x;
  Item y;

  [[nodiscard]] SOFTWARP_INLINE Item& of(bool is_x) { return is_x ? x : y; }
  [[nodiscard]] SOFTWARP_INLINE const Item& of(bool is_x) const { return is_x ? x : y; }
};

/// The radius of a band: a number of steps, or a part of each pair's longer series.
struct Radius {
  Index steps = -1;     ///< negative for no band
  double fraction = 0;  ///< takes its place unless it is 0

  [[nodiscard]] SOFTWARP_INLINE Index of(Index n, Index m) const {
    if (fraction == 0) return steps;
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): this is the definition, and nothing is negative
    return static_cast<Index>(fraction * static_cast<double>(n < m ? m : n) + 0.5);
  }
};

/// Made by api/checks.h. For cost matrices, x and y both count the matrices.
struct Batch {
  Index size = 0;
  Index x_count = 0;
  Index y_count = 0;
  Index n = 0;  ///< with the padding
  Index m = 0;
  View<const Index, 2> pairs;
  View<const Index, 1> x_lengths;
  View<const Index, 1> y_lengths;
  Radius radius;
  View<const Index, 2> ranges;
  kernel::Margins x_slack;
  kernel::Margins y_slack;

  [[nodiscard]] SOFTWARP_INLINE Pair operator[](Index index) const {
    Pair pair{index, x_count == 1 ? 0 : index, y_count == 1 ? 0 : index, n, m};
    if (pairs.data != nullptr) {
      pair.x = pairs(index, 0);
      pair.y = pairs(index, 1);
    }
    if (x_lengths.data != nullptr) pair.n = x_lengths(pair.x);
    if (y_lengths.data != nullptr) pair.m = y_lengths(pair.y);
    return pair;
  }

  [[nodiscard]] SOFTWARP_INLINE kernel::Band band(const Pair& pair) const {
    kernel::Band band =
        ranges.data == nullptr
            ? kernel::Band::of_radius(pair.n, pair.m, radius.of(pair.n, pair.m))
            : kernel::Band{pair.n, pair.m, -1, ranges.data, ranges.strides[0], ranges.strides[1]};
    band.x_slack = x_slack.within(pair.n);
    band.y_slack = y_slack.within(pair.m);
    return band;
  }

  [[nodiscard]] SOFTWARP_INLINE bool has_slack() const { return x_slack.any() || y_slack.any(); }
  [[nodiscard]] bool ragged() const { return x_lengths.given() || y_lengths.given(); }

  /// Each series of x against itself, or each of y.
  [[nodiscard]] Batch x_with_itself() const { return with_itself(x_count, n, x_lengths); }
  [[nodiscard]] Batch y_with_itself() const { return with_itself(y_count, m, y_lengths); }

 private:
  [[nodiscard]] Batch with_itself(Index count, Index steps,
                                  const View<const Index, 1>& lengths) const {
    return {count, count, count, steps, steps, {}, lengths, lengths, radius, {}, x_slack, y_slack};
  }
};

}  // namespace softwarp::detail
