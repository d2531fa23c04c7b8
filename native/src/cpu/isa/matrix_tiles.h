// Between tiles and the rows of a matrix.
#pragma once

#include "cpu/isa/sweep_tiles.h"

namespace softwarp::cpu {

template <class L, class T>
void forbid_tile(T* costs, int first, int ticks, const std::int32_t* begin,
                 const std::int32_t* end) {
  using V = typename L::Vector;
  for (int row = 0; row < lane_rows; ++row) {
    // Counted from the tile's first tick, the bounds that matter are exact in any T.
    T bounds[2][L::count];
    for (int lane = 0; lane < L::count; ++lane) {
      bounds[0][lane] = static_cast<T>(begin[row * L::count + lane] - first);
      bounds[1][lane] = static_cast<T>(end[row * L::count + lane] - first);
    }
    const V from = L::load(bounds[0]);
    const V to = L::load(bounds[1]);
    const V forbidden = L::splat(kernel::Format<T>::infinity);
    V now = L::splat(0);
    for (int tick = 0; tick < ticks; ++tick, now += L::splat(1)) {
      T* cost = costs + tile_offset<L>(tick, row);
      const V started = now < from ? forbidden : L::load(cost);
      L::store(cost, now < to ? started : forbidden);
    }
  }
}

template <class L, class T>
void gather_tile(const T* const* runs, int ticks, T* tile, T* lowest) {
  using V = typename L::Vector;
  const V bottom = L::splat(-kernel::Format<T>::infinity);
  V least = L::load(lowest);
  for (int row = 0; row < lane_rows; ++row, runs += L::count) {
    for (int first = 0; first < ticks; first += L::count) {
      V block[L::count];
      SOFTWARP_UNROLL
      for (int lane = 0; lane < L::count; ++lane) block[lane] = L::load(runs[lane] + first);
      L::transpose(block);
      SOFTWARP_UNROLL
      for (int tick = 0; tick < L::count; ++tick) {
        L::store(tile + tile_offset<L>(first + tick, row), block[tick]);
        // Not L::max, which on NEON lets a signalling NaN through.
        least = L::min(block[tick] > bottom ? block[tick] : bottom, least);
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
