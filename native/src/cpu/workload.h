// A model of the time that pairs take in each layout, on which the schedule bases its choices.
//
// The unit is a tick of the whole instruction set's lanes. The constants are rough, as a choice
// matters only where one way is much quicker than another.
#pragma once

#include "cpu/grid.h"
#include "cpu/plan.h"

namespace softwarp::cpu {

/// What a cell costs, where the value of a univariate one costs 1.
inline Index cell_work(int directions, Index channels) {
  return (Index{1} << directions) + channels / 8;
}

/// The shape of a pair, or one that covers several.
struct Outline {
  double n;
  double m;
  double width;        ///< the columns of a row that are inside the band
  double least_slope;  ///< the columns by which the band moves from one row to the next
  double most_slope;

  [[nodiscard]] Outline with(const Outline& other) const {
    return {std::max(n, other.n), std::max(m, other.m), std::max(width, other.width),
            std::min(least_slope, other.least_slope), std::max(most_slope, other.most_slope)};
  }

  /// About how many columns a strip of `rows` rows has inside the band.
  [[nodiscard]] double columns(int rows) const {
    return std::min(m, width + rows * most_slope + (most_slope - least_slope) * n / 2);
  }

  /// For lanes that run `depth` deep.
  [[nodiscard]] double ticks(int depth) const {
    constexpr double strip_overhead = 3;
    constexpr double group_overhead = 20;
    const int rows = lane_rows * depth;
    return std::ceil(n / rows) * (columns(rows) + depth - 1 + strip_overhead) + group_overhead;
  }
};

/// A way to sweep some pairs, and what it costs.
struct Option {
  int lanes;
  double ticks;
};

/// What a call asks of each pair.
struct Workload {
  int lanes;
  int half_lanes;  ///< the same, if the instruction set has no half
  Index real_bytes;
  Index channels;
  int directions;
  bool backward;
  bool may_swap;  ///< whether x and y may change places
  bool ordered;   ///< whether pairs must be reported in the order in which they are taken

  /// In univariate cells of the forward pass, which take about half a nanosecond each.
  [[nodiscard]] double work(const Outline& pair) const {
    constexpr double work_per_pair = 500;
    const double cells = pair.n * pair.columns(lane_rows * lanes);
    return work_per_pair +
           cells * static_cast<double>(cell_work(directions, channels) * (backward ? 2 : 1));
  }

  [[nodiscard]] Option skewed(const Outline& pair) const {
    const Option whole{lanes, pair.ticks(lanes)};
    if (half_lanes == lanes || !has_every_layout(directions)) return whole;
    const Option half{half_lanes, half_tick * pair.ticks(half_lanes)};
    return half.ticks < whole.ticks ? half : whole;
  }

  /// For `size` pairs that an outline covers. It costs infinity if they cannot go across.
  [[nodiscard]] Option across(const Outline& pairs, int size) const {
    const int used = size <= half_lanes ? half_lanes : lanes;
    const auto step_bytes = static_cast<double>(channels * real_bytes * used);
    if (!has_every_layout(directions) || (pairs.n + pairs.m) * step_bytes > most_packed ||
        pairs.columns(lane_rows) * step_bytes > cached_steps) {
      return {used, HUGE_VAL};
    }
    const double ticks = pairs.ticks(1);
    const auto weights_tick =
        static_cast<double>((3 * lane_rows * used * real_bytes) << directions);
    const bool resweeps =
        backward && ticks * weights_tick > static_cast<double>(most_kept_weights(true, channels));
    const bool streams = backward && pairs.columns(lane_rows) > corridor_columns;
    return {used, ticks * (used < lanes ? half_tick : 1) * (resweeps || streams ? unskipped : 1)};
  }

  /// Whether a long pair with few rows, which would leave lanes idle, does better on its side. The
  /// answer changes its bits, so nothing but its shape and the instruction set may count.
  [[nodiscard]] bool swaps(const Pair& pair) const {
    constexpr Index lopsided = 4;
    constexpr double skipping = 1.15;  // on its side, the backward pass can skip most columns
    if (!may_swap || pair.m < lopsided * pair.n || pair.n >= Index{2} * lane_rows * lanes)
      return false;
    const auto n = static_cast<double>(pair.n);
    const auto m = static_cast<double>(pair.m);
    const auto least_ticks = [&](const Outline& one) {
      return std::min(one.ticks(lanes),
                      half_lanes < lanes ? half_tick * one.ticks(half_lanes) : HUGE_VAL);
    };
    return least_ticks({m, n, n, 0, 0}) < skipping * least_ticks({n, m, m, 0, 0});
  }

 private:
  /// A tick on half the lanes: from 0.65 where the processor splits wide registers, to 1.
  static constexpr double half_tick = 0.7;

  /// The backward pass of a skewed pair skips all but a corridor, which is about so wide. Across it
  /// can skip only what all lanes leave empty, and that makes wider pairs so much slower.
  static constexpr double corridor_columns = 128;
  static constexpr double unskipped = 1.3;

  /// In bytes. A strip of few rows does little with each step of y, so those must stay in L2.
  static constexpr double cached_steps = 256 << 10;
  static constexpr double most_packed = 64 << 20;
};

}  // namespace softwarp::cpu
