// The textbook recurrence for one pair, from which measures.cpp builds the reference of each call.
#pragma once

#include "reference.h"

namespace softwarp::testing {

inline constexpr Real unreached = std::numeric_limits<Real>::infinity();

/// One series, or for costs the matrix that stands in for both.
struct Series {
  const Block& block;
  const Block& direction;  ///< may be empty
  Index index;
  Index steps;
  Real moved = 0;  ///< along the direction

  [[nodiscard]] Index channels() const { return block.shape[2]; }
  [[nodiscard]] double at_rest(Index step, Index channel) const {
    return block(index, step, channel);
  }
  Real operator()(Index step, Index channel) const {
    if (moved == 0 || direction.data.empty()) return at_rest(step, channel);
    return at_rest(step, channel) + moved * direction(index, step, channel);
  }

  /// With its direction.
  [[nodiscard]] bool finite() const;
};

/// A small change of a pair. Hard DTW keeps the path that it has without one.
struct Change {
  Real along = 0;  ///< how far the series move along their directions
  Real scale = 1;  ///< of the costs and all finite penalties
  Real lag = 0;    ///< times (i - j)^2 / (n * m), is added to each cost
};

/// A value and its gradients.
struct Solution {
  Real value;
  Real grad_gamma;
  Real grad_warp_penalty;
  Real magnitude;  ///< see Reference
  std::vector<Real> grad_a;
  std::vector<Real> grad_b;
};

/// Soft-DTW of a with b. It also writes entry `pair` of `alignment`, unless that is null.
Solution solve(const Problem& problem, const Series& a, const Series& b, const Change& change = {},
               Block* alignment = nullptr, Index pair = 0);

}  // namespace softwarp::testing
