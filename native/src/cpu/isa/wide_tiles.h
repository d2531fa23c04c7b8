// From wide series to a lane's sums, and from its pulls to their gradients. Here a vector holds
// channels of one step. Rows and columns past the end of a patch repeat its last one.
#pragma once

#include "cpu/isa/tile.h"

namespace softwarp::cpu {

template <class L, class T>
void add_scaled(const T* __restrict from, T factor, Index count, T* __restrict to) {
  for (Index k = 0; k < count; ++k) to[k] += factor * from[k];  // as SeriesOutput rounds it
}

/// The places of some steps from `first` on, of `count` in all.
template <int Steps>
SOFTWARP_INLINE kernel::Pack<Index, Steps> step_offsets(int first, int count, Index stride) {
  kernel::Pack<Index, Steps> offsets;
  SOFTWARP_UNROLL
  for (int k = 0; k < Steps; ++k) offsets[k] = (first + k < count ? first + k : count - 1) * stride;
  return offsets;
}

/// Sums across the vector of each cell, [column][row], and writes that to the cell's place in a
/// tile.
template <class L, class V, class T>
SOFTWARP_INLINE void store_sums(const Patch<T>& patch, V* unsummed, T* tile) {
  const int cells = patch.columns * lane_rows;
  for (int cell = cells; cell % L::count != 0; ++cell) unsummed[cell] = V{};
  T numbers[tile_ticks * lane_rows];
  for (int cell = 0; cell < cells; cell += L::count) {
    V some[L::count];
    SOFTWARP_UNROLL
    for (int k = 0; k < L::count; ++k) some[k] = unsummed[cell + k];
    L::store(numbers + cell, L::sum_each(some));
  }
  for (int cell = 0; cell < cells; cell += lane_rows) {
    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row, tile += patch.lanes) *tile = numbers[cell + row];
  }
}

template <class L, class Metric, bool Products, class T>
SOFTWARP_INLINE void wide_sums(const Patch<T> patch, Both<const T> direction, T* sums,
                               T* products) {
  using V = typename L::Vector;
  constexpr int block = L::registers / (Products ? 16 : 8);
  constexpr int planes = Products ? 2 : 1;
  const auto rows = step_offsets<lane_rows>(0, patch.rows, patch.stride);

  // The sums across vectors wait until the end. Between blocks, their latency would stall the next.
  V unsummed[planes][tile_ticks * lane_rows];
  int cells = 0;
  for (int first = 0; first < patch.columns; first += block) {
    const auto columns = step_offsets<block>(first, patch.columns, patch.stride);
    V sum[block][lane_rows];
    V product[block][lane_rows]{};  // NOLINT(misc-const-correctness): only without products
    const auto add_channels = [&](Index channel, const auto& add) SOFTWARP_LAMBDA {
      each_cell<block>([&](int column, int row) SOFTWARP_LAMBDA {
        const auto difference = [&](Both<const T> series) SOFTWARP_LAMBDA {
          return L::load(series.x + rows[row] + channel) -
                 L::load(series.y + columns[column] + channel);
        };
        const V d = difference(patch.steps);
        add(sum[column][row], d);
        if constexpr (Products) {
          product[column][row] =
              L::fma(Metric::slope(d), difference(direction), product[column][row]);
        }
      });
    };
    add_channels(0, [](V& total, V d) SOFTWARP_LAMBDA { total = Metric::first(d); });
    for (Index channel = L::count; channel < patch.vectors * L::count; channel += L::count) {
      add_channels(channel, [](V& total, V d) SOFTWARP_LAMBDA { total = Metric::add(total, d); });
    }
    each_cell<block>([&](int column, int row) SOFTWARP_LAMBDA {
      unsummed[0][cells] = sum[column][row];
      if constexpr (Products) unsummed[1][cells] = product[column][row];
      ++cells;
    });
  }

  store_sums<L>(patch, unsummed[0], sums);
  if constexpr (Products) store_sums<L>(patch, unsummed[1], products);
}

template <class L, class Metric, class T>
void wide_sums(const Patch<T>& patch, Both<const T> direction, T* sums, T* products) {
  if (products == nullptr) wide_sums<L, Metric, false>(patch, direction, sums, products);
  else wide_sums<L, Metric, true>(patch, direction, sums, products);
}

template <class L, class Metric, bool ForX, bool ForY, class T>
SOFTWARP_INLINE void wide_slopes(const Patch<T> patch, const T* pulls, Both<T> gradients) {
  using V = typename L::Vector;
  const V shrink = L::splat(Metric::shrink);
  const auto offsets = step_offsets<lane_rows>(0, patch.rows, patch.stride);
  T pull[tile_ticks * lane_rows];
  for (int cell = 0; cell < patch.columns * lane_rows; ++cell) {
    pull[cell] = pulls[Index{cell} * patch.lanes];
  }

  for (Index channel = 0; channel < patch.vectors * L::count; channel += L::count) {
    V rows[lane_rows];
    V row_sums[lane_rows];
    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row) {
      const Index place = offsets[row] + channel;
      rows[row] = L::load(patch.steps.x + place) * shrink;
      row_sums[row] = ForX && !patch.whole_rows ? L::load(gradients.x + place) : L::splat(0);
    }

    for (int column = patch.columns - 1; column >= 0; --column) {
      const Index place = column * patch.stride + channel;
      const V step = L::load(patch.steps.y + place) * shrink;
      V sum = ForY ? L::load(gradients.y + place) : L::splat(0);
      SOFTWARP_UNROLL
      for (int row = 0; row < lane_rows; ++row) {
        const V mass = L::splat(pull[column * lane_rows + row]);
        const V slope = Metric::slope(rows[row] - step);
        row_sums[row] = L::fma(mass, slope, row_sums[row]);
        sum = L::fma(mass, slope, sum);
      }
      if constexpr (ForY) L::store(gradients.y + place, sum);
    }

    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row) {
      if (ForX && row < patch.rows)
        L::store(gradients.x + row * patch.stride + channel, row_sums[row]);
    }
  }
}

template <class L, class Metric, class T>
void wide_slopes(const Patch<T>& patch, const T* pulls, Both<T> gradients) {
  if (gradients.y == nullptr) wide_slopes<L, Metric, true, false>(patch, pulls, gradients);
  else if (gradients.x == nullptr) wide_slopes<L, Metric, false, true>(patch, pulls, gradients);
  else wide_slopes<L, Metric, true, true>(patch, pulls, gradients);
}

}  // namespace softwarp::cpu
