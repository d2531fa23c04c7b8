// From narrow series to a tile of sums, and from a tile of pulls to their gradients.
#pragma once

#include "cpu/isa/tile.h"

namespace softwarp::cpu {

template <class L, class T>
void interleave(const T* const* runs, Index count, T* to, Index stride) {
  for (Index next = 0; next < count; next += L::count) {
    const Index first = next + L::count <= count ? next : count - L::count;
    typename L::Vector block[L::count];
    SOFTWARP_UNROLL
    for (int lane = 0; lane < L::count; ++lane) block[lane] = L::load(runs[lane] + first);
    L::transpose(block);
    SOFTWARP_UNROLL
    for (int k = 0; k < L::count; ++k) L::store(to + (first + k) * stride, block[k]);
  }
}

/// Takes some channels into the sums, which start with channel 0. A block of ticks is held in
/// registers meanwhile, so each load serves several cells.
template <class Layout, class Metric, bool Products, bool Starts, class T>
SOFTWARP_INLINE void add_channels(const NarrowTile<T>& at, Both<const T> direction,
                                  kernel::Window channels, T* sums, T* products) {
  using L = typename Layout::Lanes;
  using V = typename L::Vector;
  constexpr int block = L::registers / (Products ? 16 : 8);

  for (int first = 0; first < at.ticks; first += block) {
    V sum[block][lane_rows];
    V product[block][lane_rows]{};  // NOLINT(misc-const-correctness): only without products
    const auto add_channel = [&](Index channel, const auto& add) SOFTWARP_LAMBDA {
      each_cell<block>([&](int tick, int row) SOFTWARP_LAMBDA {
        const auto difference = [&](Both<const T> series) SOFTWARP_LAMBDA {
          return L::load(series.x + channel * at.x_stride + row * L::count) -
                 L::load(series.y + channel * at.y_stride + (first + tick) * Layout::pitch);
        };
        const V d = difference(at.steps);
        add(sum[tick][row], d);
        if constexpr (Products) {
          product[tick][row] = L::fma(Metric::slope(d), difference(direction), product[tick][row]);
        }
      });
    };
    if constexpr (Starts) {
      add_channel(0, [](V& total, V d) SOFTWARP_LAMBDA { total = Metric::first(d); });
    } else {
      each_cell<block>([&](int tick, int row) SOFTWARP_LAMBDA {
        const Index cell = tile_offset<L>(first + tick, row);
        sum[tick][row] = L::load(sums + cell);
        if constexpr (Products) product[tick][row] = L::load(products + cell);
      });
    }
    for (Index channel = Starts ? 1 : channels.begin; channel < channels.end; ++channel) {
      add_channel(channel, [](V& total, V d) SOFTWARP_LAMBDA { total = Metric::add(total, d); });
    }

    each_cell<block>([&](int tick, int row) SOFTWARP_LAMBDA {
      const Index cell = tile_offset<L>(first + tick, row);
      L::store(sums + cell, sum[tick][row]);
      if constexpr (Products) L::store(products + cell, product[tick][row]);
    });
  }
}

template <class Layout, class Metric, bool Products, class T>
SOFTWARP_INLINE void narrow_sums(const NarrowTile<T> tile, Both<const T> direction, T* sums,
                                 T* products) {
  // Each block of ticks reads all rows again, so a pass takes as many channels as stay in L1.
  constexpr Index bytes_of_rows = 6 << 10;
  constexpr Index most =
      bytes_of_rows / (lane_rows * sizeof(typename Layout::V) * (Products ? 2 : 1));
  const auto from = [&](Index begin) SOFTWARP_LAMBDA {
    return kernel::Window{begin, begin + most < tile.channels ? begin + most : tile.channels};
  };
  add_channels<Layout, Metric, Products, true>(tile, direction, from(0), sums, products);
  for (Index begin = most; begin < tile.channels; begin += most) {
    add_channels<Layout, Metric, Products, false>(tile, direction, from(begin), sums, products);
  }
}

template <class Layout, class Metric, class T>
void narrow_sums(const NarrowTile<T>& tile, Both<const T> direction, T* sums, T* products) {
  if (products == nullptr) narrow_sums<Layout, Metric, false>(tile, direction, sums, products);
  else narrow_sums<Layout, Metric, true>(tile, direction, sums, products);
}

/// One channel. A column's sum moves from lane to lane with that column, so its rows are added
/// from the bottom up in every layout.
template <class Layout, class Metric, bool ForX, bool ForY, class T>
SOFTWARP_INLINE void add_slopes(const T* x, const T* y, int ticks, const T* pull, T* gx, T* gy) {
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
      const V mass = L::load(pull + tile_offset<L>(tick, row));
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
void narrow_slopes(const NarrowTile<T>& tile, const T* pull, Both<T> gradients) {
  const auto [gx, gy] = gradients;
  for (Index channel = 0; channel < tile.channels; ++channel) {
    const Index in_x = channel * tile.x_stride;
    const Index in_y = channel * tile.y_stride;
    const T* x = tile.steps.x + in_x;
    const T* y = tile.steps.y + in_y;
    if (gy == nullptr) {
      add_slopes<Layout, Metric, true, false>(x, y, tile.ticks, pull, gx + in_x, gy);
    } else if (gx == nullptr) {
      add_slopes<Layout, Metric, false, true>(x, y, tile.ticks, pull, gx, gy + in_y);
    } else {
      add_slopes<Layout, Metric, true, true>(x, y, tile.ticks, pull, gx + in_x, gy + in_y);
    }
  }
}

}  // namespace softwarp::cpu
