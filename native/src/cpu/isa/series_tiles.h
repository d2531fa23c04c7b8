// From packed series to a tile of costs, and from a tile of alignments to their gradients.
#pragma once

#include "cpu/isa/sweep_tiles.h"
#include "kernel/metrics.h"

namespace softwarp::cpu {

/// Calls `finish(tick, row, sum, x_tag, y_tag)` for each vector of cells. A block of ticks
/// is held in registers across the channels, so each load serves several cells.
template <class Layout, class Metric, class T, class Finish>
SOFTWARP_INLINE void each_sum(const SeriesTile<T>& tile, const Finish& finish) {
  using L = typename Layout::Lanes;
  using V = typename L::Vector;
  constexpr int block = L::registers / 8;
  const SeriesTile<T> at = tile;

  for (int first = 0; first < at.ticks; first += block) {
    V sums[block][lane_rows];
    const auto add_channel = [&](Index channel, const auto& add) SOFTWARP_LAMBDA {
      const T* x = at.x + channel * lane_rows * L::count;
      const T* y = at.y + channel * at.y_stride + first * Layout::pitch;
      SOFTWARP_UNROLL
      for (int tick = 0; tick < block; ++tick) {
        const V column = L::load(y + tick * Layout::pitch);
        SOFTWARP_UNROLL
        for (int row = 0; row < lane_rows; ++row) {
          add(sums[tick][row], L::load(x + row * L::count) - column);
        }
      }
    };
    add_channel(0, [](V& sum, V d) SOFTWARP_LAMBDA { sum = Metric::first(d); });
    for (Index channel = 1; channel < at.channels; ++channel) {
      add_channel(channel, [](V& sum, V d) SOFTWARP_LAMBDA { sum = Metric::add(sum, d); });
    }

    SOFTWARP_UNROLL
    for (int tick = 0; tick < block; ++tick) {
      SOFTWARP_UNROLL
      for (int row = 0; row < lane_rows; ++row) {
        constexpr bool tagged = Metric::scaling != kernel::Scaling::none;
        const T* x = at.x + (at.channels * lane_rows + row) * L::count;
        const T* y = at.y + at.channels * at.y_stride + (first + tick) * Layout::pitch;
        finish(first + tick, row, sums[tick][row], tagged ? L::load(x) : V{},
               tagged ? L::load(y) : V{});
      }
    }
  }
}

template <class Layout, class Metric, class T>
void cost_tile(const SeriesTile<T>& tile, T* costs) {
  using L = typename Layout::Lanes;
  using V = typename L::Vector;
  each_sum<Layout, Metric>(
      tile, [&](int tick, int row, V sum, [[maybe_unused]] auto... tags) SOFTWARP_LAMBDA {
        if constexpr (!Metric::plain_sum) sum = Metric::cost(sum, tags...);
        L::store(costs + tile_offset<L>(tick, row), sum);
      });
}

/// One channel. A column's sum moves from lane to lane with that column, so its rows are added
/// from the bottom up in every layout.
template <class Layout, class Metric, bool ForX, bool ForY, class T>
SOFTWARP_INLINE void add_slopes(const T* x, const T* y, int ticks, const T* alignment, T* gx,
                                T* gy) {
  using L = typename Layout::Lanes;
  using V = typename L::Vector;
  const V shrink = L::splat(Metric::shrink);
  V rows[lane_rows];
  V row_sums[lane_rows];
  SOFTWARP_UNROLL
  for (int row = 0; row < lane_rows; ++row) {
    rows[row] = L::load(x + row * L::count) * shrink;
    row_sums[row] = ForX ? L::load(gx + row * L::count) : L::splat(0);
  }

  V column_sums = ForY ? L::load(gy + (ticks - 1) * Layout::pitch) : L::splat(0);
  for (int tick = ticks - 1;; --tick) {
    const V column = L::load(y + tick * Layout::pitch) * shrink;
    V sum = L::splat(0);
    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row) {
      const V mass = L::load(alignment + tile_offset<L>(tick, row));
      const V slope = Metric::slope(rows[row] - column);
      row_sums[row] = L::fma(mass, slope, row_sums[row]);
      sum = L::fma(mass, slope, sum);
    }
    column_sums += sum;
    if (tick == 0) break;
    if constexpr (ForY) {
      Layout::to_above(column_sums, gy + (tick + Layout::skew) * Layout::pitch);
      column_sums = Layout::from_below(column_sums, gy + (tick - 1) * Layout::pitch);
    }
  }

  if constexpr (ForY) L::store(gy, column_sums);
  if constexpr (ForX) {
    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row) L::store(gx + row * L::count, row_sums[row]);
  }
}

template <class Layout, class Metric, class T>
void gradient_tile(const SeriesTile<T>& tile, T* alignment, T* gx, T* gy) {
  using L = typename Layout::Lanes;
  if constexpr (!Metric::plain_sum) {
    each_sum<Layout, Metric>(tile, [&](int tick, int row, auto... sum_and_tags) SOFTWARP_LAMBDA {
      T* mass = alignment + tile_offset<L>(tick, row);
      L::store(mass, Metric::pull(L::load(mass), sum_and_tags...));
    });
  }

  for (Index channel = 0; channel < tile.channels; ++channel) {
    const Index in_x = channel * lane_rows * L::count;
    const Index in_y = channel * tile.y_stride;
    const T* x = tile.x + in_x;
    const T* y = tile.y + in_y;
    if (gy == nullptr) {
      add_slopes<Layout, Metric, true, false>(x, y, tile.ticks, alignment, gx + in_x, gy);
    } else if (gx == nullptr) {
      add_slopes<Layout, Metric, false, true>(x, y, tile.ticks, alignment, gx, gy + in_y);
    } else {
      add_slopes<Layout, Metric, true, true>(x, y, tile.ticks, alignment, gx + in_x, gy + in_y);
    }
  }
}

}  // namespace softwarp::cpu
