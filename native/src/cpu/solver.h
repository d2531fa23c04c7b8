// From a group of pairs to its results: the choice of cell, and what becomes of the odd pair.
#pragma once

#include "cpu/table.h"

namespace softwarp::cpu {

/// What one call wants of every group.
template <class T>
struct Solver {
  const Kernels<T>& kernels;
  kernel::Rule<T> rule;
  Index channels;
  int directions;
  Values values;
  Values gamma_gradient;
  Values penalty_gradient;

  [[nodiscard]] bool tallies() const { return gamma_gradient.given() || penalty_gradient.given(); }
  [[nodiscard]] Index cell_work() const { return (Index{1} << directions) + channels / 8; }

  [[nodiscard]] Demand demand(bool with_sink) const {
    return {kernels.lanes,
            sizeof(T),
            channels,
            cell_work(),
            with_sink || tallies(),
            directions == 0 && !tallies()};
  }

  /// `sink` may be null.
  void solve(const Group& group, Source<T>& source, Sink<T>* sink, const Crew& crew) const {
    // With one path the value is a plain sum, to which the soft cell only comes close.
    const bool hard = group.band.single_path() || !rule.admits(0, longest_path(group));
    const std::uint32_t out_of_range = attempt(group, hard, source, sink, crew);
    for (int member = 0; member < group.size; ++member) {
      if (((out_of_range >> member) & 1) != 0)
        attempt(group.only(member), true, source, sink, crew);
    }
  }

 private:
  /// Counts the cells past the matrix that the lanes also compute.
  static double longest_path(const Group& group) {
    return static_cast<double>(group.band.n + group.band.m + Index{2} * lane_rows * max_lanes);
  }

  /// Returns a bit for each member that the soft cell could not take, and that has no results yet.
  std::uint32_t attempt(const Group& group, bool hard, Source<T>& source, Sink<T>* sink,
                        const Crew& crew) const {
    constexpr T infinity = kernel::Format<T>::infinity;
    const Grid grid(group, kernels.lanes);
    std::array<bool, max_lanes> valid{};
    source.open(grid, valid.data());
    if (group.size == 1 && !valid[0]) {
      report(grid, 0, kernel::Format<double>::nan, {}, sink);
      return 0;
    }

    // Hard DTW is piecewise linear, so its derivatives past the first are 0.
    const bool backward = (sink != nullptr || tallies()) && !(hard && directions > 0);
    const Recurrence<T> recurrence{kernels,    rule,       hard, group.band.single_path(),
                                   directions, cell_work()};
    Table<T> table(grid, recurrence, source, backward, crew);
    table.forward();

    std::array<double, max_lanes> found{};
    std::uint32_t out_of_range = 0;
    bool any_path = false;
    for (int member = 0; member < group.size; ++member) {
      const T lowest = table.lowest(member);
      if (!valid[member] || lowest == -infinity) {
        found[member] = kernel::Format<double>::nan;
      } else if (hard) {
        found[member] = table.corner(member, 0);
        any_path |= found[member] < infinity;
      } else if (rule.admits(lowest, longest_path(group)) &&
                 rule.in_range(table.corner(member, 1))) {
        found[member] = rule.value(table.corner(member, 0), table.corner(member, 1));
        any_path = true;
      } else {
        out_of_range |= 1U << member;
      }
    }

    Tally tally{0, 0};
    if (any_path && sink != nullptr) sink->open(grid);
    if (any_path && backward) tally = table.backward(sink, tallies());
    for (int member = 0; member < group.size; ++member) {
      if (((out_of_range >> member) & 1) == 0) report(grid, member, found[member], tally, sink);
    }
    return out_of_range;
  }

  void report(const Grid& grid, int member, double value, Tally tally, Sink<T>* sink) const {
    Outcome outcome = Outcome::finite;
    if (std::isnan(value)) {
      outcome = Outcome::invalid;
      tally = {value, value};
    } else if (value == kernel::Format<double>::infinity) {
      outcome = Outcome::no_path;
      tally = {0, 0};
    }
    const Index index = grid.group.members[member].index;
    values.set(index, value);
    gamma_gradient.set(index, 0 - tally.entropy);
    penalty_gradient.set(index, tally.warps);
    if (sink != nullptr) sink->close(grid, member, outcome);
  }
};

}  // namespace softwarp::cpu
