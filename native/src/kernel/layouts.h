// The two ways to deal cells out to lanes. In both, a lane owns `lane_rows` consecutive rows and
// does one column of them per tick. The rows of all lanes together are a strip.
//
// Skewed: the lanes share one pair. Each runs one column behind the lane above it, so what it
// needs from there is one shift away. These are the cells of tick 5, with four lanes:
//
//     column   0 1 2 3 4 5 6 7
//     edge     . . . . . e . .    the last row of the strip above
//     lane 3   . . . . . #        (each line here is `lane_rows` rows)
//     lane 2   . . . . #
//     lane 1   . . . #
//     lane 0   . . #              whose last row is the edge for the strip below
//
// Lane 0 is at the bottom so that the lanes' columns ascend, and y can be loaded as it lies.
//
// Across: each lane has a pair of its own, all of about one size. No lane idles at the ends of a
// strip, which is what short series and narrow bands need.
//
// Anything that runs along the columns, be it an edge or a series, has `pitch` numbers per column.
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

inline constexpr int lane_rows = 4;

template <class L>
struct Skewed {
  using Lanes = L;
  using T = typename L::Real;
  using V = typename L::Vector;
  static constexpr int skew = L::count - 1;
  static constexpr int pitch = 1;

  static SOFTWARP_INLINE V from_above(V value, const T* edge) { return L::descend(value, *edge); }
  static SOFTWARP_INLINE V from_below(V value, const T* edge) { return L::ascend(value, *edge); }
  static SOFTWARP_INLINE void to_below(V value, T* edge) { L::store_first(edge, value); }
  static SOFTWARP_INLINE void to_above(V value, T* edge) { L::store_last(edge, value); }
};

template <class L>
struct Across {
  using Lanes = L;
  using T = typename L::Real;
  using V = typename L::Vector;
  static constexpr int skew = 0;
  static constexpr int pitch = L::count;

  static SOFTWARP_INLINE V from_above(V /*value*/, const T* edge) { return L::load(edge); }
  static SOFTWARP_INLINE V from_below(V /*value*/, const T* edge) { return L::load(edge); }
  static SOFTWARP_INLINE void to_below(V value, T* edge) { L::store(edge, value); }
  static SOFTWARP_INLINE void to_above(V value, T* edge) { L::store(edge, value); }
};

}  // namespace softwarp::kernel
