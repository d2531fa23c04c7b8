// The boundary between the code that is compiled once and the code for each instruction set.
//
// They meet at a tile: up to `tile_ticks` ticks of one strip, small enough to stay in the L1 cache.
// A tile of costs or of alignments is laid out [tick][row][lane], and one of transition weights
// [tick][row][move][term][lane]. A slot is one row of one lane: row * lanes + lane.
#pragma once

#include <cstdint>

#include "kernel/layouts.h"
#include "kernel/metrics.h"
#include "kernel/recurrence.h"

namespace softwarp::cpu {

using kernel::lane_rows;
using kernel::Outcome;
using kernel::Tally;
inline constexpr int tile_ticks = 32;
inline constexpr int max_lanes = 16;
static_assert(2 * lane_rows * max_lanes <= kernel::overrun_cells);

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
};

template <class T>
struct BackwardTile {
  int ticks;
  T* carry;        ///< a kernel::Carry, which is taken back
  const T* below;  ///< see kernel::sweep_backward
  T* above;
  const T* weights;
  T* alignment;  ///< gets the last term of each cell's jet
};

/// Packed series. A metric's tags follow the channels as one more.
template <class T>
struct SeriesTile {
  int ticks;
  Index channels;
  Index y_stride;  ///< from one channel of y to the next
  const T* x;      ///< [channel][slot]
  const T* y;      ///< [channel][column][pitch], from the bottom lane's first column
};

template <class T>
struct MetricKernels {
  /// May read and write past `ticks`, up to a multiple of 4.
  void (*costs)(const SeriesTile<T>&, T* costs);
  /// Adds to gradients that are laid out like x and y, if not null. Overwrites the alignment.
  void (*gradients)(const SeriesTile<T>&, T* alignment, T* gx, T* gy);
};

/// The sweeps of one type of cell.
template <class T>
struct CellKernels {
  void (*forward)(const ForwardTile<T>&);
  void (*backward)(const BackwardTile<T>&);
};

template <class T>
struct LayoutKernels {
  CellKernels<T> cells[kernel::cell_kinds];  ///< by CellKind; across has no jets
  MetricKernels<T> metrics[kernel::metric_count];
};

template <class T>
struct Kernels {
  int lanes;
  T unit;
  LayoutKernels<T> skewed;
  LayoutKernels<T> across;

  /// Gives a cost of +inf to the ticks outside each slot's [begin, end).
  void (*forbid)(T* costs, int first, int ticks, const std::int32_t* begin,
                 const std::int32_t* end);
  /// Fills a tile from one run of numbers per slot, `ticks` rounded up to a multiple of `lanes`
  /// long. Lowers each lane's `lowest` to the least of them, counting NaN as -inf.
  void (*gather)(const T* const* runs, int ticks, T* tile, T* lowest);
  /// The reverse, times `factor` to the power `power`.
  void (*scatter)(const T* tile, int ticks, T factor, int power, T* const* runs);
  Tally (*tally)(const T* weights, const T* alignment, int ticks);

  [[nodiscard]] SOFTWARP_INLINE const LayoutKernels<T>& layout(bool is_across) const {
    return is_across ? across : skewed;
  }
};

/// What one instruction set's translation unit exports.
struct InstructionSet {
  const char* name;
  Kernels<float> float32;
  Kernels<double> float64;
};

extern const InstructionSet scalar;
extern const InstructionSet avx2;
extern const InstructionSet avx512;
extern const InstructionSet neon;

}  // namespace softwarp::cpu
