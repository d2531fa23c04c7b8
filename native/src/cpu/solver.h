// From a group of pairs to their results, those with bad data, no path or an overflow included.
#pragma once

#include "core/task.h"
#include "cpu/table.h"

namespace softwarp::cpu {

template <class T>
struct Solver {
  const detail::Task<T>& task;
  const Kernels<T>& kernels;
  const kernel::Parameters<T>& parameters;

  [[nodiscard]] Workload workload() const {
    return {kernels.lanes, sizeof(T),       task.channels(),
            cell_work(),   task.backward(), task.direction_count == 0 && !task.wants_tally()};
  }

  /// `sink` may be null.
  void solve(const Group& group, Source<T>& source, Sink<T>* sink, const Threads& threads) const {
    const auto recurrence = Recurrence::of(parameters, group.band, task.direction_count);
    const std::uint32_t overflowed = attempt(group, recurrence, source, sink, threads);
    for (int member = 0; member < group.size; ++member) {
      if (((overflowed >> member) & 1) == 0) continue;
      attempt(group.only(member), recurrence.after_overflow(), source, sink, threads);
    }
  }

 private:
  using Recurrence = kernel::Recurrence<T>;

  [[nodiscard]] Index cell_work() const {
    return (Index{1} << task.direction_count) + task.channels() / 8;
  }

  /// Returns a bit for each member that overflowed, and so has no results yet.
  std::uint32_t attempt(const Group& group, const Recurrence& recurrence, Source<T>& source,
                        Sink<T>* sink, const Threads& threads) const {
    const Grid grid(group, kernels.lanes);
    std::array<bool, max_lanes> valid{};
    source.open(grid, valid.data());
    if (group.size == 1 && !valid[0]) {
      report(grid, 0, {}, {}, sink);
      return 0;
    }

    const bool backward = task.backward() && recurrence.has_derivative(task.direction_count);
    Table<T> table(grid, {recurrence, kernels, task.direction_count, cell_work()}, source, backward,
                   threads);
    table.forward();

    std::array<kernel::Result, max_lanes> results;
    bool any_path = false;
    for (int member = 0; member < group.size; ++member) {
      if (valid[member]) results[member] = table.result(member);
      any_path |= results[member].outcome == Outcome::finite;
    }

    Tally tally{0, 0};
    if (any_path && sink != nullptr) sink->open(grid);
    if (any_path && backward) {
      const T negligible = kernel::negligible_mass<T>(group.band, task.shows_cells());
      tally = table.backward({sink, task.wants_tally(), negligible});
    }
    std::uint32_t overflowed = 0;
    for (int member = 0; member < group.size; ++member) {
      if (results[member].outcome == Outcome::overflowed) overflowed |= 1U << member;
      else report(grid, member, results[member], tally, sink);
    }
    return overflowed;
  }

  void report(const Grid& grid, int member, kernel::Result result, Tally tally,
              Sink<T>* sink) const {
    const Index index = grid.group.members[member].index;
    task.values.set(index, result.value);
    task.report(index, result.outcome, tally);
    if (sink != nullptr) sink->close(grid, member, result.outcome);
  }
};

}  // namespace softwarp::cpu
