// What the kernels are handed: the arguments of a call, and the arrays of its workspace.
#pragma once

#include "core/divergence.h"
#include "cuda/strip.h"

namespace softwarp::cuda {

using detail::Divergence;
using detail::Softmin;
using detail::Task;
using kernel::Outcome;
using kernel::Tally;

static_assert(strip_rows <= kernel::overrun_cells);

/// What the device knows of a pair. The host never learns it.
template <class T>
struct PairInfo {
  detail::Pair pair;
  kernel::Band band;
  kernel::Recurrence<T> recurrence;
  T scale;  ///< of the packed series
  Outcome outcome;
  struct {
    kernel::Result result;
    double entropy;
  } ending;  ///< of the choice among its end cells, if the task is general
};

template <class T>
SOFTWARP_INLINE bool awaits_sweep(const PairInfo<T>& info) {
  return info.outcome == Outcome::pending || info.outcome == Outcome::overflowed;
}

/// The sizes, in numbers, of what a sweep with some directions works on, whichever cell it gets.
template <class T>
struct Sizes : kernel::CellTraits {
  int front = (lane_rows + 1) * parts * warp_size;
  int carry = (lane_rows + 2) * terms * warp_size;
  int checkpoint = front + tile_ticks<T> * parts;  ///< a front, and the edge above a tile
  int buffer = tile_ticks<T> * (3 * terms * strip_rows + 1);  ///< the weights of a tile

  SOFTWARP_INLINE constexpr explicit Sizes(int directions)
      : CellTraits(of(kernel::penalised_cell(directions))) {}
};

/// Some planes of numbers for each cell of a tile, [tick][plane][slot]. They take turns: first the
/// costs and directions, then the weights, and then the alignment in plane 0. One more number per
/// tick puts the ticks of a slot in different banks of shared memory.
template <class T, int Planes>
using TileNumbers = T[tile_ticks<T>][Planes * strip_rows + 1];

/// The packed y has `skew` columns before the first, and room for a tile to overrun the last.
inline constexpr int y_margin = 3 * warp_size;

/// The workspace of one pair.
///
/// The backward pass recomputes a tile's weights from its checkpoint. Where not all checkpoints
/// fit, the strips form panels: only the edges between those are kept, and each panel is swept
/// forward once more just before it is swept back.
template <class T>
struct Arrays {
  Index panel_strips = 0;
  Index strip_tiles = 0;  ///< the most that a strip can have
  Index x_stride = 0;     ///< from one plane to the next
  Index y_stride = 0;
  Index most_ends = 0;

  PairInfo<T>* info = nullptr;
  T* x = nullptr;   ///< [plane][strip][slot]: the channels, and then the tags
  T* y = nullptr;   ///< [plane][column]
  T* gx = nullptr;  ///< laid out like those
  T* gy = nullptr;
  TileNumbers<T, 1>* tiles = nullptr;  ///< [strip][tile], if they are stored: see device/stored.cuh
  bool* has_mass = nullptr;   ///< [strip][tile]: whether the backward sweep left an alignment there
  T* edges = nullptr;         ///< [panel][column][part]; the first is each strip's in turn
  T* mass = nullptr;          ///< [column][term], each strip's in turn
  T* fronts = nullptr;        ///< [strip], from one wave to the next
  T* carries = nullptr;       ///< [strip]
  T* lowest = nullptr;        ///< [strip]: the least cost, or -inf for bad data
  Tally* tallies = nullptr;   ///< [strip][lane]
  T* checkpoints = nullptr;   ///< [strip of the panel][tile]
  T* tile_buffers = nullptr;  ///< [strip], for jets, whose weights do not fit in shared memory
  kernel::Window* visited = nullptr;  ///< [row], of a hard path
  T* end_states = nullptr;            ///< [end][part], for the general cells
  T* end_masses = nullptr;            ///< [end][term]
};

/// The pairs of a task that share the workspace at one time, which are its members.
template <class T>
struct Job {
  Task<T> task;
  Index first_pair = 0;
  Index pairs = 0;
  Arrays<T> arrays;  ///< those of member 0
  Index pair_bytes = 0;

  template <class Item>
  SOFTWARP_INLINE Item* at(Index member, Item* array) const {
    return reinterpret_cast<Item*>(reinterpret_cast<char*>(array) + member * pair_bytes);
  }

  [[nodiscard]] SOFTWARP_INLINE PairInfo<T>& info(Index member) const {
    return *at(member, arrays.info);
  }
};

template <class T>
SOFTWARP_INLINE T negligible_mass(const Job<T>& job, const PairInfo<T>& info) {
  return kernel::negligible_mass(info.recurrence.parameters, info.band, job.task.shows_cells());
}

/// One launch of the forward sweep.
struct Forward {
  Wave wave;
  Outcome outcome;       ///< of the pairs that take part
  int strips_per_block;  ///< which it does one after the other
  Index first_kept;      ///< the strips from this one on leave checkpoints
};

}  // namespace softwarp::cuda
