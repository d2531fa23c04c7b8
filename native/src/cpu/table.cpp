#include "cpu/table.h"

namespace softwarp::cpu {
namespace {

/// Tiles that the forward pass of a shared pair does between reports of its progress.
constexpr Index tiles_per_report = 4;

/// How many tiles ahead it fetches its edges, which lie in the cache of another core.
constexpr Index tiles_fetched_ahead = 2;

template <class Visit>
void each_member(std::uint32_t members, const Visit& visit) {
  for (; members != 0; members &= members - 1) visit(__builtin_ctz(members));
}

}  // namespace

template <class T>
Table<T>::Table(const Grid& grid, const Method<T>& method, const Source<T>& source, bool backward,
                const Threads& threads)
    : grid_(grid),
      method_(method),
      cell_((grid.across ? method.kernels.across
                         : method.kernels.skewed)[static_cast<int>(method.recurrence.kind)]),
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
            backward, method.channels, threads.count, threads.scratch.strips) {
  threads.scratch.table.allocate([this](detail::Arena& arena) { lay_out(arena); });
}

template <class T>
void Table<T>::lay_out(detail::Arena& arena) {
  progress_ = arena.take<Pipeline::Progress>(threads_.count + 1);
  buffers_ = arena.take<TileBuffers>(threads_.count);
  last_states_ = arena.take<T>(grid_.group.size, parts_);
  unreached_front_ = arena.take<T>(front_size_);
  negligible_ = arena.take<T>(grid_.lanes);
  for (int thread = 0; thread < threads_.count; ++thread) {
    TileBuffers unplaced;
    TileBuffers& buffers = buffers_ == nullptr ? unplaced : *new (buffers_ + thread) TileBuffers;
    buffers.scratch.lowest = arena.take<T>(grid_.lanes);
    buffers.front = arena.take<T>(front_size_);
    buffers.carry = arena.take<T>(carry_size_);
    buffers.costs = arena.take<T>((1 + method_.directions) * tile_ticks + ticks_ahead, grid_.slots);
    buffers.weights = arena.take<T>(tile_ticks, weights_per_tick_);
    buffers.unused_edge = arena.take<T>(tile_ticks, parts_, grid_.pitch);
    buffers.scratch.spare = arena.take<T>(3, tile_ticks, grid_.slots);
    buffers.scratch.negligible = negligible_;
    if (buffers_ != nullptr) std::fill_n(buffers.scratch.lowest, grid_.lanes, T{0});
  }

  edges_ = arena.take<T>(plan_.edge_columns, parts_, grid_.pitch);
  if (plan_.retained == Retained::nothing) return;
  masses_ =
      arena.take<T>((threads_.count + 1) * plan_.widest_edge + grid_.lanes, terms_, grid_.pitch);
  kept_ = arena.take<T>(plan_.kept,
                        plan_.retained == Retained::weights ? weights_per_tick_ : front_size_);
}

template <class T>
void Table<T>::fill_unreached(T* states, Index count, int pitch) const {
  if (count <= 0) return;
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

template <class T>
typename Table<T>::Members Table<T>::ending_in(Index s) const {
  if (!grid_.ragged) return s + 1 == grid_.strips ? (Members{1} << grid_.group.size) - 1 : 0;
  Members ending = 0;
  for (int member = 0; member < grid_.group.size; ++member) {
    if (grid_.strip_of(grid_.band(member).n - 1) == s) ending |= Members{1} << member;
  }
  return ending;
}

/// Takes a thread's front over a tile, and stops to read the last cell of any member in `ending`.
template <class T>
void Table<T>::advance(const Tile& tile, TileBuffers& buffers, T* below, T* weights,
                       Members ending) const {
  source_.fill(grid_, tile, buffers.scratch, buffers.costs);
  for (Index from = tile.first, to = 0; to < tile.first + tile.ticks; from = to) {
    to = tile.first + tile.ticks;
    each_member(ending, [&](int member) {
      if (last_tick(member) >= from) to = std::min(to, last_tick(member) + 1);
    });
    const Index done = from - tile.first;
    cell_.forward({&method_.recurrence.parameters, static_cast<int>(to - from),
                   phase(tile.strip, from), buffers.front, edge(tile.strip, from),
                   below + done * parts_ * grid_.pitch, buffers.costs + done * grid_.slots,
                   weights == nullptr ? nullptr : weights + done * weights_per_tick_});
    each_member(ending, [&](int member) {
      if (last_tick(member) + 1 != to) return;
      const T* state = buffers.front + last_slot(member, parts_);
      for (int part = 0; part < parts_; ++part) {
        last_states_[member * parts_ + part] = state[part * grid_.lanes];
      }
    });
  }
}

template <class T>
void Table<T>::forward() {
  fill_unreached(unreached_front_, lane_rows + 1, grid_.lanes);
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
  std::copy_n(unreached_front_, front_size_, buffers.front);
  for (int part = 0; s == 0 && part < parts_; ++part) {
    T* above = buffers.front + (lane_rows * parts_ + part) * grid_.lanes;
    std::fill_n(above + grid_.skew, grid_.pitch, method_.recurrence.boundary(true, part));
  }

  const Members ending = ending_in(s);
  for (Index number = 0; number < strip.tiles(); ++number) {
    const Tile tile = tile_of(s, number);
    T* weights = terms_ > 2 ? buffers.weights : nullptr;
    if (plan_.retained == Retained::weights) weights = kept_weights(tile);
    if (plan_.retained == Retained::fronts) {
      std::copy_n(buffers.front, front_size_, kept_front(s, number));
    }
    if (threads_.count > 1) await_edge(s, number, turn);
    advance(tile, buffers, edge(s + 1, tile.first - grid_.skew), weights, ending);
    if ((number + 1) % tiles_per_report == 0) turn.reach(tile.first + tile.ticks - grid_.skew);
    worker.advance(cell_work(method_.directions, method_.channels) * tile_ticks * grid_.slots);
  }
}

template <class T>
kernel::Result Table<T>::result(int member) const {
  T lowest = 0;
  for (int thread = 0; thread < threads_.count; ++thread) {
    const T* lanes = buffers_[thread].scratch.lowest + member;
    lowest = std::min(lowest, *std::min_element(lanes, lanes + grid_.skew + 1));
  }
  const auto recurrence = method_.recurrence.for_band(grid_.band(member));
  return recurrence.result(last_states_ + member * parts_, 1, lowest);
}

template <class T>
void Table<T>::backward(const Backward& pass) {
  for (int lane = 0; lane < grid_.lanes; ++lane) {
    const int shape = grid_.member(lane) < grid_.shapes() ? grid_.member(lane) : 0;
    negligible_[lane] = kernel::negligible_mass<T>(grid_.band(shape), pass.shows_cells);
  }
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
}

/// The ticks of a tile at which mass enters from below, or starts in a last cell.
template <class T>
kernel::Window Table<T>::ticks_fed(const Tile& tile, Members ending) const {
  const int shift = __builtin_ctz(terms_ * grid_.pitch);
  const T* below = mass(tile.strip + 1, tile.first - grid_.skew);
  const kernel::Window entries = method_.kernels.with_mass(below, tile.ticks << shift);
  kernel::Window fed{entries.begin >> shift, ((entries.end - 1) >> shift) + 1};
  each_member(ending, [&](int member) {
    const Index tick = last_tick(member) - tile.first;
    if (tick >= 0 && tick < tile.ticks)
      fed = {std::min(fed.begin, tick), std::max(fed.end, tick + 1)};
  });
  return fed;
}

template <class T>
void Table<T>::backward_strip(Index s, const Backward& pass, Pipeline::Turn& turn,
                              TileBuffers& buffers, Worker& worker) {
  const Strip& strip = plan_.strips[s];
  std::fill_n(mass(s, strip.origin), strip.columns() * terms_ * grid_.pitch, T{0});
  std::fill_n(buffers.carry, carry_size_, T{0});
  if (pass.totals) buffers.scratch.totals = {};
  const Members ending = ending_in(s);

  bool carrying = false;
  for (Index number = strip.tiles() - 1; number >= 0; --number) {
    Tile tile = tile_of(s, number);
    turn.await(grid_.skew - tile.first);
    kernel::Window fed = ticks_fed(tile, ending);
    if (!carrying && fed.end == 0) {
      if (number % tiles_per_report == 0) turn.reach(-tile.first);
      continue;
    }

    // A matrix is written in whole vectors, from the start of a tile.
    if (pass.shows_cells) fed.begin = 0;
    else if (!carrying) tile.ticks = static_cast<int>(fed.end);
    carrying = backward_tile(tile, static_cast<int>(fed.begin), weights_of(tile, number, buffers),
                             pass, buffers);
    turn.reach(-tile.first);
    worker.advance(cell_work(method_.directions, method_.channels) * tile_ticks * grid_.slots);
  }

  if (!pass.totals) return;
  turn.await_all();
  add_totals(buffers.scratch.totals, pass.findings);
}

/// Takes a thread's carry back over a tile, and stops to give a mass of 1 to any member's last
/// cell. Returns whether any mass is left in it.
template <class T>
bool Table<T>::backward_tile(const Tile& tile, int first_fed, const T* weights,
                             const Backward& pass, TileBuffers& buffers) const {
  const auto alignment_from = [&](Index tick) {  // over the costs, which have been used by now
    T* first = buffers.costs + tick * grid_.slots;
    return Alignment<T>{first, terms_ == 1 ? nullptr : first + tile_ticks * grid_.slots};
  };
  const Members ending = ending_in(tile.strip);
  int done = tile.ticks;
  bool carrying = false;
  for (int from = done; from > 0;) {
    from = 0;
    each_member(ending, [&](int member) {
      const Index after = last_tick(member) + 1 - tile.first;
      if (after == done) buffers.carry[last_slot(member, terms_)] = 1;
      if (after > from && after < done) from = static_cast<int>(after);
    });
    const Index tick = tile.first + from;
    const Swept end =
        cell_.backward({done - from, phase(tile.strip, tick), first_fed - from, buffers.carry,
                        mass(tile.strip + 1, tick - grid_.skew), mass(tile.strip, tick),
                        weights + from * weights_per_tick_, negligible_, alignment_from(from)});
    done = from + end.first;
    carrying = end.carrying;
  }

  const Tile swept{tile.strip, tile.first + done, tile.ticks - done};
  if (pass.tally) {
    cell_.tally(weights + done * weights_per_tick_, alignment_from(done), swept.ticks,
                buffers.scratch.totals);
  }
  if (pass.sink != nullptr) pass.sink->absorb(grid_, swept, buffers.scratch, alignment_from(done));
  return carrying;
}

/// Strips come here last one first, so each member's lanes are added from the bottom up.
template <class T>
void Table<T>::add_totals(const LaneTotals& totals, Findings* findings) const {
  for (int lane = 0; lane < grid_.lanes && grid_.member(lane) < grid_.group.size; ++lane) {
    Findings& found = findings[grid_.member(lane)];
    found.tally.add({totals.entropy[0][lane], totals.side_moves[0][lane]});
    found.tally_change.add({totals.entropy[1][lane], totals.side_moves[1][lane]});
    found.weighed += totals.weighed[lane];
  }
}

template <class T>
const T* Table<T>::weights_of(const Tile& tile, Index number, TileBuffers& buffers) const {
  if (plan_.retained == Retained::weights) return kept_weights(tile);
  std::copy_n(kept_front(tile.strip, number), front_size_, buffers.front);
  advance(tile, buffers, buffers.unused_edge, buffers.weights, 0);
  return buffers.weights;
}

template class Table<float>;
template class Table<double>;

}  // namespace softwarp::cpu
