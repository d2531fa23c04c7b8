#include "cpu/borders.h"

#include "kernel/ends.h"

namespace softwarp::cpu {
namespace {

/// The team of kernel/ends.h.
struct OneThread {
  static constexpr int size = 1;
  static int rank() { return 0; }
  static double sum(double own) { return own; }
  static double least(double own) { return own; }
};

/// A start cell is marked by a positive number whose bits count its column, as a float's value
/// cannot count that far.
template <class T>
struct Mark {
  using Bits = typename kernel::Format<T>::Bits;
  static constexpr Bits least = Bits{1} << kernel::Format<T>::fraction_bits;

  static T of(Index column) { return kernel::bit_cast<T>(least + static_cast<Bits>(column)); }
  static Index column(T mark) { return static_cast<Index>(kernel::bit_cast<Bits>(mark) - least); }
};

}  // namespace

template <class T>
void Borders<T>::lay_out(detail::Arena& arena, bool backward) {
  for (int member = 0; member < grid_.shapes(); ++member) {
    most_ends_ = std::max(most_ends_, grid_.band(member).end_count());
  }
  states_ = arena.take<T>(grid_.group.size, most_ends_, recurrence_.cell.parts);
  if (backward) masses_ = arena.take<T>(grid_.group.size, most_ends_, recurrence_.cell.terms);
}

template <class T>
void Borders<T>::clear() const {
  const int parts = recurrence_.cell.parts;
  for (int part = 0; grid_.banded && part < parts; ++part) {
    const T unreached = recurrence_.boundary(false, part);
    for (Index end = 0; end < grid_.group.size * most_ends_; ++end) {
      states_[end * parts + part] = unreached;
    }
  }
}

template <class T>
template <class Visit>
void Borders<T>::visit_row(const Tile& tile, int member, Index i, kernel::Window columns,
                           const Visit& visit) const {
  const Index first = tile.first - grid_.row_delay(i);
  const Index from = std::max(columns.begin, first);
  const Index to = std::min(columns.end, first + tile.ticks);
  if (from >= to) return;
  visit(Stretch{member, i, from, static_cast<int>(from - first), static_cast<int>(to - first)});
}

/// Away from the first column, only the first row has any.
template <class T>
template <class Visit>
void Borders<T>::each_start(const Tile& tile, const Visit& visit) const {
  const Index top = tile.strip * grid_.strip_rows;
  const bool at_first_column = tile.first <= grid_.skew;
  if (top > 0 && !at_first_column) return;
  for (int member = 0; member < grid_.group.size; ++member) {
    const kernel::Band& band = grid_.band(member);
    const Index last = at_first_column ? band.x_slack.begin : 0;
    for (Index i = top; i <= last && i < top + grid_.strip_rows; ++i) {
      visit_row(tile, member, i, band.starts(i), visit);
    }
  }
}

/// Away from the last column, only the last row has any.
template <class T>
template <class Visit>
void Borders<T>::each_end(const Tile& tile, const Visit& visit) const {
  const Index top = tile.strip * grid_.strip_rows;
  if (top + grid_.strip_rows <= grid_.first_row_with_end) return;
  for (int member = 0; member < grid_.group.size; ++member) {
    const kernel::Band& band = grid_.band(member);
    const bool at_last_column = tile.first + tile.ticks >= band.m;
    const Index first = at_last_column ? band.first_row_with_end() : band.n - 1;
    for (Index i = std::max(first, top); i < std::min(band.n, top + grid_.strip_rows); ++i) {
      visit_row(tile, member, i, band.ends(i), visit);
    }
  }
}

template <class T>
kernel::Window Borders<T>::inner_ticks(const Tile& tile) const {
  const Index top = tile.strip * grid_.strip_rows;
  const Index below = top + grid_.strip_rows;
  kernel::Window inner{tile.first, tile.first + tile.ticks};
  for (int member = 0; member < grid_.shapes(); ++member) {
    const kernel::Band& band = grid_.band(member);
    if (top == 0) inner.begin = std::max(inner.begin, band.starts(0).end);
    if (top <= band.x_slack.begin) inner.begin = std::max<Index>(inner.begin, grid_.skew + 1);
    if (top >= band.n || below <= band.first_row_with_end()) continue;
    inner.end = std::min(inner.end, band.ends(std::min(below, band.n) - 1).begin);
  }
  if (inner.begin >= inner.end) return {0, 0};
  return {inner.begin - tile.first, inner.end - tile.first};
}

template <class T>
void Borders<T>::mark_starts(const Tile& tile, T* starts) const {
  const Index slots = grid_.slots;
  std::fill_n(starts, (tile.ticks + ticks_ahead) * slots, T{0});
  each_start(tile, [&](const Stretch& stretch) {
    T* first = starts + place(stretch, 1);
    for (int k = 0; k < stretch.to - stretch.from; ++k) {
      first[k * slots] = Mark<T>::of(stretch.column + k);
    }
  });
}

template <class T>
void Borders<T>::keep_ends(const Tile& tile, const T* states) const {
  const int parts = recurrence_.cell.parts;
  const Index per_tick = Index{parts} * grid_.slots;
  each_end(tile, [&](const Stretch& stretch) {
    for (int part = 0; part < parts; ++part) {
      const T* from = states + place(stretch, parts) + part * grid_.lanes;
      T* to = states_ + end_number(stretch) * parts + part;
      for (int k = 0; k < stretch.to - stretch.from; ++k) to[k * parts] = from[k * per_tick];
    }
  });
}

template <class T>
void Borders<T>::choose_end(int member, T lowest, T negligible, bool tally,
                            Findings& findings) const {
  const kernel::Band& band = grid_.band(member);
  kernel::with_cell<kernel::ScalarArithmetic<T>>(recurrence_.kind, [&](auto type) {
    using Cell = decltype(type);
    if constexpr (Cell::general && !Cell::inner_only) {
      constexpr int terms = Cell::Weight::size;
      const T* states = states_ + member * most_ends_ * Cell::State::size;
      const kernel::Ends<T, terms, OneThread> ends(recurrence_, states, band.end_count(), {});
      findings.result = ends.result(band, lowest);
      findings.end = band.end_cell(ends.lead());
      if (masses_ == nullptr) return;
      T* masses = masses_ + member * most_ends_ * terms;
      if (findings.result.outcome != Outcome::finite) {
        std::fill_n(masses, band.end_count() * terms, T{0});
        return;
      }
      ends.share_out(masses, negligible);
      if (!tally) return;
      const auto entropy = ends.entropy();
      findings.tally.entropy = entropy[0];
      findings.tally_change.entropy = entropy[1];
    }
  });
}

template <class T>
kernel::Window Borders<T>::ticks_fed(const Tile& tile) const {
  const int terms = recurrence_.cell.terms;
  kernel::Window fed{tile.ticks, 0};
  each_end(tile, [&](const Stretch& stretch) {
    const T* mass = masses_ + end_number(stretch) * terms;
    for (Index tick = stretch.from; tick < stretch.to; ++tick, mass += terms) {
      if (*mass > 0) fed = {std::min(fed.begin, tick), std::max(fed.end, tick + 1)};
    }
  });
  return fed;
}

template <class T>
void Borders<T>::feed(const Tile& tile, T* masses) const {
  const int terms = recurrence_.cell.terms;
  const Index per_tick = Index{terms} * grid_.slots;
  std::fill_n(masses, tile.ticks * per_tick, T{0});
  each_end(tile, [&](const Stretch& stretch) {
    for (int term = 0; term < terms; ++term) {
      const T* from = masses_ + end_number(stretch) * terms + term;
      T* to = masses + place(stretch, terms) + term * grid_.lanes;
      for (int k = 0; k < stretch.to - stretch.from; ++k) to[k * per_tick] = from[k * terms];
    }
  });
}

template <class T>
void Borders<T>::write_profile(int member, const View<T, 2>& profile,
                               const View<Index, 2>& begins) const {
  const Index pair = grid_.group.members[member].pair.index;
  const T* state = states_ + member * most_ends_ * 2;
  for (Index end = 0; end < grid_.band(member).end_count(); ++end, state += 2) {
    profile(pair, end) = state[0];
    begins(pair, end) = state[0] < kernel::Format<T>::infinity ? Mark<T>::column(state[1]) : 0;
  }
}

template class Borders<float>;
template class Borders<double>;

}  // namespace softwarp::cpu
