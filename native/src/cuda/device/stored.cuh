// Kernels for series of many channels. A sweep has work for only a few warps at a time, so these
// compute the costs before it and the gradients after it, with the whole device.
//
// A pair's tiles are then stored in the workspace. They hold its costs for the sweeps, and the
// backward sweep replaces those by the alignment. The arithmetic is that of series.cuh in the same
// order, so the bits are those of a sweep that does it all.
#pragma once

#include "cuda/device/series.cuh"

namespace softwarp::cuda {

/// Enough loads in flight to hide their latency, where a multiprocessor has only a few warps.
inline constexpr int channels_in_flight = 4;

/// Calls `visit(tile)` if the pair has that `outcome`, and a tile with the block's number.
template <class T, class Visit>
SOFTWARP_DEVICE void with_own_tile(const Job<T>& job, Outcome outcome, const Visit& visit) {
  const auto tiles = static_cast<unsigned>(job.arrays.strip_tiles);
  const auto strips = static_cast<unsigned>(strips_of(job.task.batch.n));
  const Index member = blockIdx.x / tiles / strips;
  const Index number = blockIdx.x / tiles % strips;
  const PairInfo<T>& info = job.info(member);
  if (info.outcome != outcome || number >= strips_of(info.band.n)) return;

  const Strip strip = Strip::of<T>(info.band, number);
  const int first = strip.first + static_cast<int>(blockIdx.x % tiles) * tile_ticks<T>;
  if (first < strip.last) visit(Tile<T>::of(job, member, strip, first));
}

/// One warp for each tile computes its costs.
template <class T>
__global__ void __launch_bounds__(warp_size, 1) costs_kernel(const __grid_constant__ Job<T> job) {
  with_own_tile(job, Outcome::pending, [&](const Tile<T>& tile) {
    auto& windows = shared<Windows>();
    windows.move_to(job.info(tile.member).band, tile.top);
    series_costs<channels_in_flight>(tile, windows, tile.stored());
  });
}

/// One warp for each tile applies the metric's `pull` to its alignment.
template <class T>
__global__ void __launch_bounds__(warp_size, 1) pull_kernel(const __grid_constant__ Job<T> job) {
  with_own_tile(job, Outcome::finite, [&](const Tile<T>& tile) {
    if (tile.has_mass()) pull_alignment<channels_in_flight>(tile, tile.stored());
  });
}

/// One warp for each group of channels in each strip of a wave. Like the backward sweep's, the
/// waves keep two strips from adding to one column at once.
template <class T>
__global__ void __launch_bounds__(warp_size, 1)
    gradients_kernel(const __grid_constant__ Job<T> job, const __grid_constant__ Wave wave) {
  const Index channels = job.task.channels();
  const auto groups = static_cast<unsigned>(groups_of(channels));
  const auto strips = static_cast<unsigned>(wave.strips);
  const Index member = blockIdx.x / groups / strips;
  const Index number = wave.first_strip + blockIdx.x / groups % strips;
  const PairInfo<T>& info = job.info(member);
  if (info.outcome != Outcome::finite || number >= strips_of(info.band.n)) return;

  const Index begin = Index{blockIdx.x % groups} * group_channels;
  const kernel::Window group{begin, lesser(begin + group_channels, channels)};
  const Strip strip = Strip::of<T>(info.band, number);
  const kernel::Window ticks = wave.ticks(strip);
  if (ticks.begin >= ticks.end) return;
  for (int first = last_tile<T>(ticks); first >= ticks.begin; first -= tile_ticks<T>) {
    const Tile<T> tile = Tile<T>::of(job, member, strip, first);
    if (!tile.has_mass()) continue;
    add_gradients(tile, tile.stored(), group);
    __syncwarp();  // in the next tile, other lanes add to these columns
  }
}

}  // namespace softwarp::cuda
