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
Table<T>::Table(const Grid& grid, const Method<T>& method, const Source<T>& source, Way back,
                const Threads& threads)
    : grid_(grid),
      method_(method),
      cell_(kernels_of(method.recurrence.kind)),
      inner_cell_(kernels_of(method.recurrence.inner_kind())),
      general_(method.recurrence.parameters.general),
      borders_(grid, method.recurrence),
      source_(source),
      threads_(threads),
      terms_(method.recurrence.cell.terms),
      parts_(method.recurrence.cell.parts),
      front_size_((lane_rows + 1) * parts_ * grid.lanes),
      carry_size_((lane_rows + 2) * terms_ * grid.lanes),
      weights_per_tick_(3 * terms_ * grid.slots),
      plan_(grid,
            {Index{sizeof(T)} * parts_ * grid.pitch, Index{sizeof(T)} * weights_per_tick_,
             Index{sizeof(T)} * front_size_, Index{sizeof(T)} * Choices<T>::per_slot * grid.slots},
            back, method.channels, threads.count, threads.scratch.strips) {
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
    if (general_) {
      buffers.starts = arena.take<T>(tile_ticks + ticks_ahead, grid_.slots);
      buffers.border = arena.take<T>(tile_ticks, parts_, grid_.slots);
    }
    if (buffers_ != nullptr) std::fill_n(buffers.scratch.lowest, grid_.lanes, T{0});
  }

  edges_ = arena.take<T>(plan_.edge_columns, parts_, grid_.pitch);
  const bool by_mass = plan_.retained == Retained::weights || plan_.retained == Retained::fronts;
  if (general_) {
    borders_.lay_out(arena, by_mass);
    penalty_directions_ = arena.take<T>(method_.directions, 3, grid_.lanes);
  }
  if (follows_paths()) kept_ = arena.take<T>(plan_.kept, Choices<T>::per_slot, grid_.slots);
  if (!by_mass) return;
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
  if (general_) return 0;  // their ends are left to the borders
  if (!grid_.ragged) return s + 1 == grid_.strips ? (Members{1} << grid_.group.size) - 1 : 0;
  Members ending = 0;
  for (int member = 0; member < grid_.group.size; ++member) {
    if (grid_.strip_of(grid_.band(member).n - 1) == s) ending |= Members{1} << member;
  }
  return ending;
}

/// Some of a tile's ticks, counted from its first, in which no general path starts or ends.
template <class T>
SOFTWARP_INLINE ForwardTile<T> Table<T>::part_of(const Tile& tile, kernel::Window ticks,
                                                 TileBuffers& buffers, T* below, T* weights) const {
  const Index done = ticks.begin;
  return {&method_.recurrence.parameters,
          static_cast<int>(ticks.end - done),
          phase(tile.strip, tile.first + done),
          buffers.front,
          edge(tile.strip, tile.first + done),
          below + done * parts_ * grid_.pitch,
          buffers.costs + done * grid_.slots,
          weights == nullptr ? nullptr : weights + done * weights_per_tick_,
          follows_paths() ? choices().of_tile(tile.strip, tile.first) : nullptr,
          static_cast<int>(done),
          nullptr,
          nullptr,
          0,
          penalty_directions_};
}

/// Takes a thread's front over a tile, and stops to read the last cell of any member in `ending`.
template <class T>
void Table<T>::advance(const Tile& tile, TileBuffers& buffers, T* below, T* weights,
                       Members ending) const {
  source_.fill(grid_, tile, buffers.scratch, buffers.costs);
  if (general_) return advance_general(tile, buffers, below, weights);
  for (Index from = tile.first, to = 0; to < tile.first + tile.ticks; from = to) {
    to = tile.first + tile.ticks;
    each_member(ending, [&](int member) {
      if (last_tick(member) >= from) to = std::min(to, last_tick(member) + 1);
    });
    cell_.forward(part_of(tile, {from - tile.first, to - tile.first}, buffers, below, weights));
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
[[gnu::noinline]] void Table<T>::advance_general(const Tile& tile, TileBuffers& buffers, T* below,
                                                 T* weights) const {
  const kernel::Window inner =
      has_inner_sweep(method_.recurrence.kind) ? borders_.inner_ticks(tile) : kernel::Window{0, 0};
  const auto sweep_border = [&](kernel::Window ticks) {
    if (ticks.begin == ticks.end) return;
    const Tile own{tile.strip, tile.first + ticks.begin, static_cast<int>(ticks.end - ticks.begin)};
    ForwardTile<T> part = part_of(tile, ticks, buffers, below, weights);
    if (weights == nullptr && !has_bare_border(method_.recurrence.kind))
      part.weights = buffers.weights;
    part.states = buffers.border;
    part.rows_kept = borders_.rows_with_ends(own);
    if (can_keep_ends(method_.recurrence.inner_kind()) && !borders_.has_starts(own)) {
      inner_cell_.forward(part);
    } else {
      borders_.mark_starts(own, buffers.starts);
      part.starts = buffers.starts;
      cell_.forward(part);
    }
    borders_.keep_ends(own, buffers.border);
  };
  sweep_border({0, inner.begin});
  if (inner.begin < inner.end) inner_cell_.forward(part_of(tile, inner, buffers, below, weights));
  sweep_border({inner.end, tile.ticks});
}

template <class T>
void Table<T>::set_penalty_directions() const {
  for (int lane = 0; lane < grid_.lanes; ++lane) {
    const int member = std::min(grid_.member(lane), grid_.group.size - 1);
    for (int k = 0; k < method_.directions; ++k) {
      kernel::PerMove<T> change = source_.penalty_direction(grid_, member, k);
      if (grid_.group.members[member].swapped) change = change.transposed();
      T* to = penalty_directions_ + k * 3 * grid_.lanes + lane;
      to[0] = change.diagonal;
      to[grid_.lanes] = change.up;
      to[2 * grid_.lanes] = change.left;
    }
  }
}

template <class T>
void Table<T>::forward() {
  if (general_) {
    borders_.clear();
    set_penalty_directions();
  }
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
void Table<T>::conclude(const bool* valid, const Backward& pass) const {
  std::array<T, max_lanes> lowest{};
  for (int member = 0; member < grid_.group.size; ++member) {
    if (!valid[member]) lowest[member] = -kernel::Format<T>::infinity;
    for (int thread = 0; thread < threads_.count; ++thread) {
      const T* lanes = buffers_[thread].scratch.lowest + member;
      lowest[member] = std::min(lowest[member], *std::min_element(lanes, lanes + grid_.skew + 1));
    }
  }
  if (general_) {
    return borders_.choose_ends(cell_, lowest.data(), pass.shows_cells, pass.tally, pass.findings);
  }
  for (int member = 0; member < grid_.group.size; ++member) {
    const kernel::Band& band = grid_.band(member);
    Findings& found = pass.findings[member];
    found.end = {band.n - 1, band.m - 1};
    found.result =
        method_.recurrence.result(band, last_states_ + member * parts_, 1, lowest[member]);
  }
}

template <class T>
void Table<T>::backward(const Backward& pass) {
  if (follows_paths()) {
    for (int member = 0; member < grid_.group.size; ++member) {
      const Findings& found = pass.findings[member];
      if (found.result.outcome != Outcome::finite) continue;
      choices().follow(member, found.end, method_.recurrence.parameters.weights, *pass.sink);
    }
    return;
  }

  for (int lane = 0; lane < grid_.lanes; ++lane) {
    const int shape = grid_.member(lane) < grid_.shapes() ? grid_.member(lane) : 0;
    negligible_[lane] =
        kernel::negligible_mass(method_.recurrence.parameters, grid_.band(shape), pass.shows_cells);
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
  if (!general_) return fed;
  const kernel::Window ends = borders_.ticks_fed(tile);
  return {std::min(fed.begin, ends.begin), std::max(fed.end, ends.end)};
}

template <class T>
void Table<T>::backward_strip(Index s, const Backward& pass, Pipeline::Turn& turn,
                              TileBuffers& buffers, Worker& worker) {
  const Strip& strip = plan_.strips[s];
  std::fill_n(mass(s, strip.origin), strip.columns() * terms_ * grid_.pitch, T{0});
  std::fill_n(buffers.carry, carry_size_, T{0});
  if (pass.totals) buffers.scratch.totals = {};
  if (pass.totals && general_) buffers.move_totals = {};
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
  add_totals(buffers, pass.findings);
}

/// Takes a thread's carry back over a tile. Returns whether any mass is left in it.
template <class T>
bool Table<T>::backward_tile(const Tile& tile, int first_fed, const T* weights,
                             const Backward& pass, TileBuffers& buffers) const {
  const auto [first, carrying] =
      general_ ? take_back_general(tile, first_fed, weights, pass.tally, buffers)
               : take_back(tile, first_fed, weights, buffers);
  const Tile swept{tile.strip, tile.first + first, tile.ticks - first};
  const Alignment<T> alignment = alignment_from(buffers, first);
  if (pass.tally && !general_) {
    cell_.tally(weights + first * weights_per_tick_, alignment, swept.ticks,
                buffers.scratch.totals);
  }
  if (pass.sink != nullptr) pass.sink->absorb(grid_, swept, buffers.scratch, alignment);
  return carrying;
}

/// It stops to give a mass of 1 to any member's last cell.
template <class T>
SOFTWARP_INLINE Swept Table<T>::take_back(const Tile& tile, int first_fed, const T* weights,
                                          TileBuffers& buffers) const {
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
                        weights + from * weights_per_tick_, negligible_,
                        alignment_from(buffers, from), nullptr, nullptr, nullptr});
    done = from + end.first;
    carrying = end.carrying;
  }
  return {done, carrying};
}

template <class T>
[[gnu::noinline]] Swept Table<T>::take_back_general(const Tile& tile, int first_fed,
                                                    const T* weights, bool tally,
                                                    TileBuffers& buffers) const {
  const kernel::Window inner = borders_.inner_ticks(tile);
  const bool border = inner.end - inner.begin < tile.ticks;
  const bool fed = border && borders_.rows_with_ends(tile) != 0;
  if (fed) borders_.feed(tile, buffers.border);
  return (border || tally ? cell_ : inner_cell_)
      .backward({tile.ticks, phase(tile.strip, tile.first), first_fed, buffers.carry,
                 mass(tile.strip + 1, tile.first - grid_.skew), mass(tile.strip, tile.first),
                 weights, negligible_, alignment_from(buffers, 0), &method_.recurrence.parameters,
                 fed ? buffers.border : nullptr, tally ? &buffers.move_totals : nullptr});
}

/// Strips come here last one first, so each member's lanes are added from the bottom up.
template <class T>
void Table<T>::add_totals(const TileBuffers& buffers, Findings* findings) const {
  const LaneTotals& totals = buffers.scratch.totals;
  const auto tally_of = [&](int term, int lane) {
    if (!general_) return Tally{totals.entropy[term][lane], totals.side_moves[term][lane]};
    const auto& [diagonal, up, left] = buffers.move_totals.moves[term];
    return Tally{buffers.move_totals.entropy[term][lane],
                 up[lane] + left[lane],
                 {diagonal[lane], up[lane], left[lane]}};
  };
  for (int lane = 0; lane < grid_.lanes && grid_.member(lane) < grid_.group.size; ++lane) {
    Findings& found = findings[grid_.member(lane)];
    found.tally.add(tally_of(0, lane));
    found.tally_change.add(tally_of(1, lane));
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
