// The first kernel of a job: one block for each pair checks what the host could not, and writes its
// PairInfo. No later kernel reads a length, a range or a series of a pair that is invalid.
#pragma once

#include "cuda/device/warp.cuh"
#include "cuda/job.h"

namespace softwarp::cuda {

inline constexpr int most_prepare_threads = 1024;

/// The loads that a thread has in flight, and so a share that takes it no longer than one number.
inline constexpr int numbers_per_thread = 16;

/// Whole warps, with such a share for each thread if a block can have so many.
template <class T>
int prepare_threads(const Task<T>& task) {
  const Index warps =
      (task.batch.n + task.batch.m) * task.channels() / (Index{numbers_per_thread} * warp_size) + 1;
  return static_cast<int>(lesser<Index>(warps * warp_size, most_prepare_threads));
}

SOFTWARP_DEVICE bool is_finite(double value) {
  return ::fabs(value) <= kernel::Format<double>::largest;
}

SOFTWARP_DEVICE bool is_gamma(double value) { return value >= 0 && is_finite(value); }

/// Returns whether a pair's indices and lengths are possible. If not, it spans the padding too.
SOFTWARP_DEVICE bool find_pair(const detail::Batch& batch, Index index, detail::Pair& pair) {
  pair = {index, 0, 0, batch.n, batch.m};
  if (batch.pairs.data != nullptr) {
    const Index x = batch.pairs(index, 0);
    const Index y = batch.pairs(index, 1);
    if (x < 0 || x >= batch.x_count || y < 0 || y >= batch.y_count) return false;
  }
  const detail::Pair found = batch[index];
  if (found.n < 1 || found.n > batch.n || found.m < 1 || found.m > batch.m) return false;
  pair = found;
  return true;
}

/// Whether this thread's rows of a band of ranges have no fault.
SOFTWARP_DEVICE bool ranges_are_good(const kernel::Band& band, bool slack) {
  bool good = true;
  for (Index i = threadIdx.x; i < band.n; i += blockDim.x) {
    good = good && band.fault_in(i, slack) == kernel::RangeFault::none;
  }
  return good;
}

/// Of this thread's share of a series, counting NaN as +inf. Neighbours take neighbouring channels,
/// and threads left over repeat the work of others.
template <class T>
SOFTWARP_DEVICE T largest_magnitude(const View<const T, 3>& all, Index series, Index steps) {
  const auto across = static_cast<unsigned>(lesser<Index>(all.shape[2], blockDim.x));
  const Index down = blockDim.x / across;
  T largest = 0;
  for (Index channel = threadIdx.x % across; channel < all.shape[2]; channel += across) {
    for (Index first = threadIdx.x / across; first < steps; first += down * numbers_per_thread) {
      // A branch between two loads would make the second wait, so the last step is read again.
#pragma unroll
      for (int k = 0; k < numbers_per_thread; ++k) {
        const Index i = lesser(first + k * down, steps - 1);
        const T size = kernel::magnitude<Warp<T>>(all(series, i, channel));
        largest = Warp<T>::max(lesser(size, kernel::Format<T>::infinity), largest);
      }
    }
  }
  return largest;
}

/// One for each warp.
template <class T>
using Magnitudes = kernel::Pack<T, most_prepare_threads / warp_size>;

/// Unless told that one block on a multiprocessor is enough, nvcc spills registers to fit two.
template <class T>
__global__ void __launch_bounds__(most_prepare_threads, 1)
    prepare_kernel(const __grid_constant__ Job<T> job) {
  const Task<T>& task = job.task;
  detail::Pair pair{};
  const bool found = find_pair(task.batch, job.first_pair + blockIdx.x, pair);
  const kernel::Band band = task.batch.band(pair);
  PairInfo<T>& info = job.info(blockIdx.x);
  if (threadIdx.x == 0) info = {pair, band, {}, 0, Outcome::invalid, {}};

  // Any fault is passed on as an infinite magnitude.
  T largest = 0;
  if (!found || (band.ranges != nullptr && !ranges_are_good(band, task.batch.has_slack()))) {
    largest = kernel::Format<T>::infinity;
  } else if (task.on_series()) {
    largest = greater(largest_magnitude(task.x, pair.x, pair.n),
                      largest_magnitude(task.y, pair.y, pair.m));
  }
  auto& magnitudes = shared<Magnitudes<T>>();
  largest = -Warp<T>::least(-largest);
  if (threadIdx.x % warp_size == 0) magnitudes[static_cast<int>(threadIdx.x / warp_size)] = largest;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int k = 1; k < static_cast<int>(blockDim.x / warp_size); ++k)
    largest = greater(largest, magnitudes[k]);

  const double gamma = task.gamma.get();
  const double warp_penalty = task.warp_penalty.get();
  if (is_finite(largest) && is_gamma(gamma) && is_finite(warp_penalty)) {
    info.outcome = Outcome::pending;
    const auto parameters =
        kernel::Parameters<T>::make(gamma, warp_penalty, task.moves, task.general, Warp<T>::unit);
    info.recurrence = kernel::Recurrence<T>::of(
        parameters, kernel::cell_for(parameters, info.band, task.direction_count));
    const bool scaled = kernel::MetricTraits::of(task.metric).scaling == kernel::Scaling::by_pair;
    info.scale = scaled ? kernel::euclidean_scale(largest, task.channels()) : 1;
  }
}

}  // namespace softwarp::cuda
