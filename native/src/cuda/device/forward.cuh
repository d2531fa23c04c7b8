// The forward kernel: one warp for each strip of a wave, of each pair.
#pragma once

#include "cuda/device/sweeper.cuh"

namespace softwarp::cuda {

/// The edge above a strip. Within a panel it is updated in place: a strip writes columns that it
/// has read already, and that the strip below is yet to reach.
template <int K, class T>
SOFTWARP_DEVICE T* edge_above(const Job<T>& job, Index seat, Index strip) {
  const Index panel = job.arrays.panel_strips;
  const Index number = strip % panel == 0 ? strip / panel : 0;
  return job.at(seat, job.arrays.edges) + number * job.task.batch.m * Sizes<T>(K).parts;
}

/// The front left of a strip's first tick. No path reaches it, but for the `origin` of all paths.
template <class T, int Parts>
SOFTWARP_DEVICE void start(kernel::Front<kernel::Pack<T, Parts>>& front, bool hard, bool origin) {
#pragma unroll
  for (int part = 0; part < Parts; ++part) {
#pragma unroll
    for (auto& state : front.rows) state[part] = kernel::boundary_state<T>(hard, false, part);
    front.above[part] = kernel::boundary_state<T>(hard, origin, part);
  }
}

/// Puts the edge above a tile on the desk, and in the tile's checkpoint if one is `kept`. Only the
/// columns that the strip above `reached` are in memory.
template <class T, int K>
SOFTWARP_DEVICE void read_edge(const Sweeper<T, K, false>& at, const Tile<T>& tile, const T* edge,
                               kernel::Window reached, T* kept) {
  constexpr int parts = Sizes<T>(K).parts;
  const bool hard = at.ledger.hard;
  for (int k = lane(); k < tile.ticks * at.live_parts(); k += warp_size) {
    const int column = tile.first + k / at.live_parts();
    const T state = column >= reached.begin && column < reached.end
                        ? edge[Index{tile.first} * at.live_parts() + k]
                        : kernel::boundary_state<T>(hard, false, k % parts);
    at.desk.above[k] = state;
    if (kept != nullptr) kept[Sizes<T>(K).front + k] = state;
  }
}

template <class T, int K>
SOFTWARP_DEVICE void write_edge(const Sweeper<T, K, false>& at, const Tile<T>& tile, T* edge) {
  for (int k = lane(); k < tile.ticks * at.live_parts(); k += warp_size) {
    const Index place = Index{tile.first - skew} * at.live_parts() + k;
    if (place >= 0) edge[place] = at.desk.below[k];
  }
}

template <class T, int K>
SOFTWARP_DEVICE void forward_strip(const Sweeper<T, K, false>& at, const Forward& pass) {
  const kernel::Window ticks = pass.wave.ticks(at.strip);
  if (ticks.begin >= ticks.end) return;
  at.sit();

  const bool fresh = ticks.begin == at.strip.first;
  T* const saved = at.of_strip(at.job.arrays.fronts, Sizes<T>(K).front);
  typename Sweeper<T, K, false>::Front front;
  if (fresh) start(front, at.ledger.hard, at.strip.number == 0 && lane() == skew);
  else each_number(front, [&](T& number, int place) { number = saved[place]; });

  const T* const above = edge_above<K>(at.job, at.seat, at.strip.number);
  T* const below = at.last_strip() ? nullptr : edge_above<K>(at.job, at.seat, at.strip.number + 1);
  T* const checkpoints = at.strip.number >= pass.first_kept ? at.checkpoints() : nullptr;
  const kernel::Window reached =
      at.strip.number == 0 ? kernel::Window{0, 0} : at.ledger.band.row(at.strip.top() - 1);

  T lowest = 0;
  for (auto first = static_cast<int>(ticks.begin); first < ticks.end; first += tile_ticks<T>) {
    const Tile<T> tile = at.tile(first);
    T* const kept = checkpoints == nullptr ? nullptr : checkpoints + at.checkpoint_offset(tile);
    if (kept != nullptr) each_number(front, [&](T& number, int place) { kept[place] = number; });
    lowest = lesser(lowest, at.fill(tile));
    read_edge(at, tile, above, reached, kept);
    __syncwarp();
    at.advance(front, tile.ticks);
    __syncwarp();
    if (below != nullptr) write_edge(at, tile, below);
  }

  each_number(front, [&](T& number, int place) { saved[place] = number; });
  if (at.job.task.on_series()) return;
  lowest = Warp<T>::least(lowest);
  T* const so_far = at.of_strip(at.job.arrays.lowest, 1);
  if (lane() == 0) *so_far = fresh ? lowest : lesser(*so_far, lowest);
}

/// The bounds hold the plain float kernel to 128 registers, so that 16 warps fit a multiprocessor.
template <class T, int K>
__global__ void __launch_bounds__(warp_size, K == 0 && kernel::is_single<T> ? 16 : 1)
    forward_kernel(const __grid_constant__ Job<T> job, const __grid_constant__ Forward pass) {
  const auto strips = static_cast<unsigned>(pass.wave.strips);
  const Index seat = blockIdx.x / strips;
  const Ledger<T>& ledger = job.ledger(seat);
  if (ledger.outcome != pass.of) return;

  const Index first = pass.wave.first_strip + blockIdx.x % strips;
  const Index last = lesser(first + pass.run, strips_of(ledger.band.n));
  Forward own = pass;
  for (Index strip = first; strip < last; ++strip, own.wave.origin += own.wave.span) {
    forward_strip(Sweeper<T, K, false>(job, seat, ledger, strip), own);
  }
}

}  // namespace softwarp::cuda
