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
Table<T>::Table(const Grid& grid, const Method<T>& method, const Source<T>& source, bool backward,
                const Threads& threads)
    : grid_(grid),
      method_(method),
      cell_(method.kernels.layout(grid.across).cells[static_cast<int>(method.recurrence.kind)]),
      source_(source),
      threads_(threads),
      terms_(method.recurrence.cell.terms),
      parts_(method.recurrence.cell.parts),
      front_size_((lane_rows + 1) * parts_ * grid.lanes),
      carry_size_((lane_rows + 2) * terms_ * grid.lanes),
      weights_per_tick_(3 * terms_ * grid.slots),
      plan_(grid,
            {Index{sizeof(T)} * parts_ * grid.pitch, Index{sizeof(T)} * weights_per_tick_,
             Index{sizeof(T)} * front_size_},
            backward, threads.count, threads.scratch.strips) {
  threads.scratch.table.allocate([this](detail::Arena& arena) { lay_out(arena); });
}

template <class T>
void Table<T>::lay_out(detail::Arena& arena) {
  const int tile_size = tile_ticks * grid_.slots;
  progress_ = arena.take<Pipeline::Progress>(threads_.count + 1);
  buffers_ = arena.take<TileBuffers>(threads_.count);
  for (int thread = 0; thread < threads_.count; ++thread) {
    TileBuffers unplaced;
    TileBuffers& buffers = buffers_ == nullptr ? unplaced : *new (buffers_ + thread) TileBuffers;
    buffers.scratch.lowest = arena.take<T>(grid_.lanes);
    buffers.front = arena.take<T>(front_size_);
    buffers.carry = arena.take<T>(carry_size_);
    buffers.costs = arena.take<T>(1 + method_.directions, tile_size);
    buffers.weights = arena.take<T>(tile_ticks, weights_per_tick_);
    buffers.unused_edge = arena.take<T>(tile_ticks, parts_, grid_.pitch);
    buffers.scratch.runs = arena.take<T>(tile_size);
    if (buffers_ != nullptr) std::fill_n(buffers.scratch.lowest, grid_.lanes, T{0});
  }

  edges_ = arena.take<T>(plan_.edge_columns, parts_, grid_.pitch);
  if (plan_.retained == Retained::nothing) return;
  masses_ = arena.take<T>(threads_.count + 1, plan_.widest_edge, terms_, grid_.pitch);
  kept_ = arena.take<T>(plan_.kept,
                        plan_.retained == Retained::weights ? weights_per_tick_ : front_size_);
}

template <class T>
void Table<T>::fill_unreached(T* states, Index count, int pitch) const {
  if (count == 0) return;
  for (int part = 0; part < parts_; ++part) {
    const T unreached = method_.recurrence.boundary(false, part);
    std::fill_n(states + part * pitch, pitch, unreached);
  }
  const Index size = count * parts_ * pitch;
  for (Index done = Index{parts_} * pitch; done < size; done *= 2) {
    std::copy_n(states, std::min(done, size - done), states + done);
  }
}

template <class T>
template <class Sweep>
void Table<T>::pipeline(Index turns, const Sweep& sweep) {
  Pipeline pipeline(progress_, threads_.count);
  threads_.worker.spread(threads_.count, [&](Worker& worker, int thread) {
    while (true) {
      Pipeline::Turn turn(pipeline, worker);
      if (turn.number() >= turns) return;
      sweep(turn, buffers_[thread], worker);
      turn.finish();
    }
  });
}

/// Takes a thread's front over a tile.
template <class T>
void Table<T>::advance(const Tile& tile, TileBuffers& buffers, T* below, T* weights) const {
  source_.fill(grid_, tile, buffers.scratch, buffers.costs);
  const Index phase = (tile.first + tile.strip * (grid_.skew + 1)) % kernel::normalising_period;
  cell_.forward({&method_.recurrence.parameters, tile.ticks, static_cast<int>(phase), buffers.front,
                 edge(tile.strip, tile.first), below, buffers.costs, weights});
}

template <class T>
void Table<T>::forward() {
  fill_unreached(edge(0, 0), plan_.strips[0].columns(), grid_.pitch);
  Index begin = 0;
  for (Index s = 1; s <= grid_.strips; ++s) {
    if (!plan_.strips[s].opens_panel) continue;
    forward_panel(begin, s);
    begin = s;
  }
}

template <class T>
void Table<T>::forward_panel(Index begin, Index end) {
  pipeline(end - begin, [&](Pipeline::Turn& turn, TileBuffers& buffers, Worker& worker) {
    forward_strip(begin + turn.number(), turn, buffers, worker);
  });
}

/// Waits until the strip above is past a tile, and far enough past that no cache line is fetched
/// while that strip still writes to it.
template <class T>
void Table<T>::await_edge(Index s, Index number, Pipeline::Turn& turn) const {
  const Tile ahead = tile_of(s, number + tiles_fetched_ahead);
  turn.await(ahead.first + tile_ticks);
  constexpr Index line = detail::cache_line / sizeof(T);
  for (Index k = 0; k < Index{ahead.ticks} * parts_; k += line) {
    __builtin_prefetch(edge(s, ahead.first) + k);
    __builtin_prefetch(edge(s + 1, ahead.first - grid_.skew) + k, 1);
  }
}

template <class T>
void Table<T>::forward_strip(Index s, Pipeline::Turn& turn, TileBuffers& buffers, Worker& worker) {
  const Strip& strip = plan_.strips[s];
  const Index written = strip.last - grid_.skew;
  fill_unreached(edge(s + 1, written), plan_.strips[s + 1].last - written, grid_.pitch);
  fill_unreached(buffers.front, lane_rows + 1, grid_.lanes);
  for (int part = 0; s == 0 && part < parts_; ++part) {
    T* above = buffers.front + (lane_rows * parts_ + part) * grid_.lanes;
    std::fill_n(above + grid_.skew, grid_.pitch, method_.recurrence.boundary(true, part));
  }

  for (Index number = 0; number < strip.tiles(); ++number) {
    const Tile tile = tile_of(s, number);
    T* weights = terms_ > 1 ? buffers.weights : nullptr;
    if (plan_.retained == Retained::weights) weights = kept_weights(tile);
    if (plan_.retained == Retained::fronts) {
      std::copy_n(buffers.front, front_size_, kept_front(s, number));
    }
    if (threads_.count > 1) await_edge(s, number, turn);
    advance(tile, buffers, edge(s + 1, tile.first - grid_.skew), weights);
    if ((number + 1) % tiles_per_report == 0) turn.reach(tile.first + tile.ticks - grid_.skew);
    worker.advance(method_.cell_work * tile_ticks * grid_.slots);
  }

  if (s + 1 == grid_.strips) last_front_ = buffers.front;
}

template <class T>
kernel::Result Table<T>::result(int member) const {
  T lowest = 0;
  for (int thread = 0; thread < threads_.count; ++thread) {
    const T* lanes = buffers_[thread].scratch.lowest + member;
    lowest = std::min(lowest, *std::min_element(lanes, lanes + grid_.skew + 1));
  }
  const Index last = grid_.n - 1;
  const T* state = last_front_ + last % lane_rows * parts_ * grid_.lanes + grid_.lane(member, last);
  return method_.recurrence.result(state, grid_.lanes, lowest);
}

template <class T>
Tally Table<T>::backward(const Backward& pass) {
  const Strip& past = plan_.strips[grid_.strips];
  std::fill_n(mass(grid_.strips, past.origin), past.columns() * terms_ * grid_.pitch, T{0});
  Index end = grid_.strips;
  for (Index begin = end - 1; begin >= 0; --begin) {
    if (!plan_.strips[begin].opens_panel) continue;
    if (end < grid_.strips) forward_panel(begin, end);
    pipeline(end - begin, [&](Pipeline::Turn& turn, TileBuffers& buffers, Worker& worker) {
      backward_strip(end - 1 - turn.number(), pass, turn, buffers, worker);
    });
    end = begin;
  }

  Tally total{0, 0};
  for (Index s = 0; pass.tally && s < grid_.strips; ++s) total.add(plan_.strips[s].tally);
  return total;
}

template <class T>
void Table<T>::backward_strip(Index s, const Backward& pass, Pipeline::Turn& turn,
                              TileBuffers& buffers, Worker& worker) {
  Strip& strip = plan_.strips[s];
  std::fill_n(mass(s, strip.origin), strip.columns() * terms_ * grid_.pitch, T{0});
  std::fill_n(buffers.carry, carry_size_, T{0});
  bool carrying = s + 1 == grid_.strips;
  for (int member = 0; carrying && member < grid_.group.size; ++member) {
    const Index last = grid_.n - 1;
    buffers.carry[last % lane_rows * terms_ * grid_.lanes + grid_.lane(member, last)] = 1;
  }

  for (Index number = strip.tiles() - 1; number >= 0; --number) {
    const Tile tile = tile_of(s, number);
    turn.await(grid_.skew - tile.first);
    const T* below = mass(s + 1, tile.first - grid_.skew);
    if (!grid_.across && !carrying && !exceeds(below, tile.ticks * terms_, pass.negligible)) {
      if (number % tiles_per_report == 0) turn.reach(-tile.first);
      continue;
    }

    const T* weights = weights_of(tile, number, buffers);
    T* alignment = buffers.costs;  // which have been used by now
    cell_.backward({tile.ticks, buffers.carry, below, mass(s, tile.first), weights, alignment});
    if (pass.tally) strip.tally.add(method_.kernels.tally(weights, alignment, tile.ticks));
    if (pass.sink != nullptr) pass.sink->absorb(grid_, tile, buffers.scratch, alignment);
    turn.reach(-tile.first);
    worker.advance(method_.cell_work * tile_ticks * grid_.slots);

    if (grid_.across || number == 0) continue;
    carrying = exceeds(buffers.carry, carry_size_, pass.negligible);
    if (!carrying) std::fill_n(buffers.carry, carry_size_, T{0});
  }
}

template <class T>
const T* Table<T>::weights_of(const Tile& tile, Index number, TileBuffers& buffers) const {
  if (plan_.retained == Retained::weights) return kept_weights(tile);
  std::copy_n(kept_front(tile.strip, number), front_size_, buffers.front);
  advance(tile, buffers, buffers.unused_edge, buffers.weights);
  return buffers.weights;
}

template class Table<float>;
template class Table<double>;

}  // namespace softwarp::cpu
