// What the library is held against: the textbook recurrence and the sum over all paths, in long
// double. They share no code with it.
#pragma once

#include "problem.h"

namespace softwarp::testing {

using Real = long double;

struct Reference : Results {
  using Results::Results;

  /// Per pair, the size of the terms that make up the value, which rounding errors scale with.
  std::vector<Real> magnitude;
};

/// Everything but the derivative comes from softmin with its logarithm. The derivative comes from
/// the partition function, as a polynomial in the directions, forward and backward.
/// Second derivatives in the series come from differences.
Reference by_recurrence(const Problem& problem);

/// The value, the alignment and the derivative of costs, one path at a time. gamma is positive.
Results by_enumeration(const Problem& problem);

/// Whether the band keeps a cell of an n x m pair.
bool in_band(const Problem& problem, Index n, Index m, Index i, Index j);

/// Whether a path may start in a cell, and whether it may end there, apart from any band.
bool is_start(const Problem& problem, Index i, Index j);
bool is_end(const Problem& problem, Index n, Index m, Index i, Index j);

/// A way into a cell, from the cell that lies so many rows and columns before it.
struct Way {
  Index rows;
  Index columns;
  Real weight;   ///< of the cell's cost
  Real penalty;  ///< with the warp penalty

  [[nodiscard]] bool starts() const { return rows + columns == 0; }
  [[nodiscard]] bool warps() const { return rows != columns; }
};

/// Starting, and then the moves that are allowed, in the order in which they win ties.
std::vector<Way> ways_of(const Problem& problem);

/// The part of by_recurrence that fills in `results.derivative`.
void add_derivative(const Problem& problem, Index index, Results& results);

}  // namespace softwarp::testing
