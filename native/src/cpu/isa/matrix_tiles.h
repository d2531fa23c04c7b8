// Between tiles and the rows of a matrix.
#pragma once

#include "cpu/isa/tile.h"

namespace softwarp::cpu {

template <class L, class T>
void forbid_tile(T* costs, int first, int ticks, kernel::Window inside, const std::int32_t* begin,
                 const std::int32_t* end) {
  using V = typename L::Vector;
  // Counted from the tile's first tick, the bounds that matter are exact in any T.
  T bounds[2][lane_rows * L::count];
  for (int slot = 0; slot < lane_rows * L::count; ++slot) {
    bounds[0][slot] = static_cast<T>(begin[slot] - first);
    bounds[1][slot] = static_cast<T>(end[slot] - first);
  }
  const V forbidden = L::splat(kernel::Format<T>::infinity);
  const auto forbid = [&](Index from, Index to) SOFTWARP_LAMBDA {
    for (Index tick = from < 0 ? 0 : from; tick < to && tick < ticks; ++tick) {
      const V now = L::splat(static_cast<T>(tick));
      SOFTWARP_UNROLL
      for (int row = 0; row < lane_rows; ++row) {
        T* cost = costs + tile_offset<L>(tick, row);
        const V started = now < L::load(bounds[0] + row * L::count) ? forbidden : L::load(cost);
        L::store(cost, now < L::load(bounds[1] + row * L::count) ? started : forbidden);
      }
    }
  };
  forbid(0, inside.begin - first);
  forbid((inside.end < inside.begin ? inside.begin : inside.end) - first, ticks);
}

template <class L, class T>
void gather_tile(const T* const* runs, int ticks, T* tile, T* lowest) {
  using V = typename L::Vector;
  constexpr int per_cache_line = 64 / sizeof(T);
  const V bottom = L::splat(-kernel::Format<T>::infinity);
  V least = L::load(lowest);
  for (int row = 0; row < lane_rows; ++row, runs += L::count) {
    for (int first = 0; first < ticks; first += L::count) {
      V block[L::count];
      SOFTWARP_UNROLL
      for (int lane = 0; lane < L::count; ++lane) block[lane] = L::load(runs[lane] + first);
      // A tile reads more rows at once than the processor's own prefetcher follows.
      if (first % per_cache_line == 0) {
        SOFTWARP_UNROLL
        for (int lane = 0; lane < L::count; ++lane)
          __builtin_prefetch(runs[lane] + first + 2 * tile_ticks);
      }
      L::transpose(block);
      SOFTWARP_UNROLL
      for (int tick = 0; tick < L::count; ++tick) {
        L::store(tile + tile_offset<L>(first + tick, row), block[tick]);
        least = L::min(L::max(L::quiet(block[tick]), bottom), least);
      }
    }
  }
  L::store(lowest, least);
}

template <class L, class T>
void scatter_tile(const T* tile, int ticks, T factor, int power, T* const* runs) {
  using V = typename L::Vector;
  for (int row = 0; row < lane_rows; ++row, runs += L::count) {
    for (int first = 0; first < ticks; first += L::count) {
      V block[L::count];
      SOFTWARP_UNROLL
      for (int tick = 0; tick < L::count; ++tick) {
        block[tick] = L::load(tile + tile_offset<L>(first + tick, row));
      }
      // One factor at a time: their product may overflow, and must not meet a 0 if it does.
      for (int k = 0; k < power; ++k) {
        SOFTWARP_UNROLL
        for (int tick = 0; tick < L::count; ++tick) {
          block[tick] = L::fma(block[tick], L::splat(factor), L::splat(0));
        }
      }
      L::transpose(block);
      SOFTWARP_UNROLL
      for (int lane = 0; lane < L::count; ++lane) L::store(runs[lane] + first, block[lane]);
    }
  }
}

}  // namespace softwarp::cpu
