// A run of ticks along a strip, forward and backward. See layouts.h for strips and ticks.
//
// Neither sweep knows where the matrix ends. Cells left of column 0 have no live predecessor;
// cells past the last row or column lead to no real cell and get no mass; and a cell outside a
// band is given a cost of +inf. Costs must not be NaN.
#pragma once

#include "kernel/jet.h"
#include "kernel/layouts.h"

namespace softwarp::kernel {

/// What one tick of the forward sweep leaves for the next.
template <class State>
struct Front {
  State rows[lane_rows];  ///< the column just done
  State above;            ///< the cell over its first row
};

/// The same for the backward sweep: mass on its way to cells that it is yet to visit.
template <class Mass>
struct Carry {
  Mass rows[lane_rows];  ///< for the next column to the left
  Mass above;            ///< for the cell over that column's first row
  Mass rising;           ///< for the last row of the lane above
};

/// States are normalised where the column plus the row / lane_rows is the last of a period. That
/// names the same cells in every layout, so that all layouts give the same bits.
inline constexpr int normalising_period = 8;

/// Calls `visit(row)` for the rows of a lane. They are `Unrolled` so that their states can stay in
/// registers. A large jet's cannot, and one row of it is long enough to build.
template <bool Unrolled, class Visit>
SOFTWARP_INLINE void each_row(const Visit& visit) {
  if constexpr (Unrolled) {
    SOFTWARP_UNROLL
    for (int row = 0; row < lane_rows; ++row) visit(row);
  } else {
    SOFTWARP_NO_UNROLL
    for (int row = 0; row < lane_rows; ++row) visit(row);
  }
}

/// Advances `front` by `ticks` ticks.
///
/// phase              the first tick, plus the strip's first row / lane_rows, modulo the period
/// above, below       the edges, [tick][part][pitch], at the columns of the top and bottom lanes
/// cost(tick, row)    gives a Cell::Cost, or the soft cell's Factor
/// keep(tick, row, w) is handed the PerMove<Cell::Weight>
template <class Layout, bool Unrolled, class Cell, class T, class Costs, class Keep>
SOFTWARP_INLINE void sweep_forward(const Cell& cell, Front<typename Cell::State>& front, int ticks,
                                   int phase, const T* above, T* below, const Costs& cost,
                                   const Keep& keep) {
  using State = typename Cell::State;
  for (int tick = 0; tick < ticks; ++tick) {
    PerMove<State> from;
    SOFTWARP_UNROLL
    for (int part = 0; part < State::size; ++part, above += Layout::pitch) {
      from.up[part] = Layout::from_above(front.rows[lane_rows - 1][part], above);
    }
    from.diagonal = front.above;
    front.above = from.up;

    each_row<Unrolled>([&](int row) SOFTWARP_LAMBDA {
      PerMove<typename Cell::Weight> weights;
      from.left = front.rows[row];
      front.rows[row] = cell(from, cost(tick, row), weights);
      keep(tick, row, weights);
      from.diagonal = from.left;
      from.up = front.rows[row];
    });

    if (((phase + tick + 1) & (normalising_period - 1)) == 0) {
      SOFTWARP_UNROLL
      for (int row = 0; row < lane_rows; ++row) Cell::normalise(front.rows[row]);
      Cell::normalise(front.above);
    }

    SOFTWARP_UNROLL
    for (int part = 0; part < State::size; ++part, below += Layout::pitch) {
      Layout::to_below(front.rows[lane_rows - 1][part], below);
    }
  }
}

/// The transpose of the forward sweep: takes `carry` back over the same ticks, last one first. A
/// cell's mass is the probability of a visit, which it passes on by its transition weights.
///
/// below, above            the mass that enters and leaves the strip, [tick][term][pitch]
/// visit(tick, row, mass)  is handed a cell's mass, to which it adds that of the paths that end
///                         there, and returns the PerMove<Mass> by which the cell passes it on
/// thin(mass)              may drop the mass that rises from a lane
template <class Layout, bool Unrolled, class Mass, class T, class Visit, class Thin>
SOFTWARP_INLINE void sweep_backward(Carry<Mass>& carry, int ticks, const T* below, T* above,
                                    const Visit& visit, const Thin& thin) {
  using L = typename Layout::Lanes;
  for (int tick = ticks - 1; tick >= 0; --tick) {
    const int column = tick * Mass::size * Layout::pitch;
    Mass mass;
    Mass nothing;
    SOFTWARP_UNROLL
    for (int term = 0; term < Mass::size; ++term) {
      mass[term] = carry.rows[lane_rows - 1][term] +
                   Layout::from_below(carry.rising[term], below + column + term * Layout::pitch);
      nothing[term] = L::splat(0);
    }

    Mass diagonal = nothing;
    each_row<Unrolled>([&](int from_bottom) SOFTWARP_LAMBDA {
      const int row = lane_rows - 1 - from_bottom;
      const PerMove<Mass> w = visit(tick, row, mass);
      carry.rows[row] = multiply_add<L>(mass, w.left, diagonal);
      diagonal = multiply_add<L>(mass, w.diagonal, nothing);
      mass = multiply_add<L>(mass, w.up, row > 0 ? carry.rows[row - 1] : carry.above);
    });
    thin(mass);
    carry.above = diagonal;
    carry.rising = mass;

    SOFTWARP_UNROLL
    for (int term = 0; term < Mass::size; ++term) {
      Layout::to_above(mass[term], above + column + term * Layout::pitch);
    }
  }
}

}  // namespace softwarp::kernel
