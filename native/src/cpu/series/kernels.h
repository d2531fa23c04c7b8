// The part of cpu/kernels.h that works on series. packing.h describes the two forms that they take.
#pragma once

#include "kernel/metrics.h"

namespace softwarp::cpu {

/// A place in each of a pair's series, or in something laid out like them.
template <class T>
struct Both {
  T* x;
  T* y;
};

/// Narrow series, from the first cell of a tile.
template <class T>
struct NarrowTile {
  int ticks;
  Index channels;
  Index x_stride;  ///< from one channel to the next
  Index y_stride;
  Both<const T> steps;  ///< [channel][slot], and [channel][column][pitch] from the bottom lane's
};

template <class T>
struct NarrowKernels {
  /// Writes each cell's sum over the channels. Given a direction e, also that of slope(d) * e.
  /// May read and write past `ticks`, up to a multiple of 4.
  void (*sums)(const NarrowTile<T>&, Both<const T> direction, T* sums, T* products);
  /// Adds pull * slope(d) to the gradients that are not null.
  void (*add_slopes)(const NarrowTile<T>&, const T* pull, Both<T> gradients);
};

/// The cells of one lane, in wide series.
template <class T>
struct Patch {
  int rows;
  int columns;
  int lanes;      ///< of the tile that it is part of
  Index vectors;  ///< that hold a step's channels
  Index stride;   ///< from one step to the next
  Both<const T> steps;
  bool whole_rows;  ///< whether no other patch has its rows, whose gradients it then sets
};

/// As for narrow series. The tiles are given from the patch's first cell.
template <class T>
struct WideKernels {
  void (*sums)(const Patch<T>&, Both<const T> direction, T* sums, T* products);
  void (*add_slopes)(const Patch<T>&, const T* pull, Both<T> gradients);
};

/// A tile of sums, with the tags of its steps, which lie as one channel of narrow series does.
template <class T>
struct SumTile {
  int ticks;
  int pitch;
  Both<const T> tags;
  const T* sums;  ///< for a pull, they are read only if the metric bends
};

template <class T>
struct MetricKernels {
  NarrowKernels<T> skewed;
  NarrowKernels<T> across;
  WideKernels<T> wide;

  void (*costs)(const SumTile<T>&, T* costs);
  /// Turns products into the change of the costs along their direction.
  void (*changes)(const SumTile<T>&, T* products);
  /// Turns the alignment into the pull on slope(d).
  void (*pulls)(const SumTile<T>&, T* mass);
  /// Along a direction e: turns the alignment's change into the pull on slope(d), and the alignment
  /// into that on slope(e). `changes` are those of the costs.
  void (*curved_pulls)(const SumTile<T>&, const T* changes, T* mass_change, T* mass);
};

/// Steps in memory. A block is one vector of narrow steps, or one wide step, and has a vector in
/// each plane. The planes that follow its channels hold the fields of `UnitPlane`.
struct StepBlocks {
  Index count;
  Index block_stride;
  Index planes;
  Index plane_stride;
};

/// After the channels of a step of length 1, which was `largest` / `inverse_rest` long. After those
/// of its direction there is one plane: how fast that makes it grow, over its length.
enum UnitPlane : std::uint8_t { tag_plane, largest_plane, inverse_rest_plane, unit_planes };

/// For a metric that scales each step to length 1. All but the first work in place.
template <class T>
struct UnitKernels {
  /// Reads blocks that lie `from_stride` apart, perhaps in place. Returns whether they are finite.
  bool (*steps)(const StepBlocks&, const T* from, Index from_stride, T* steps);
  /// From a direction of the series to that of the unit steps.
  void (*direction)(const StepBlocks&, const T* steps, T* direction);
  /// From a gradient in the unit steps to that in the series.
  void (*gradient)(const StepBlocks&, const T* steps, T* gradient);
  /// The same for that gradient's change along a direction.
  void (*gradient_change)(const StepBlocks&, const T* steps, const T* direction, const T* gradient,
                          T* change);
};

}  // namespace softwarp::cpu
