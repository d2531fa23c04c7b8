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
      : grid_(grid), recurrence_(recurrence) {}

  void lay_out(detail::Arena& arena, bool backward);

  /// Before the forward pass, which may leave out the ends that are outside the band.
  void clear() const;

  /// Some ticks of a tile, counted from its first, in which no path starts or ends. They leave out
  /// little more than those in which some do.
  [[nodiscard]] kernel::Window inner_ticks(const Tile& tile) const;

  /// Fills a tile, and the ticks that a sweep reads ahead.
  void mark_starts(const Tile& tile, T* starts) const;

  /// `states` is [tick][row][part][lane].
  void keep_ends(const Tile& tile, const T* states) const;

  /// Finds a member's result, and readies the backward pass if there is one.
  void choose_end(int member, T lowest, T negligible, bool tally, Findings& findings) const;

  /// The ticks of a tile at which an end has mass. If there are none, its end is 0.
  [[nodiscard]] kernel::Window ticks_fed(const Tile& tile) const;

  /// `masses` is [tick][row][term][lane].
  void feed(const Tile& tile, T* masses) const;

  /// For the traced cell: the cost of the best path to each end, and the column where it starts.
  void write_profile(int member, const View<T, 2>& profile, const View<Index, 2>& begins) const;

 private:
  /// The cells of one row in a tile.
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

  /// The number of a stretch's first cell among the ends of all members.
  [[nodiscard]] Index end_number(const Stretch& stretch) const {
    return stretch.member * most_ends_ +
           grid_.band(stretch.member).end_number(stretch.row, stretch.column);
  }

  const Grid& grid_;
  const kernel::Recurrence<T>& recurrence_;
  Index most_ends_ = 0;  ///< of any member
  T* states_ = nullptr;  ///< [member][end][part]
  T* masses_ = nullptr;  ///< [member][end][term]
};

}  // namespace softwarp::cpu
