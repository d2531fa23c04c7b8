// Where the paths of a group start and end, for the general cells.
//
// The ticks that hold such a cell get a plane that marks the starts, and leave all their states,
// from which those of the ends are kept. On the way back they get a tile of the mass that the ends
// feed.
#pragma once

#include "core/storage.h"
#include "cpu/source_sink.h"

namespace softwarp::cpu {

template <class T>
class Borders {
 public:
  Borders(const Grid& grid, const kernel::Recurrence<T>& recurrence)
      : grid_(grid), recurrence_(recurrence), width_(grid.ragged ? 1 : grid.pitch) {}

  void lay_out(detail::Arena& arena, bool backward);

  /// Before the forward pass, which leaves out ends outside the band, and past a member's last.
  void clear() const;

  /// Some ticks of a tile, counted from its first, in which no path starts or ends. They leave out
  /// little more than those in which some do.
  [[nodiscard]] kernel::Window inner_ticks(const Tile& tile) const;

  [[nodiscard]] bool has_starts(const Tile& tile) const;

  /// Fills a tile, and the ticks that a sweep reads ahead.
  void mark_starts(const Tile& tile, T* starts) const;

  /// A bit for each of a lane's rows that has an end in a tile.
  [[nodiscard]] unsigned rows_with_ends(const Tile& tile) const;

  /// `states` is [tick][row][part][lane].
  void keep_ends(const Tile& tile, const T* states) const;

  /// Finds each member's result, and readies the backward pass if there is one.
  void choose_ends(const CellKernels<T>& kernels, const T* lowest, bool shows_cells, bool tally,
                   Findings* findings) const;

  /// The ticks of a tile at which an end has mass. If there are none, its end is 0.
  [[nodiscard]] kernel::Window ticks_fed(const Tile& tile) const;

  /// `masses` is [tick][row][term][lane].
  void feed(const Tile& tile, T* masses) const;

  /// For the traced cell: the cost of the best path to each end, and the column where it starts.
  void write_profile(int member, const View<T, 2>& profile, const View<Index, 2>& begins) const;

 private:
  /// The cells of one row in a tile, for `width_` members from this one on.
  struct Stretch {
    int member;
    Index row;
    Index column;  ///< at tick `from`
    int from;
    int to;
  };

  template <class Visit>
  void each_start(const Tile& tile, const Visit& visit) const;
  template <class Visit>
  void each_end(const Tile& tile, const Visit& visit) const;
  template <class Visit>
  void visit_row(const Tile& tile, int member, Index i, kernel::Window columns,
                 const Visit& visit) const;

  /// The place of a stretch's first cell, in a tile whose cells have `size` numbers.
  [[nodiscard]] Index place(const Stretch& stretch, int size) const {
    const Index cell = Index{stretch.from} * lane_rows + stretch.row % lane_rows;
    return cell * size * grid_.lanes + grid_.lane(stretch.member, stretch.row);
  }

  /// The same among the ends.
  [[nodiscard]] Index end_place(const Stretch& stretch, int size) const {
    const Index end = grid_.band(stretch.member).end_number(stretch.row, stretch.column);
    return end * size * grid_.pitch + stretch.member;
  }

  const Grid& grid_;
  const kernel::Recurrence<T>& recurrence_;
  int width_;  ///< Members of one shape have their borders at the same ticks, side by side.
  Index most_ends_ = 0;  ///< of any member
  T* states_ = nullptr;  ///< [end][part][pitch]
  T* masses_ = nullptr;  ///< [end][term][pitch]
};

}  // namespace softwarp::cpu
