// The three moves of a path, and what each costs.
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

/// One of something for each predecessor of (i, j).
template <class Item>
struct PerMove {
  Item diagonal;  ///< (i-1, j-1)
  Item up;        ///< (i-1, j): x moves alone
  Item left;      ///< (i, j-1): y moves alone

  /// As it is when x and y change places.
  [[nodiscard]] SOFTWARP_INLINE PerMove transposed() const { return {diagonal, left, up}; }
};

/// Applies a function to the items of each move.
template <class Function, class... Items>
SOFTWARP_INLINE auto per_move(const Function& function, const PerMove<Items>&... items) {
  return PerMove<decltype(function(items.up...))>{function(items.diagonal...),
                                                  function(items.up...), function(items.left...)};
}

enum class Weighting : std::uint8_t { ones, equal, unequal };

/// A move into (i, j) costs its weight times C(i, j), plus its penalty. A forbidden move has a
/// penalty of +inf, and the weight of one that is allowed.
struct MoveCosts {
  PerMove<double> weights{1, 1, 1};
  PerMove<double> penalties{0, 0, 0};

  [[nodiscard]] SOFTWARP_INLINE Weighting weighting() const {
    if (weights.up != weights.diagonal || weights.left != weights.diagonal)
      return Weighting::unequal;
    return weights.diagonal == 1 ? Weighting::ones : Weighting::equal;
  }

  [[nodiscard]] SOFTWARP_INLINE bool are_default() const {
    return weighting() == Weighting::ones && penalties.diagonal == 0 && penalties.up == 0 &&
           penalties.left == 0;
  }

  [[nodiscard]] SOFTWARP_INLINE bool symmetric() const {
    return weights.up == weights.left && penalties.up == penalties.left;
  }

  [[nodiscard]] SOFTWARP_INLINE MoveCosts transposed() const {
    return {weights.transposed(), penalties.transposed()};
  }

  /// With 0 for a forbidden move, which no path pays for.
  [[nodiscard]] SOFTWARP_INLINE PerMove<double> finite_penalties() const {
    return per_move([](double penalty) { return penalty > DBL_MAX ? 0 : penalty; }, penalties);
  }

  /// The same moves are allowed, and have no penalty.
  [[nodiscard]] SOFTWARP_INLINE MoveCosts unpenalised() const {
    return {weights,
            per_move([](double penalty) { return penalty > DBL_MAX ? penalty : 0; }, penalties)};
  }
};

}  // namespace softwarp::kernel
