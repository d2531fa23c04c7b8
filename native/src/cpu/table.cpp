#include "cpu/table.h"

namespace softwarp::cpu {
namespace {

/// Tiles that the forward pass of a shared pair does between reports of its progress.
constexpr Index tiles_per_report = 4;

/// How many tiles ahead it fetches its edges, which lie in the cache of another core.
constexpr Index tiles_fetched_ahead = 2;

template <class T>
bool exceeds(const T* values, Index count, T limit) {
  T any = 0;  // a select, so that the loop is vectorised
  for (Index k = 0; k < count; ++k) any = std::fabs(values[k]) <= limit ? any : 1;
  return any != 0;
}

}  // namespace

template <class T>
Table<T>::Table(const Grid& grid, const Recurrence<T>& recurrence, const Source<T>& source,
                bool backward, const Crew& crew)
    : grid_(grid),
      recurrence_(recurrence),
      cell_(recurrence.cell(grid.across)),
      source_(source),
      crew_(crew),
      terms_(recurrence.hard ? 1 : 1 << recurrence.directions),
      parts_(recurrence.hard && !recurrence.single_path ? 1 : 1 + terms_),
      front_size_((lane_rows + 1) * parts_ * grid.lanes),
      wake_size_((lane_rows + 2) * terms_ * grid.lanes),
      weights_per_tick_(3 * terms_ * grid.slots),
      plan_(grid,
            {Index{sizeof(T)} * parts_ * grid.pitch, Index{sizeof(T)} * weights_per_tick_,
             Index{sizeof(T)} * front_size_},
            backward, crew.seats, crew.scratch.strips) {
  crew.scratch.table.carve([this](detail::Carver& carver) { lay_out(carver); });
}

template <class T>
void Table<T>::lay_out(detail::Carver& carver) {
  const int tile_size = tile_ticks * grid_.slots;
  marks_ = carver.take<Relay::Mark>(crew_.seats + 1);
  benches_ = carver.take<Bench>(crew_.seats);
  for (int seat = 0; seat < crew_.seats; ++seat) {
    Bench unplaced;
    Bench& bench = benches_ == nullptr ? unplaced : *new (benches_ + seat) Bench;
    bench.desk.lowest = carver.take<T>(grid_.lanes);
    bench.front = carver.take<T>(front_size_);
    bench.wake = carver.take<T>(wake_size_);
    bench.costs = carver.take<T>(1 + recurrence_.directions, tile_size);
    bench.alignment = bench.costs;  // the costs have been used by then
    bench.weights = carver.take<T>(tile_ticks, weights_per_tick_);
    bench.unused_edge = carver.take<T>(tile_ticks, parts_, grid_.pitch);
    bench.desk.runs = carver.take<T>(tile_size);
    if (benches_ != nullptr) std::fill_n(bench.desk.lowest, grid_.lanes, T{0});
  }

  edges_ = carver.take<T>(plan_.edge_columns, parts_, grid_.pitch);
  if (plan_.retained == Retained::nothing) return;
  masses_ = carver.take<T>(crew_.seats + 1, plan_.widest_edge, terms_, grid_.pitch);
  kept_ = carver.take<T>(plan_.kept,
                         plan_.retained == Retained::weights ? weights_per_tick_ : front_size_);
}

/// The edge above strip `s`, at a column.
template <class T>
T* Table<T>::edge(Index s, Index column) const {
  const Strip& strip = plan_.strips[s];
  return edges_ + (strip.edge + column - strip.origin) * parts_ * grid_.pitch;
}

/// The mass that crosses that edge.
template <class T>
T* Table<T>::mass(Index s, Index column) const {
  const Index slot = crew_.seats == 1 ? s & 1 : s % (crew_.seats + 1);
  const Index offset = slot * plan_.widest_edge + column - plan_.strips[s].origin;
  return masses_ + offset * terms_ * grid_.pitch;
}

template <class T>
T* Table<T>::kept_weights(const Tile& tile) const {
  const Strip& strip = plan_.strips[tile.strip];
  return kept_ + (strip.kept + tile.first - strip.first) * weights_per_tick_;
}

template <class T>
T* Table<T>::kept_front(Index s, Index number) const {
  return kept_ + (plan_.strips[s].kept + number) * front_size_;
}

template <class T>
Tile Table<T>::tile_of(Index s, Index number) const {
  const Strip& strip = plan_.strips[s];
  const Index first = strip.first + number * tile_ticks;
  return {s, first, static_cast<int>(std::min<Index>(tile_ticks, strip.last - first))};
}

template <class T>
void Table<T>::fill_unreached(T* states, Index count, int pitch) const {
  if (count == 0) return;
  for (int part = 0; part < parts_; ++part) {
    const T unreached = kernel::boundary_state<T>(recurrence_.hard, false, part);
    std::fill_n(states + part * pitch, pitch, unreached);
  }
  const Index size = count * parts_ * pitch;
  for (Index done = Index{parts_} * pitch; done < size; done *= 2) {
    std::copy_n(states, std::min(done, size - done), states + done);
  }
}

template <class T>
template <class Sweep>
void Table<T>::relay(Index turns, const Sweep& sweep) {
  Relay relay(marks_, crew_.seats);
  crew_.worker.spread(crew_.seats, [&](Worker& worker, int seat) {
    while (true) {
      Relay::Turn turn(relay, worker);
      if (turn.number() >= turns) return;
      sweep(turn, benches_[seat], worker);
      turn.finish();
    }
  });
}

/// Takes the bench's front over a tile.
template <class T>
void Table<T>::advance(const Tile& tile, Bench& bench, T* below, T* weights) const {
  source_.fill(grid_, tile, bench.desk, bench.costs);
  const Index phase = (tile.first + tile.strip * (grid_.skew + 1)) % kernel::normalising_period;
  cell_.forward({&recurrence_.rule, tile.ticks, static_cast<int>(phase), bench.front,
                 edge(tile.strip, tile.first), below, bench.costs, weights});
}

template <class T>
void Table<T>::forward() {
  fill_unreached(edge(0, 0), plan_.strips[0].span(), grid_.pitch);
  Index begin = 0;
  for (Index s = 1; s <= grid_.strips; ++s) {
    if (!plan_.strips[s].opens_panel) continue;
    forward_panel(begin, s);
    begin = s;
  }
}

template <class T>
void Table<T>::forward_panel(Index begin, Index end) {
  relay(end - begin, [&](Relay::Turn& turn, Bench& bench, Worker& worker) {
    forward_strip(begin + turn.number(), turn, bench, worker);
  });
}

/// Waits until the strip above is past a tile, and far enough past that no cache line is fetched
/// while that strip still writes to it.
template <class T>
void Table<T>::await_edge(Index s, Index number, Relay::Turn& turn) const {
  const Tile ahead = tile_of(s, number + tiles_fetched_ahead);
  turn.await(ahead.first + tile_ticks);
  constexpr Index line = detail::cache_line / sizeof(T);
  for (Index k = 0; k < Index{ahead.ticks} * parts_; k += line) {
    __builtin_prefetch(edge(s, ahead.first) + k);
    __builtin_prefetch(edge(s + 1, ahead.first - grid_.skew) + k, 1);
  }
}

template <class T>
void Table<T>::forward_strip(Index s, Relay::Turn& turn, Bench& bench, Worker& worker) {
  const Strip& strip = plan_.strips[s];
  const Index written = strip.last - grid_.skew;
  fill_unreached(edge(s + 1, written), plan_.strips[s + 1].last - written, grid_.pitch);
  fill_unreached(bench.front, lane_rows + 1, grid_.lanes);
  for (int part = 0; s == 0 && part < parts_; ++part) {
    T* above = bench.front + (lane_rows * parts_ + part) * grid_.lanes;
    std::fill_n(above + grid_.skew, grid_.pitch,
                kernel::boundary_state<T>(recurrence_.hard, true, part));
  }

  for (Index number = 0; number < strip.tiles(); ++number) {
    const Tile tile = tile_of(s, number);
    T* weights = terms_ > 1 ? bench.weights : nullptr;
    if (plan_.retained == Retained::weights) weights = kept_weights(tile);
    if (plan_.retained == Retained::fronts) {
      std::copy_n(bench.front, front_size_, kept_front(s, number));
    }
    if (crew_.seats > 1) await_edge(s, number, turn);
    advance(tile, bench, edge(s + 1, tile.first - grid_.skew), weights);
    if ((number + 1) % tiles_per_report == 0) turn.reach(tile.first + tile.ticks - grid_.skew);
    worker.advance(recurrence_.cell_work * tile_ticks * grid_.slots);
  }

  if (s + 1 < grid_.strips) return;
  const T* row = bench.front + (grid_.n - 1) % lane_rows * parts_ * grid_.lanes;
  for (int member = 0; member < grid_.group.size; ++member) {
    for (int part = 0; part < std::min(parts_, 2); ++part) {
      corners_[member][part] = row[part * grid_.lanes + grid_.lane(member, grid_.n - 1)];
    }
  }
}

template <class T>
T Table<T>::lowest(int member) const {
  T least = 0;
  for (int seat = 0; seat < crew_.seats; ++seat) {
    const T* lanes = benches_[seat].desk.lowest + member;
    least = std::min(least, *std::min_element(lanes, lanes + grid_.skew + 1));
  }
  return least;
}

template <class T>
Tally Table<T>::backward(Sink<T>* sink, bool tally) {
  // Mass that is dropped leaves along the two sides of the corridor that carries the rest, so all
  // of it together is a small fraction of one rounding error.
  Backward pass{sink, tally, 0};
  if (!is_small(grid_.n, grid_.m) && (sink == nullptr || !sink->exact())) {
    pass.negligible = kernel::Format<T>::epsilon / static_cast<T>(64 * (grid_.n + grid_.m));
  }

  const Strip& past = plan_.strips[grid_.strips];
  std::fill_n(mass(grid_.strips, past.origin), past.span() * terms_ * grid_.pitch, T{0});
  Index end = grid_.strips;
  for (Index begin = end - 1; begin >= 0; --begin) {
    if (!plan_.strips[begin].opens_panel) continue;
    if (end < grid_.strips) forward_panel(begin, end);
    relay(end - begin, [&](Relay::Turn& turn, Bench& bench, Worker& worker) {
      backward_strip(end - 1 - turn.number(), pass, turn, bench, worker);
    });
    end = begin;
  }

  Tally total{0, 0};
  for (Index s = 0; tally && s < grid_.strips; ++s) {
    total.entropy += plan_.strips[s].tally.entropy;
    total.warps += plan_.strips[s].tally.warps;
  }
  return total;
}

template <class T>
void Table<T>::backward_strip(Index s, const Backward& pass, Relay::Turn& turn, Bench& bench,
                              Worker& worker) {
  Strip& strip = plan_.strips[s];
  std::fill_n(mass(s, strip.origin), strip.span() * terms_ * grid_.pitch, T{0});
  std::fill_n(bench.wake, wake_size_, T{0});
  bool carrying = s + 1 == grid_.strips;
  for (int member = 0; carrying && member < grid_.group.size; ++member) {
    const Index last = grid_.n - 1;
    bench.wake[last % lane_rows * terms_ * grid_.lanes + grid_.lane(member, last)] = 1;
  }

  for (Index number = strip.tiles() - 1; number >= 0; --number) {
    const Tile tile = tile_of(s, number);
    turn.await(grid_.skew - tile.first);
    const T* below = mass(s + 1, tile.first - grid_.skew);
    if (!grid_.across && !carrying && !exceeds(below, tile.ticks * terms_, pass.negligible)) {
      if (number % tiles_per_report == 0) turn.reach(-tile.first);
      continue;
    }

    const T* weights = weights_of(tile, number, bench);
    cell_.backward({tile.ticks, bench.wake, below, mass(s, tile.first), weights, bench.alignment});
    if (pass.tally) {
      const Tally tally = recurrence_.kernels.tally(weights, bench.alignment, tile.ticks);
      strip.tally.entropy += tally.entropy;
      strip.tally.warps += tally.warps;
    }
    if (pass.sink != nullptr) pass.sink->absorb(grid_, tile, bench.desk, bench.alignment);
    turn.reach(-tile.first);
    worker.advance(recurrence_.cell_work * tile_ticks * grid_.slots);

    if (grid_.across || number == 0) continue;
    carrying = exceeds(bench.wake, wake_size_, pass.negligible);
    if (!carrying) std::fill_n(bench.wake, wake_size_, T{0});
  }
}

template <class T>
const T* Table<T>::weights_of(const Tile& tile, Index number, Bench& bench) const {
  if (plan_.retained == Retained::weights) return kept_weights(tile);
  std::copy_n(kept_front(tile.strip, number), front_size_, bench.front);
  advance(tile, bench, bench.unused_edge, bench.weights);
  return bench.weights;
}

template class Table<float>;
template class Table<double>;

}  // namespace softwarp::cpu
