#include "cpu/borders.h"

#include <cstring>

#include "kernel/ends.h"

namespace softwarp::cpu {
namespace {

/// A start cell is marked by a positive number whose bits count its column, as a float's value
/// cannot count that far.
template <class T>
struct Mark {
  using Bits = typename kernel::Format<T>::Bits;
  static constexpr Bits least = Bits{1} << kernel::Format<T>::fraction_bits;

  static T of(Index column) { return kernel::bit_cast<T>(least + static_cast<Bits>(column)); }
  static Index column(T mark) { return static_cast<Index>(kernel::bit_cast<Bits>(mark) - least); }
};

/// Calls `visit(k, lane, chunk)` to cover `width` lanes of `count` cells. `chunk` is a constant
/// number of lanes, so that the compiler can move them at once.
template <class T, class Visit>
void each_chunk(int count, int width, const Visit& visit) {
  constexpr int narrowest_register = 16 / sizeof(T);
  if (width == 1) {
    for (int k = 0; k < count; ++k) visit(k, 0, std::integral_constant<int, 1>{});
    return;
  }
  for (int lane = 0; lane < width; lane += narrowest_register) {
    for (int k = 0; k < count; ++k)
      visit(k, lane, std::integral_constant<int, narrowest_register>{});
  }
}

template <class T>
void copy_cells(const T* from, Index from_step, int count, int width, T* to, Index to_step) {
  each_chunk<T>(count, width, [=](int k, int lane, auto chunk) {
    std::memcpy(to + k * to_step + lane, from + k * from_step + lane, chunk * sizeof(T));
  });
}

}  // namespace

template <class T>
void Borders<T>::lay_out(detail::Arena& arena, bool backward) {
  for (int member = 0; member < grid_.shapes(); ++member) {
    most_ends_ = std::max(most_ends_, grid_.band(member).end_count());
  }
  states_ = arena.take<T>(most_ends_, recurrence_.cell.parts, grid_.pitch);
  if (backward) masses_ = arena.take<T>(most_ends_, recurrence_.cell.terms, grid_.pitch);
}

template <class T>
void Borders<T>::clear() const {
  const int parts = recurrence_.cell.parts;
  for (int part = 0; (grid_.banded || grid_.ragged) && part < parts; ++part) {
    const T unreached = recurrence_.boundary(false, part);
    for (Index end = 0; end < most_ends_; ++end) {
      std::fill_n(states_ + (end * parts + part) * grid_.pitch, grid_.pitch, unreached);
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
  for (int member = 0; member < grid_.shapes(); ++member) {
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
  for (int member = 0; member < grid_.shapes(); ++member) {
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
bool Borders<T>::has_starts(const Tile& tile) const {
  bool any = false;
  each_start(tile, [&](const Stretch& /*stretch*/) { any = true; });
  return any;
}

template <class T>
void Borders<T>::mark_starts(const Tile& tile, T* starts) const {
  const Index slots = grid_.slots;
  std::fill_n(starts, (tile.ticks + ticks_ahead) * slots, T{0});
  each_start(tile, [&](const Stretch& stretch) {
    T* first = starts + place(stretch, 1);
    each_chunk<T>(stretch.to - stretch.from, width_, [=](int k, int lane, auto chunk) {
      std::fill_n(first + k * slots + lane, chunk(), Mark<T>::of(stretch.column + k));
    });
  });
}

template <class T>
unsigned Borders<T>::rows_with_ends(const Tile& tile) const {
  unsigned rows = 0;
  each_end(tile, [&](const Stretch& stretch) { rows |= 1U << stretch.row % lane_rows; });
  return rows;
}

template <class T>
void Borders<T>::keep_ends(const Tile& tile, const T* states) const {
  const int parts = recurrence_.cell.parts;
  const Index per_tick = Index{parts} * grid_.slots;
  each_end(tile, [&](const Stretch& stretch) {
    for (int part = 0; part < parts; ++part) {
      const T* from = states + place(stretch, parts) + part * grid_.lanes;
      T* to = states_ + end_place(stretch, parts) + part * grid_.pitch;
      copy_cells(from, per_tick, stretch.to - stretch.from, width_, to, parts * grid_.pitch);
    }
  });
}

template <class T>
void Borders<T>::choose_ends(const CellKernels<T>& kernels, const T* lowest, bool shows_cells,
                             bool tally, Findings* findings) const {
  std::array<double, max_lanes> negligible{};
  for (int member = 0; masses_ != nullptr && member < grid_.group.size; ++member) {
    negligible[member] =
        kernel::negligible_mass(recurrence_.parameters, grid_.band(member), shows_cells);
  }
  const EndChoices choices = kernels.choose_ends(
      {&recurrence_, states_, grid_.pitch, most_ends_, masses_, negligible.data(), tally});

  for (int member = 0; member < grid_.group.size; ++member) {
    const kernel::Band& band = grid_.band(member);
    Findings& found = findings[member];
    found.result = kernel::result_of({choices.lead[member], choices.total[member]}, recurrence_,
                                     states_ + member, grid_.pitch, band, lowest[member]);
    found.end = band.end_cell(static_cast<Index>(choices.lead[member]));
    if (masses_ == nullptr || !tally || found.result.outcome != Outcome::finite) continue;
    found.tally.entropy = choices.entropy[0][member];
    found.tally_change.entropy = choices.entropy[1][member];
  }

  for (int lane = 0; masses_ != nullptr && lane < grid_.pitch; ++lane) {
    if (lane < grid_.group.size && findings[lane].result.outcome == Outcome::finite) continue;
    for (Index k = 0; k < most_ends_ * recurrence_.cell.terms; ++k)
      masses_[k * grid_.pitch + lane] = 0;
  }
}

template <class T>
kernel::Window Borders<T>::ticks_fed(const Tile& tile) const {
  const int terms = recurrence_.cell.terms;
  kernel::Window fed{tile.ticks, 0};
  each_end(tile, [&](const Stretch& stretch) {
    const T* first = masses_ + end_place(stretch, terms);
    const auto has_mass = [&](Index tick) {
      const T* lanes = first + (tick - stretch.from) * terms * grid_.pitch;
      return std::any_of(lanes, lanes + width_, [](T mass) { return mass > 0; });
    };
    kernel::Window own{stretch.from, stretch.to};
    while (own.begin < own.end && !has_mass(own.begin)) ++own.begin;
    if (own.begin == own.end) return;
    while (!has_mass(own.end - 1)) --own.end;
    fed = {std::min(fed.begin, own.begin), std::max(fed.end, own.end)};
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
      const T* from = masses_ + end_place(stretch, terms) + term * grid_.pitch;
      T* to = masses + place(stretch, terms) + term * grid_.lanes;
      copy_cells(from, terms * grid_.pitch, stretch.to - stretch.from, width_, to, per_tick);
    }
  });
}

template <class T>
void Borders<T>::write_profile(int member, const View<T, 2>& profile,
                               const View<Index, 2>& begins) const {
  const Index pair = grid_.group.members[member].pair.index;
  const T* state = states_ + member;
  for (Index end = 0; end < grid_.band(member).end_count(); ++end, state += 2 * grid_.pitch) {
    profile(pair, end) = state[0];
    begins(pair, end) =
        state[0] < kernel::Format<T>::infinity ? Mark<T>::column(state[grid_.pitch]) : 0;
  }
}

template class Borders<float>;
template class Borders<double>;

}  // namespace softwarp::cpu
