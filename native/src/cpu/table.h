// The dynamic programme of one group: strips of tiles, forward and then backward.
#pragma once

#include "cpu/ends.h"
#include "cpu/plan.h"
#include "cpu/relay.h"
#include "cpu/schedule.h"
#include "kernel/sweep.h"

namespace softwarp::cpu {

template <class T>
struct Recurrence {
  const Kernels<T>& kernels;
  const kernel::Rule<T>& rule;
  bool hard;
  bool single_path;  ///< which is hard too
  int directions;
  Index cell_work;  ///< what a cell counts for in Worker::advance

  [[nodiscard]] const CellKernels<T>& cell(bool across) const {
    const LayoutKernels<T>& layout = across ? kernels.across : kernels.skewed;
    if (hard) return single_path ? layout.single_path : layout.hard;
    return directions == 0 && rule.penalty == 0 ? layout.unpenalised : layout.soft[directions];
  }
};

template <class T>
class Table {
 public:
  Table(const Grid& grid, const Recurrence<T>& recurrence, const Source<T>& source, bool backward,
        const Crew& crew);

  void forward();

  /// Part `part` of the last cell's state.
  [[nodiscard]] T corner(int member, int part) const { return corners_[member][part]; }

  /// What the source reported in Desk::lowest.
  [[nodiscard]] T lowest(int member) const;

  /// `sink` may be null. The tally is 0 unless asked for, and is not for pairs that go across.
  Tally backward(Sink<T>* sink, bool tally);

 private:
  /// One thread's tiles.
  struct Bench {
    Desk<T> desk;
    T* costs;
    T* weights;
    T* alignment;
    T* front;
    T* wake;
    T* unused_edge;
  };

  struct Backward {
    Sink<T>* sink;
    bool tally;
    T negligible;
  };

  void lay_out(detail::Carver& carver);
  template <class Sweep>
  void relay(Index turns, const Sweep& sweep);
  void forward_panel(Index begin, Index end);
  void await_edge(Index s, Index number, Relay::Turn& turn) const;
  void forward_strip(Index s, Relay::Turn& turn, Bench& bench, Worker& worker);
  void backward_strip(Index s, const Backward& pass, Relay::Turn& turn, Bench& bench,
                      Worker& worker);
  void advance(const Tile& tile, Bench& bench, T* below, T* weights) const;
  void fill_unreached(T* states, Index count, int pitch) const;
  [[nodiscard]] const T* weights_of(const Tile& tile, Index number, Bench& bench) const;

  [[nodiscard]] T* edge(Index s, Index column) const;
  [[nodiscard]] T* mass(Index s, Index column) const;
  [[nodiscard]] T* kept_weights(const Tile& tile) const;
  [[nodiscard]] T* kept_front(Index s, Index number) const;
  [[nodiscard]] Tile tile_of(Index s, Index number) const;

  const Grid& grid_;
  const Recurrence<T>& recurrence_;
  const CellKernels<T>& cell_;
  const Source<T>& source_;
  const Crew& crew_;
  int terms_;  ///< of a mass or a weight
  int parts_;  ///< of a state
  int front_size_;
  int wake_size_;
  int weights_per_tick_;
  Plan plan_;

  T* edges_ = nullptr;   ///< [column][part][pitch]
  T* masses_ = nullptr;  ///< a ring of edges for the backward pass: [column][term][pitch]
  T* kept_ = nullptr;
  Bench* benches_ = nullptr;
  Relay::Mark* marks_ = nullptr;
  std::array<std::array<T, 2>, max_lanes> corners_;
};

}  // namespace softwarp::cpu
