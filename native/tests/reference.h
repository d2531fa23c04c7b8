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

/// The part of by_recurrence that fills in `results.derivative`.
void add_derivative(const Problem& problem, Index index, Results& results);

}  // namespace softwarp::testing
