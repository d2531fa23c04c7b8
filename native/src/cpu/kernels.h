// The boundary between the code that is compiled once and the code for each instruction set.
//
// They meet at a tile: up to `tile_ticks` ticks of one strip, small enough to stay in the L1 cache.
// A tile of costs or of alignments is laid out [tick][row][lane], and one of transition weights
// [tick][row][move][term][lane]. A slot is one row of one lane: row * lanes + lane.
#pragma once

#include <cstdint>

#include "cpu/series/kernels.h"
#include "kernel/layouts.h"
#include "kernel/recurrence.h"

namespace softwarp::cpu {

using kernel::lane_rows;
using kernel::Outcome;
using kernel::Tally;
inline constexpr int tile_ticks = 32;
inline constexpr int max_lanes = 16;
static_assert(2 * lane_rows * max_lanes <= kernel::overrun_cells);

/// A forward sweep reads its costs this many ticks early, so also past the end of its tile.
inline constexpr int ticks_ahead = 1;

template <class T>
struct ForwardTile {
  const kernel::Parameters<T>* parameters;
  int ticks;
  int phase;
  T* front;        ///< a kernel::Front, which is advanced
  const T* above;  ///< see kernel::sweep_forward
  T* below;
  const T* costs;  ///< followed by one whole tile per direction
  T* weights;      ///< null if they are not wanted

  // For a hard cell whose state is R alone, in place of the weights; or null. See choices.h.
  T* choices;
  int ticks_done;  ///< of the tile that those belong to

  // For the general cells. The first two are null where no path starts or ends: see
  // `has_inner_sweep`, `can_keep_ends` and `has_bare_border`.
  const T* starts;     ///< the last plane of the costs
  T* states;           ///< gets each cell's, normalised: [tick][row][part][lane]
  unsigned rows_kept;  ///< a bit for each row whose states are wanted
  const T* penalty_directions;
};

/// The first and the last term of the jet of each cell's alignment.
template <class T>
struct Alignment {
  T* mass;
  T* change;  ///< null for a cell that has no directions
};

/// Sums under the alignment, over the cells of each lane.
struct LaneTotals {
  double entropy[2][max_lanes];  ///< as in kernel::Tally, and then the last term of its jet
  double side_moves[2][max_lanes];
  double weighed[max_lanes];  ///< whatever a sink gives to `weigh`
};

/// The same for the general cells, which count each move.
struct MoveTotals {
  double entropy[2][max_lanes];
  kernel::PerMove<double[max_lanes]> moves[2];
};

template <class T>
struct BackwardTile {
  int ticks;
  int phase;
  int first_fed;   ///< no mass comes from below before this tick, so the sweep may end there
  T* carry;        ///< a kernel::Carry, which is taken back
  const T* below;  ///< see kernel::sweep_backward
  T* above;
  const T* weights;
  const T* negligible;  ///< [lane]
  Alignment<T> alignment;

  // For the general cells.
  const kernel::Parameters<T>* parameters;
  const T* fed;  ///< the mass of the paths that end in each cell, [tick][row][term][lane]; or null
  MoveTotals* totals;  ///< null if they are not wanted
};

/// How a backward sweep ended.
struct Swept {
  int first;  ///< before this tick the tile has no mass, and was not written
  bool carrying;
};

/// The arguments of kernel::Ends.
template <class T>
struct EndCells {
  const kernel::Recurrence<T>* recurrence;
  const T* states;
  int pitch;
  Index count;
  T* masses;                 ///< null if there is no backward pass
  const double* negligible;  ///< [lane]
  bool tally;
};

/// Its results, for each lane.
struct EndChoices {
  double lead[max_lanes];
  double total[max_lanes];
  double entropy[2][max_lanes];  ///< only for a tally
};

/// The sweeps of one type of cell.
template <class T>
struct CellKernels {
  void (*forward)(const ForwardTile<T>&);
  Swept (*backward)(const BackwardTile<T>&);
  /// Null for more than one direction, and for a general cell, whose backward sweep does this.
  void (*tally)(const T* weights, const Alignment<T>&, int ticks, LaneTotals&);
  EndChoices (*choose_ends)(const EndCells<T>&);  ///< null but for a general cell
};

/// Jets of more directions are too rare to be worth building for each layout and width.
SOFTWARP_INLINE constexpr bool has_every_layout(int directions) { return directions <= 1; }

/// Nor are the rarer general cells worth building twice. All their ticks are swept as if at a
/// border.
SOFTWARP_INLINE constexpr bool has_inner_sweep(kernel::CellKind kind) {
  return kind != kernel::CellKind::general_single_path &&
         (kind < kernel::CellKind::general_jet1 || kind > kernel::CellKind::general_jet4);
}

/// Whether an inner cell also serves the ticks in which paths end, if none starts. It is built for
/// the commonest alone.
SOFTWARP_INLINE constexpr bool can_keep_ends(kernel::CellKind kind) {
  return kind == kernel::CellKind::soft;
}

/// Whether a sweep at a border can do without the weights. Open ends spend much of their time
/// there.
SOFTWARP_INLINE constexpr bool has_bare_border(kernel::CellKind kind) {
  return can_keep_ends(kind) || kind == kernel::CellKind::general_soft ||
         kind == kernel::CellKind::traced;
}

/// first * first_share + second * second_share + offset, with the last three for each lane.
template <class T>
struct Blend {
  T first_share[max_lanes];
  T second_share[max_lanes];
  T offset[max_lanes];
};

template <class T>
struct Kernels {
  int lanes;
  T unit;
  CellKernels<T> skewed[kernel::cell_kinds];  ///< by CellKind
  CellKernels<T> across[kernel::cell_kinds];  ///< see `has_every_layout`
  MetricKernels<T> metrics[kernel::metric_count];
  UnitKernels<T> narrow_units;
  UnitKernels<T> wide_units;

  /// From the first of some masses that is not 0 to the last. It reads whole vectors.
  kernel::Window (*with_mass)(const T* masses, int count);
  /// Gives a cost of +inf to the ticks outside each slot's [begin, end). All real rows are
  /// `inside` at some ticks, which it need not look at.
  void (*forbid)(T* costs, int first, int ticks, kernel::Window inside, const std::int32_t* begin,
                 const std::int32_t* end);
  /// Fills a tile from one run of numbers per slot, `ticks` rounded up to a multiple of `lanes`
  /// long. Lowers each lane's `lowest` to the least of them, counting NaN as -inf.
  void (*gather)(const T* const* runs, int ticks, T* tile, T* lowest);
  /// The reverse, times `factor` to the power `power`.
  void (*scatter)(const T* tile, int ticks, T factor, int power, T* const* runs);
  /// to[k] += factor * from[k] for k under `count`.
  void (*add_scaled)(const T* from, T factor, Index count, T* to);
  /// to[k * stride + lane] = runs[lane][k] for k under `count`, which is `lanes` or more.
  void (*interleave)(const T* const* runs, Index count, T* to, Index stride);

  /// Fills a tile with (i - j)^2, given i - j for each lane's first cell.
  void (*lags)(const T* first, int ticks, T* tile);
  void (*blend)(const Blend<T>&, const T* first, const T* second, int ticks, T* tile);
  /// Adds up mass * values, where there is mass.
  void (*weigh)(const T* mass, const T* values, int ticks, LaneTotals&);
  /// Drops each mass so small that a whole row or column of them is under one rounding error, and
  /// finds the ticks of each lane that have more.
  void (*prune)(const Alignment<T>&, const T* negligible, int ticks, T* begin, T* end);
};

/// What one instruction set's translation unit exports.
struct InstructionSet {
  const char* name;
  Kernels<float> float32;
  Kernels<double> float64;
  /// The same arithmetic on half as many lanes, for work that would leave lanes idle; or null.
  const InstructionSet* half;
};

extern const InstructionSet scalar;
extern const InstructionSet avx2;
extern const InstructionSet avx512;
extern const InstructionSet avx512_half;
extern const InstructionSet neon;

}  // namespace softwarp::cpu
