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
  double open_columns = 0;  ///< in which paths may start or end

  [[nodiscard]] Outline with(const Outline& other) const {
    return {std::max(n, other.n),
            std::max(m, other.m),
            std::max(width, other.width),
            std::min(least_slope, other.least_slope),
            std::max(most_slope, other.most_slope),
            std::max(open_columns, other.open_columns)};
  }

  /// About how many columns a strip of `rows` rows has inside the band.
  [[nodiscard]] double columns(int rows) const {
    return std::min(m, width + rows * most_slope + (most_slope - least_slope) * n / 2);
  }

  /// For lanes that run `depth` deep.
  [[nodiscard]] double ticks(int depth) const {
    constexpr double strip_overhead = 3;
    constexpr double group_overhead = 20;
    constexpr double border_overhead = 0.5;
    const int rows = lane_rows * depth;
    return std::ceil(n / rows) * (columns(rows) + depth - 1 + strip_overhead) + group_overhead +
           border_overhead * open_columns;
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
  bool backward;   ///< whether it sweeps back, as a hard path need not
  bool paths;      ///< whether it follows hard paths
  bool may_swap;   ///< whether x and y may change places
  bool symmetric;  ///< whether that changes no option, so that a group may have both kinds of pair
  bool monotonic;  ///< whether x never moves alone, which has a quick cell that y lacks
  bool ordered;    ///< whether pairs must be reported in the order in which they are taken

  /// In univariate cells of the forward pass, which take about half a nanosecond each.
  [[nodiscard]] double work(const Outline& pair) const {
    constexpr double work_per_pair = 500;
    const double cells = pair.n * pair.columns(lane_rows * lanes);
    return work_per_pair +
           cells * static_cast<double>(cell_work(directions, channels) * (backward ? 2 : 1));
  }

  [[nodiscard]] Option skewed(const Outline& pair) const {
    return has_every_layout(directions) ? best_width(pair) : Option{lanes, pair.ticks(lanes)};
  }

  /// For `size` pairs that an outline covers. It costs infinity if they cannot go across.
  [[nodiscard]] Option across(const Outline& pairs, int size) const {
    const int used = size <= half_lanes ? half_lanes : lanes;
    const auto step_bytes = static_cast<double>(channels * real_bytes * used);
    if (!has_every_layout(directions) || (pairs.n + pairs.m) * step_bytes > most_packed) {
      return {used, HUGE_VAL};
    }
    const double ticks = pairs.ticks(1);
    const double columns = pairs.columns(lane_rows);
    const double weights =
        ticks * static_cast<double>((3 * lane_rows * real_bytes * used) << directions);
    const bool wasteful = columns > corridor_ticks ||
                          weights > static_cast<double>(most_kept_weights(Needed::all, channels));
    const double choices = paths ? ticks * lane_rows * used / choices_per_byte : 0;
    const bool sweeps_once = !backward && choices <= static_cast<double>(single_panel);
    const double quick_steps =
        sweeps_once && channels <= few_channels ? streamed_steps : cached_steps;
    return {used, ticks * (used < lanes ? half_tick : 1) * (backward && wasteful ? unskipped : 1) *
                      (columns * step_bytes > quick_steps ? uncached : 1)};
  }

  /// Whether a long pair with few rows, which would leave lanes idle, does better on its side. The
  /// answer changes its bits, so nothing but its shape, its moves and the instruction set may
  /// count.
  [[nodiscard]] bool swaps(const kernel::Band& band) const {
    if (!may_swap || band.ranges != nullptr || band.m < 2 * band.n) return false;
    if (!band.everything()) return true;   // a strip of a flat band has a lane or two inside it
    if (band.y_slack.any()) return false;  // on its side, every strip would have a border
    if (band.m < 4 * band.n || band.n >= Index{2} * lane_rows * lanes) return false;
    constexpr double skipping = 1.15;  // on its side, the backward pass can skip most columns
    const auto n = static_cast<double>(band.n);
    const auto m = static_cast<double>(band.m);
    const double tick = monotonic ? swapped_monotonic_tick : 1;
    return tick * best_width({m, n, n, 0, 0}).ticks < skipping * best_width({n, m, m, 0, 0}).ticks;
  }

 private:
  [[nodiscard]] Option best_width(const Outline& pair) const {
    const Option whole{lanes, pair.ticks(lanes)};
    if (half_lanes == lanes) return whole;
    const Option half{half_lanes, half_tick * pair.ticks(half_lanes)};
    return half.ticks < whole.ticks ? half : whole;
  }

  /// A tick on half the lanes: from 0.65 where the processor splits wide registers, to 1.
  static constexpr double half_tick = 0.7;

  /// A tick of the penalised cell, over one of the monotonic cell.
  static constexpr double swapped_monotonic_tick = 1.4;

  /// The backward pass of a skewed pair skips all but a corridor. Across it can skip only what all
  /// lanes leave empty, and may have to sweep the rest twice.
  static constexpr double unskipped = 1.3;

  static constexpr double choices_per_byte = 4;

  /// A strip of few rows does little with each step of y, which is slow once those leave L2. A
  /// forward pass on few channels reads so little in a tick that L3 keeps up with it.
  static constexpr double uncached = 1.6;
  static constexpr Index few_channels = 4;
  static constexpr double cached_steps = 256 << 10;  // bytes, as are the next two
  static constexpr double streamed_steps = 4 << 20;
  static constexpr double most_packed = 64 << 20;
};

}  // namespace softwarp::cpu
