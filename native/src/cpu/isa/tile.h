// Finding, loading and storing the cells of a tile. cpu/kernels.h has its layout.
#pragma once

#include "cpu/kernels.h"

namespace softwarp::cpu {

template <class L>
constexpr Index tile_offset(Index tick, int row) {
  return (tick * lane_rows + row) * L::count;
}

/// Calls `visit(tick, row)` for a block of ticks, unrolled.
template <int Ticks, class Visit>
SOFTWARP_INLINE void each_cell(const Visit& visit) {
  SOFTWARP_UNROLL
  for (int tick = 0; tick < Ticks; ++tick) {
    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row) visit(tick, row);
  }
}

template <class L, class V, int Size, class T>
SOFTWARP_INLINE void load_pack(kernel::Pack<V, Size>& pack, const T*& from) {
  SOFTWARP_UNROLL
  for (int k = 0; k < Size; ++k, from += L::count) pack[k] = L::load(from);
}

template <class L, class V, int Size, class T>
SOFTWARP_INLINE void store_pack(const kernel::Pack<V, Size>& pack, T*& to) {
  SOFTWARP_UNROLL
  for (int k = 0; k < Size; ++k, to += L::count) L::store(to, pack[k]);
}

/// Calls `visit` on each pack of a front or a carry, in the order in which they lie in memory.
template <class State, class Visit>
SOFTWARP_INLINE void each_pack(State& state, const Visit& visit) {
  SOFTWARP_UNROLL
  for (int row = 0; row < lane_rows; ++row) visit(state.rows[row]);
  visit(state.above);
}

template <class L, class V>
SOFTWARP_INLINE void add_to_lanes(V values, double* __restrict sums) {
  typename L::Real lanes[L::count];
  L::store(lanes, values);
  for (int lane = 0; lane < L::count; ++lane) sums[lane] += lanes[lane];
}

}  // namespace softwarp::cpu
