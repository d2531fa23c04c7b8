// The policy around the cell, which both back ends follow: which cell sweeps a pair, what its last
// state says, and how much mass the backward pass may drop.
#pragma once

#include "kernel/band.h"
#include "kernel/inner_cells.h"
#include "kernel/jet.h"

namespace softwarp::kernel {

/// The default cells, the general ones, and those that are `inner_only`. Jets are in the order of
/// their numbers of directions.
enum class CellKind : std::uint8_t {
  hard,
  single_path,
  soft,
  penalised,
  jet1,
  jet2,
  jet3,
  jet4,
  general_hard,
  general_single_path,
  traced,  ///< hard, and keeps where each cell's best path started
  general_soft,
  weighted,
  general_jet1,
  general_jet2,
  general_jet3,
  general_jet4,
  monotonic_soft,
  symmetric_weighted,
  monotonic_hard,
  free_traced,
};
inline constexpr int cell_kinds = static_cast<int>(CellKind::free_traced) + 1;

/// A cell of one kind, of which only the type counts.
template <class L, CellKind Kind, Weights Form>
SOFTWARP_INLINE constexpr auto cell_of() {
  constexpr int plain = static_cast<int>(Kind) - static_cast<int>(CellKind::penalised);
  constexpr int general = static_cast<int>(Kind) - static_cast<int>(CellKind::weighted);
  if constexpr (Kind == CellKind::hard) return HardCell<L>{};
  else if constexpr (Kind == CellKind::single_path) return SinglePathCell<L>{};
  else if constexpr (plain <= 0) return SoftCell<L, Kind == CellKind::penalised, Form>{};
  else if constexpr (Kind <= CellKind::jet4) return JetCell<L, plain, SoftCell<L, true>>{};
  else if constexpr (Kind == CellKind::general_hard) return GeneralHardCell<L>{};
  else if constexpr (Kind == CellKind::general_single_path)
    return GeneralHardCell<L, Keeps::rounding>{};
  else if constexpr (Kind == CellKind::traced) return GeneralHardCell<L, Keeps::start>{};
  else if constexpr (Kind == CellKind::general_soft) return GeneralSoftCell<L, Form>{};
  else if constexpr (Kind == CellKind::weighted) return WeightedCell<L, Form>{};
  else if constexpr (Kind <= CellKind::general_jet4) return JetCell<L, general, WeightedCell<L>>{};
  else if constexpr (Kind == CellKind::monotonic_soft) return MonotonicSoftCell<L, Form>{};
  else if constexpr (Kind == CellKind::symmetric_weighted) return WeightedCell<L, Form, true>{};
  else if constexpr (Kind == CellKind::monotonic_hard)
    return FreeHardCell<L, false, Keeps::nothing>{};
  else return FreeHardCell<L, true, Keeps::start>{};
}

template <class L, CellKind Kind, Weights Form = Weights::divided>
using CellOf = decltype(cell_of<L, Kind, Form>());

/// Returns `function(cell)`, where only the type of the cell counts.
template <class L, class Function>
SOFTWARP_INLINE constexpr auto with_cell(CellKind kind, const Function& function) {
  switch (kind) {
    case CellKind::hard: return function(CellOf<L, CellKind::hard>{});
    case CellKind::single_path: return function(CellOf<L, CellKind::single_path>{});
    case CellKind::soft: return function(CellOf<L, CellKind::soft>{});
    case CellKind::penalised: return function(CellOf<L, CellKind::penalised>{});
    case CellKind::jet1: return function(CellOf<L, CellKind::jet1>{});
    case CellKind::jet2: return function(CellOf<L, CellKind::jet2>{});
    case CellKind::jet3: return function(CellOf<L, CellKind::jet3>{});
    case CellKind::jet4: return function(CellOf<L, CellKind::jet4>{});
    case CellKind::general_hard: return function(CellOf<L, CellKind::general_hard>{});
    case CellKind::general_single_path: return function(CellOf<L, CellKind::general_single_path>{});
    case CellKind::traced: return function(CellOf<L, CellKind::traced>{});
    case CellKind::general_soft: return function(CellOf<L, CellKind::general_soft>{});
    case CellKind::weighted: return function(CellOf<L, CellKind::weighted>{});
    case CellKind::general_jet1: return function(CellOf<L, CellKind::general_jet1>{});
    case CellKind::general_jet2: return function(CellOf<L, CellKind::general_jet2>{});
    case CellKind::general_jet3: return function(CellOf<L, CellKind::general_jet3>{});
    case CellKind::general_jet4: return function(CellOf<L, CellKind::general_jet4>{});
    case CellKind::monotonic_soft: return function(CellOf<L, CellKind::monotonic_soft>{});
    case CellKind::symmetric_weighted: return function(CellOf<L, CellKind::symmetric_weighted>{});
    case CellKind::monotonic_hard: return function(CellOf<L, CellKind::monotonic_hard>{});
    case CellKind::free_traced: return function(CellOf<L, CellKind::free_traced>{});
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
  double side_moves;        ///< the moves that are not diagonal
  PerMove<double> moves{};  ///< only the general cells count these

  SOFTWARP_INLINE void add(const Tally& other) {
    entropy += other.entropy;
    side_moves += other.side_moves;
    moves = per_move([](double own, double more) { return own + more; }, moves, other.moves);
  }
};

/// The most cells past the matrix that the lanes of any back end add to a path.
inline constexpr int overrun_cells = 128;

SOFTWARP_INLINE double longest_path_in(const Band& band) {
  return static_cast<double>(band.n + band.m + overrun_cells);
}

/// The cell that sweeps a pair. One that is `like_jets` has their bits, even with no direction.
template <class T>
SOFTWARP_INLINE CellKind cell_for(const Parameters<T>& parameters, const Band& band, int directions,
                                  bool like_jets = false) {
  // With one path the value is a plain sum, to which the soft cell only comes close.
  const bool soft = parameters.admits(0, longest_path_in(band));
  if (!parameters.general) {
    if (band.single_path()) return CellKind::single_path;
    if (!soft) return CellKind::hard;
    return directions == 0 && parameters.penalties.up == 0 ? CellKind::soft
                                                           : penalised_cell(directions);
  }
  const bool one_side = parameters.penalties.up == Format<T>::infinity ||
                        parameters.penalties.left == Format<T>::infinity;
  if (band.single_path() || (one_side && band.n == band.m && !band.has_slack())) {
    return CellKind::general_single_path;
  }
  if (!soft) return CellKind::general_hard;
  // Starting weighs a cost by 1, and with slack it competes with the moves.
  const bool one_start = band.x_slack.begin == 0 && band.y_slack.begin == 0;
  const bool alike =
      parameters.weighting == Weighting::ones ||
      (parameters.weighting == Weighting::equal && one_start && parameters.cost_scale == 1);
  if (directions == 0 && alike && !like_jets) return CellKind::general_soft;
  return static_cast<CellKind>(static_cast<int>(CellKind::weighted) + directions);
}

template <class T>
SOFTWARP_INLINE CellKind cell_after_overflow(const Parameters<T>& parameters) {
  return parameters.general ? CellKind::general_hard : CellKind::hard;
}

/// The recurrence of one pair, or of several that have the same cell.
template <class T>
struct Recurrence {
  Parameters<T> parameters;
  CellKind kind;
  CellTraits cell;

  static SOFTWARP_INLINE Recurrence of(const Parameters<T>& parameters, CellKind kind) {
    return {parameters, kind, CellTraits::of(kind)};
  }

  /// The quickest cell that has the same bits, wherever no path starts or ends.
  [[nodiscard]] SOFTWARP_INLINE CellKind inner_kind() const {
    const auto [diagonal, up, left] = parameters.penalties;
    if (kind == CellKind::weighted) {
      const bool symmetric = parameters.rates.up == parameters.rates.left &&
                             parameters.penalty_bits.up == parameters.penalty_bits.left;
      return symmetric ? CellKind::symmetric_weighted : kind;
    }
    if (parameters.weighting != Weighting::ones || diagonal != 0) return kind;
    const bool free = up == 0 && left == 0;
    const bool monotonic = up == Format<T>::infinity;
    if (kind == CellKind::general_soft) {
      if (monotonic) return CellKind::monotonic_soft;
      return free ? CellKind::soft : CellKind::penalised;
    }
    if (kind == CellKind::general_hard && free) return CellKind::hard;
    if (kind == CellKind::general_hard && monotonic && left == 0) return CellKind::monotonic_hard;
    return kind == CellKind::traced && free ? CellKind::free_traced : kind;
  }

  /// Hard DTW is piecewise linear, so its derivatives past the first are 0 and need no sweep.
  [[nodiscard]] SOFTWARP_INLINE bool has_derivative(int directions) const {
    return !cell.hard || directions == 0;
  }

  /// One part of the state from which all paths start, or else of one that no path reaches. The
  /// general cells start paths by themselves.
  [[nodiscard]] SOFTWARP_INLINE T boundary(bool origin, int part) const {
    return with_cell<ScalarArithmetic<T>>(kind, [&](auto type) {
      return decltype(type)::boundary(origin && !parameters.general, part);
    });
  }

  /// Reads the last cell's state, whose parts lie `stride` apart. `lowest` is the pair's least cost
  /// if that is negative, and -inf for bad data.
  [[nodiscard]] SOFTWARP_INLINE Result result(const Band& band, const T* state, int stride,
                                              T lowest) const {
    if (lowest == -Format<T>::infinity) return {};
    return with_cell<ScalarArithmetic<T>>(kind, [&](auto type) {
      using Cell = decltype(type);
      if constexpr (!Cell::hard) {
        if (!parameters.admits(lowest, longest_path_in(band)) || !Cell::in_range(state, stride)) {
          return Result{Outcome::overflowed};
        }
      }
      const double value = Cell::value(parameters, state, stride);
      if (value != value) return Result{};
      return Result{value == Format<double>::infinity ? Outcome::no_path : Outcome::finite, value};
    });
  }
};

/// One rounding error, over the negligible mass of as many cells as a pair has steps.
inline constexpr int rounding_over_negligible = 64;

/// The backward pass may drop a mass under this, and skip the cells that nothing else reaches. Such
/// mass leaves along the two sides of the corridor that carries the rest, so all of it together is
/// a small fraction of one rounding error. None is dropped for an output that `shows_cells`.
template <class T>
SOFTWARP_INLINE T negligible_mass(const Parameters<T>& parameters, const Band& band,
                                  bool shows_cells) {
  if (shows_cells) return 0;
  const T mass = Format<T>::epsilon / static_cast<T>(rounding_over_negligible * (band.n + band.m));
  if (parameters.weighting == Weighting::ones) return mass;
  return mass * (parameters.lightest() / parameters.heaviest());
}

}  // namespace softwarp::kernel
