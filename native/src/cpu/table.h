// The dynamic programme of one group: strips of tiles, forward and then backward.
#pragma once

#include "cpu/pipeline.h"
#include "cpu/plan.h"
#include "cpu/schedule.h"
#include "cpu/source_sink.h"
#include "kernel/sweep.h"

namespace softwarp::cpu {

/// What a table sweeps with.
template <class T>
struct Method {
  const kernel::Recurrence<T>& recurrence;
  const Kernels<T>& kernels;
  int directions;
  Index cell_work;  ///< what a cell counts for in Worker::advance
};

template <class T>
class Table {
 public:
  struct Backward {
    Sink<T>* sink;  ///< may be null
    bool tally;     ///< which is not for pairs that go across
    T negligible;
  };

  Table(const Grid& grid, const Method<T>& method, const Source<T>& source, bool backward,
        const Threads& threads);

  void forward();

  /// Between the forward pass and the backward one.
  [[nodiscard]] kernel::Result result(int member) const;

  Tally backward(const Backward& pass);

 private:
  /// One thread's tiles.
  struct TileBuffers {
    TileScratch<T> scratch;
    T* costs;
    T* weights;
    T* front;
    T* carry;
    T* unused_edge;
  };

  void lay_out(detail::Arena& arena);
  template <class Sweep>
  void pipeline(Index turns, const Sweep& sweep);
  void forward_panel(Index begin, Index end);
  void await_edge(Index s, Index number, Pipeline::Turn& turn) const;
  void forward_strip(Index s, Pipeline::Turn& turn, TileBuffers& buffers, Worker& worker);
  void backward_strip(Index s, const Backward& pass, Pipeline::Turn& turn, TileBuffers& buffers,
                      Worker& worker);
  void advance(const Tile& tile, TileBuffers& buffers, T* below, T* weights) const;
  void fill_unreached(T* states, Index count, int pitch) const;
  [[nodiscard]] const T* weights_of(const Tile& tile, Index number, TileBuffers& buffers) const;

  /// The edge above strip `s`, at a column.
  [[nodiscard]] T* edge(Index s, Index column) const {
    const Strip& strip = plan_.strips[s];
    return edges_ + (strip.edge + column - strip.origin) * parts_ * grid_.pitch;
  }

  /// The mass that crosses that edge.
  [[nodiscard]] T* mass(Index s, Index column) const {
    const Index place = threads_.count == 1 ? s & 1 : s % (threads_.count + 1);
    const Index offset = place * plan_.widest_edge + column - plan_.strips[s].origin;
    return masses_ + offset * terms_ * grid_.pitch;
  }

  [[nodiscard]] T* kept_weights(const Tile& tile) const {
    const Strip& strip = plan_.strips[tile.strip];
    return kept_ + (strip.kept + tile.first - strip.first) * weights_per_tick_;
  }

  [[nodiscard]] T* kept_front(Index s, Index number) const {
    return kept_ + (plan_.strips[s].kept + number) * front_size_;
  }

  [[nodiscard]] Tile tile_of(Index s, Index number) const {
    const Strip& strip = plan_.strips[s];
    const Index first = strip.first + number * tile_ticks;
    return {s, first, static_cast<int>(std::min<Index>(tile_ticks, strip.last - first))};
  }

  const Grid& grid_;
  Method<T> method_;
  const CellKernels<T>& cell_;
  const Source<T>& source_;
  const Threads& threads_;
  int terms_;  ///< of a mass or a weight
  int parts_;  ///< of a state
  int front_size_;
  int carry_size_;
  int weights_per_tick_;
  Plan plan_;

  T* edges_ = nullptr;   ///< [column][part][pitch]
  T* masses_ = nullptr;  ///< a ring of edges for the backward pass: [column][term][pitch]
  T* kept_ = nullptr;
  TileBuffers* buffers_ = nullptr;
  Pipeline::Progress* progress_ = nullptr;
  const T* last_front_ = nullptr;  ///< holds the last cell
};

}  // namespace softwarp::cpu
