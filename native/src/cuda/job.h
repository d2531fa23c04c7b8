// What the kernels are handed: the arguments of a call, and the arrays of its workspace.
#pragma once

#include "batch.h"
#include "cuda/strip.h"
#include "kernel/rule.h"
#include "softwarp/cuda.h"

namespace softwarp::cuda {

/// gamma or the warp penalty.
struct Number {
  double given = 0;
  Scalar on_device;

  [[nodiscard]] SOFTWARP_INLINE double get() const {
    if (on_device.as_float != nullptr) return *on_device.as_float;
    return on_device.as_double == nullptr ? given : *on_device.as_double;
  }
};

/// One pass over a batch. The costs come from x and y or else from `planes`, and the alignment
/// goes to at most one of the series' gradients, `matrix` and `path`.
template <class T>
struct Task {
  detail::Batch batch;
  Number gamma;
  Number warp_penalty;

  Metric metric = Metric::sqeuclidean;
  View<const T, 3> x;
  View<const T, 3> y;
  View<const T, 3> planes[1 + max_directions];  ///< the costs, and then the directions
  int directions = 0;

  Values values;
  Gradients<T> gradients;
  View<T, 3> matrix;
  View<Index, 2> path;

  [[nodiscard]] SOFTWARP_INLINE bool on_series() const { return x.data != nullptr; }
  [[nodiscard]] SOFTWARP_INLINE Index channels() const { return x.shape[2]; }
  [[nodiscard]] SOFTWARP_INLINE bool tagged() const {
    return metric == Metric::euclidean || metric == Metric::cosine;
  }
  [[nodiscard]] SOFTWARP_INLINE bool slopes() const {
    return gradients.x.given() || gradients.y.given();
  }
  [[nodiscard]] SOFTWARP_INLINE bool tallies() const {
    return gradients.gamma.given() || gradients.warp_penalty.given();
  }
  [[nodiscard]] bool backward() const {
    return slopes() || tallies() || matrix.given() || path.given();
  }
};

enum class Outcome : std::uint8_t {
  pending,
  overflowed,  ///< the soft cell could not take it, and the hard one is to
  finite,
  no_path,  ///< the value is +inf, and the gradient 0
  invalid,  ///< both are NaN
};

/// What is known of a pair. The host never learns it.
template <class T>
struct Ledger {
  detail::Pair pair;
  kernel::Band band;
  kernel::Rule<T> rule;
  T scale;  ///< of the packed series
  bool hard;
  bool single_path;  ///< which is hard too
  Outcome outcome;
};

/// The sizes, in numbers, of what a sweep with some directions works on.
template <class T>
struct Sizes {
  int terms;  ///< of a mass or a weight
  int parts;  ///< of a state
  int front;
  int wake;
  int checkpoint;  ///< a front, and the edge above a tile
  int bench;       ///< the weights of a tile

  SOFTWARP_INLINE constexpr explicit Sizes(int directions)
      : terms(1 << directions),
        parts(1 + terms),
        front((lane_rows + 1) * parts * warp_size),
        wake((lane_rows + 2) * terms * warp_size),
        checkpoint(front + tile_ticks<T> * parts),
        bench(tile_ticks<T> * (3 * terms * strip_rows + 1)) {}
};

/// Sums under the alignment.
struct Tally {
  double entropy;
  double warps;  ///< moves that are not diagonal
};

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

  Ledger<T>* ledger = nullptr;
  T* x = nullptr;   ///< [plane][strip][slot]: the channels, and then the tags
  T* y = nullptr;   ///< [plane][column]
  T* gx = nullptr;  ///< laid out like those
  T* gy = nullptr;
  T* edges = nullptr;        ///< [panel][column][part]; the first is each strip's in turn
  T* mass = nullptr;         ///< [column][term], each strip's in turn
  T* fronts = nullptr;       ///< [strip], from one wave to the next
  T* wakes = nullptr;        ///< [strip]
  T* lowest = nullptr;       ///< [strip]: the least cost, or -inf for bad data
  Tally* tallies = nullptr;  ///< [strip][lane]
  T* checkpoints = nullptr;  ///< [strip of the panel][tile]
  T* benches = nullptr;      ///< [strip], for jets, whose weights do not fit in shared memory
  kernel::Window* visited = nullptr;  ///< [row], of a hard path
};

/// The pairs of a task that share the workspace at one time. Each has a seat in it.
template <class T>
struct Job {
  Task<T> task;
  Index first_pair = 0;
  Index pairs = 0;
  Arrays<T> arrays;  ///< those of seat 0
  Index seat_bytes = 0;

  template <class Item>
  SOFTWARP_INLINE Item* at(Index seat, Item* array) const {
    return reinterpret_cast<Item*>(reinterpret_cast<char*>(array) + seat * seat_bytes);
  }

  [[nodiscard]] SOFTWARP_INLINE Ledger<T>& ledger(Index seat) const {
    return *at(seat, arrays.ledger);
  }
};

/// One launch of the forward sweep.
struct Forward {
  Wave wave;
  Outcome of;        ///< the pairs that take part
  int run;           ///< the strips that each block does, one after the other
  Index first_kept;  ///< the strips from this one on leave checkpoints
};

/// The three runs of a divergence, and where their combination goes.
template <class T>
struct Divergence {
  Task<T> xy;
  Gradients<T> wanted;
  Values values;

  struct Self {
    View<double, 1> values;
    Gradients<T> gradients;
  } xx, yy;
};

template <class T>
struct Softmin {
  View<const T, 2> a;
  Number gamma;
  Values values;
  View<T, 2> weights;
};

}  // namespace softwarp::cuda
