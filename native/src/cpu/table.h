// The dynamic programme of one group: strips of tiles, forward and then backward.
#pragma once

#include "cpu/borders.h"
#include "cpu/choices.h"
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
  Index channels;
};

template <class T>
class Table {
 public:
  struct Backward {
    Sink<T>* sink;  ///< may be null
    bool tally;
    bool shows_cells;
    bool totals;         ///< whether the tally or the sink makes any
    Findings* findings;  ///< per member, to add those to
  };

  Table(const Grid& grid, const Method<T>& method, const Source<T>& source, Way back,
        const Threads& threads);

  void forward();

  /// Between the forward pass and the backward one: gives each member's findings their result.
  void conclude(const bool* valid, const Backward& pass) const;

  /// Whether the backward pass hands the sink paths, and not tiles.
  [[nodiscard]] bool follows_paths() const { return plan_.retained == Retained::choices; }

  /// For the general cells.
  [[nodiscard]] const Borders<T>& borders() const { return borders_; }

  void backward(const Backward& pass);

 private:
  /// One thread's tiles.
  struct TileBuffers {
    TileScratch<T> scratch;
    T* costs;
    T* weights;
    T* front;
    T* carry;
    T* unused_edge;

    // For the general cells.
    T* starts;
    T* border;  ///< a tile of states on the way forward, and of the ends' masses on the way back
    MoveTotals move_totals;
  };

  /// A bit for each of some members.
  using Members = std::uint32_t;

  void lay_out(detail::Arena& arena);
  template <class Sweep>
  void pipeline(Index turns, const Sweep& sweep);
  void forward_panel(Index begin, Index end);
  void await_edge(Index s, Index number, Pipeline::Turn& turn) const;
  void forward_strip(Index s, Pipeline::Turn& turn, TileBuffers& buffers, Worker& worker);
  void backward_strip(Index s, const Backward& pass, Pipeline::Turn& turn, TileBuffers& buffers,
                      Worker& worker);
  bool backward_tile(const Tile& tile, int first_fed, const T* weights, const Backward& pass,
                     TileBuffers& buffers) const;
  void advance(const Tile& tile, TileBuffers& buffers, T* below, T* weights, Members ending) const;
  [[nodiscard]] ForwardTile<T> part_of(const Tile& tile, kernel::Window ticks, TileBuffers& buffers,
                                       T* below, T* weights) const;
  void advance_general(const Tile& tile, TileBuffers& buffers, T* below, T* weights) const;
  Swept take_back(const Tile& tile, int first_fed, const T* weights, TileBuffers& buffers) const;
  Swept take_back_general(const Tile& tile, int first_fed, const T* weights, bool tally,
                          TileBuffers& buffers) const;
  void set_penalty_directions() const;
  void add_totals(const TileBuffers& buffers, Findings* findings) const;
  [[nodiscard]] kernel::Window ticks_fed(const Tile& tile, Members ending) const;
  [[nodiscard]] Members ending_in(Index s) const;
  void fill_unreached(T* states, Index count, int pitch) const;
  [[nodiscard]] const T* weights_of(const Tile& tile, Index number, TileBuffers& buffers) const;

  [[nodiscard]] const CellKernels<T>& kernels_of(kernel::CellKind kind) const {
    return (grid_.across ? method_.kernels.across : method_.kernels.skewed)[static_cast<int>(kind)];
  }

  /// A tile's alignment from one of its ticks. It lies over the costs, which are used by then.
  [[nodiscard]] Alignment<T> alignment_from(const TileBuffers& buffers, Index tick) const {
    T* first = buffers.costs + tick * grid_.slots;
    return {first, terms_ == 1 ? nullptr : first + tile_ticks * grid_.slots};
  }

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

  [[nodiscard]] Choices<T> choices() const { return {grid_, plan_, kept_}; }

  [[nodiscard]] T* kept_front(Index s, Index number) const {
    return kept_ + (plan_.strips[s].kept + number) * front_size_;
  }

  /// The tick at which a member's last cell is swept, in its last strip.
  [[nodiscard]] Index last_tick(int member) const {
    return grid_.band(member).m - 1 + grid_.row_delay(grid_.band(member).n - 1);
  }

  /// The place of that cell in a front or a carry, whose rows have `size` numbers to a lane.
  [[nodiscard]] Index last_slot(int member, int size) const {
    const Index last = grid_.band(member).n - 1;
    return last % lane_rows * size * grid_.lanes + grid_.lane(member, last);
  }

  [[nodiscard]] int phase(Index s, Index tick) const {
    return static_cast<int>((tick + s * (grid_.skew + 1)) % kernel::normalising_period);
  }

  [[nodiscard]] Tile tile_of(Index s, Index number) const {
    const Strip& strip = plan_.strips[s];
    const Index first = strip.first + number * tile_ticks;
    return {s, first, static_cast<int>(std::min<Index>(tile_ticks, strip.last - first))};
  }

  const Grid& grid_;
  Method<T> method_;
  const CellKernels<T>& cell_;
  const CellKernels<T>& inner_cell_;  ///< for the tiles in which no path starts or ends
  bool general_;
  Borders<T> borders_;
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
  T* unreached_front_ = nullptr;
  T* last_states_ = nullptr;         ///< [member][part]
  T* negligible_ = nullptr;          ///< [lane]
  T* penalty_directions_ = nullptr;  ///< [direction][move][lane]
};

}  // namespace softwarp::cpu
