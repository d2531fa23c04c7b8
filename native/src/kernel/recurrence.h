// The policy around the cell, which both back ends follow: which cell sweeps a pair, what its last
// state says, and how much mass the backward pass may drop.
#pragma once

#include "kernel/band.h"
#include "kernel/jet.h"

namespace softwarp::kernel {

/// The jets come last, in the order of their numbers of directions.
enum class CellKind : std::uint8_t { hard, single_path, soft, penalised, jet1, jet2, jet3, jet4 };
inline constexpr int cell_kinds = static_cast<int>(CellKind::jet4) + 1;

/// Returns `function(cell)`, where only the type of the cell counts.
template <class L, bool Divided = true, class Function>
SOFTWARP_INLINE constexpr auto with_cell(CellKind kind, const Function& function) {
  switch (kind) {
    case CellKind::hard: return function(HardCell<L>{});
    case CellKind::single_path: return function(SinglePathCell<L>{});
    case CellKind::soft: return function(SoftCell<L, false, Divided>{});
    case CellKind::penalised: return function(SoftCell<L, true, Divided>{});
    case CellKind::jet1: return function(JetCell<L, 1>{});
    case CellKind::jet2: return function(JetCell<L, 2>{});
    case CellKind::jet3: return function(JetCell<L, 3>{});
    case CellKind::jet4: return function(JetCell<L, 4>{});
  }
  __builtin_unreachable();
}

/// No cell with so many directions has a larger state than this one.
SOFTWARP_INLINE constexpr CellKind penalised_cell(int directions) {
  return static_cast<CellKind>(static_cast<int>(CellKind::penalised) + directions);
}

/// What a cell declares, for code that is not compiled once for each.
struct CellTraits {
  int parts;  ///< the numbers in a state
  int terms;  ///< the numbers in a weight or a mass
  bool hard;

  static SOFTWARP_INLINE constexpr CellTraits of(CellKind kind) {
    return with_cell<ScalarArithmetic<double>>(kind, [](auto cell) {
      using Cell = decltype(cell);
      return CellTraits{Cell::State::size, Cell::Weight::size, Cell::hard};
    });
  }
};

enum class Outcome : std::uint8_t {
  pending,     ///< not swept yet
  overflowed,  ///< out of the soft cell's range, so the hard cell must sweep it again
  finite,
  no_path,  ///< the value is +inf, and the gradient 0
  invalid,  ///< both are NaN
};

struct Result {
  Outcome outcome = Outcome::invalid;
  double value = Format<double>::nan;
};

/// Sums under the alignment, which give the gradients in gamma and the warp penalty.
struct Tally {
  double entropy;
  double side_moves;  ///< the moves that are not diagonal

  SOFTWARP_INLINE void add(const Tally& other) {
    entropy += other.entropy;
    side_moves += other.side_moves;
  }
};

/// The most cells past the matrix that the lanes of any back end add to a path.
inline constexpr int overrun_cells = 128;

/// The recurrence of one pair.
template <class T>
struct Recurrence {
  Parameters<T> parameters;
  double longest_path;
  CellKind kind;
  CellTraits cell;

  static SOFTWARP_INLINE Recurrence of(const Parameters<T>& parameters, const Band& band,
                                       int directions) {
    const auto longest_path = static_cast<double>(band.n + band.m + overrun_cells);
    CellKind kind = penalised_cell(directions);
    // With one path the value is a plain sum, to which the soft cell only comes close.
    if (band.single_path()) kind = CellKind::single_path;
    else if (!parameters.admits(0, longest_path)) kind = CellKind::hard;
    else if (directions == 0 && parameters.penalty == 0) kind = CellKind::soft;
    return {parameters, longest_path, kind, CellTraits::of(kind)};
  }

  [[nodiscard]] SOFTWARP_INLINE Recurrence after_overflow() const {
    return {parameters, longest_path, CellKind::hard, CellTraits::of(CellKind::hard)};
  }

  /// Hard DTW is piecewise linear, so its derivatives past the first are 0 and need no sweep.
  [[nodiscard]] SOFTWARP_INLINE bool has_derivative(int directions) const {
    return !cell.hard || directions == 0;
  }

  /// One part of the state from which all paths start, or else of one that no path reaches.
  [[nodiscard]] SOFTWARP_INLINE T boundary(bool origin, int part) const {
    return with_cell<ScalarArithmetic<T>>(
        kind, [&](auto type) { return decltype(type)::boundary(origin, part); });
  }

  /// Reads the last cell's state, whose parts lie `stride` apart. `lowest` is the pair's least cost
  /// if that is negative, and -inf for bad data.
  [[nodiscard]] SOFTWARP_INLINE Result result(const T* state, int stride, T lowest) const {
    if (lowest == -Format<T>::infinity) return {};
    return with_cell<ScalarArithmetic<T>>(kind, [&](auto type) {
      using Cell = decltype(type);
      if constexpr (!Cell::hard) {
        if (!parameters.admits(lowest, longest_path) || !Cell::in_range(state, stride)) {
          return Result{Outcome::overflowed};
        }
      }
      const double value = Cell::value(parameters, state, stride);
      if (value != value) return Result{};
      return Result{value == Format<double>::infinity ? Outcome::no_path : Outcome::finite, value};
    });
  }
};

/// None of a small pair's mass is dropped, so that it has the same bits in every layout.
SOFTWARP_INLINE bool is_small(std::int64_t n, std::int64_t m) { return n * m <= 128 * 128; }

/// The backward pass skips a tile that no more mass than this enters. Such mass leaves along the
/// two sides of the corridor that carries the rest, so all of it together is a small fraction of
/// one rounding error. Nothing is skipped for an output that `shows_cells`.
template <class T>
SOFTWARP_INLINE T negligible_mass(const Band& band, bool shows_cells) {
  if (shows_cells || is_small(band.n, band.m)) return 0;
  return Format<T>::epsilon / static_cast<T>(64 * (band.n + band.m));
}

}  // namespace softwarp::kernel
