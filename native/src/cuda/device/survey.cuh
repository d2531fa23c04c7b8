// The first kernel of a job: one block for each pair checks what the host could not, and opens its
// ledger. No later kernel reads a length, a range or a series of a pair that is invalid.
#pragma once

#include "cuda/device/warp.cuh"
#include "cuda/job.h"
#include "kernel/metrics.h"

namespace softwarp::cuda {

inline constexpr int survey_threads = 128;

/// Counts the cells past the matrix that the lanes also compute.
SOFTWARP_DEVICE double longest_path(const kernel::Band& band) {
  return static_cast<double>(band.n + band.m + strip_rows);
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

/// Whether this thread's rows of a band of ranges are in order, and linked to the rows before.
SOFTWARP_DEVICE bool ranges_leave_a_path(const kernel::Band& band) {
  bool linked = true;
  for (Index i = threadIdx.x; i < band.n; i += survey_threads) {
    const kernel::Window row = band.row(i);
    const kernel::Window last = i == 0 ? kernel::Window{0, 0} : band.row(i - 1);
    linked = linked && row.begin >= last.begin && row.begin <= last.end && row.begin < row.end &&
             row.end >= last.end && (i + 1 < band.n || row.end == band.m);
  }
  return linked;
}

/// Of this thread's share of a series, counting NaN as +inf.
template <class T>
SOFTWARP_DEVICE T largest_magnitude(const View<const T, 3>& all, Index series, Index steps) {
  T largest = 0;
  for (Index i = threadIdx.x; i < steps; i += survey_threads) {
    for (Index channel = 0; channel < all.shape[2]; ++channel) {
      const T size = kernel::magnitude<Warp<T>>(all(series, i, channel));
      largest = Warp<T>::max(Warp<T>::min(size, kernel::Format<T>::infinity), largest);
    }
  }
  return largest;
}

template <class T>
using Findings = kernel::Pack<T, survey_threads>;

template <class T>
__global__ void __launch_bounds__(survey_threads)
    survey_kernel(const __grid_constant__ Job<T> job) {
  const Task<T>& task = job.task;
  Ledger<T> ledger{};
  const bool found = find_pair(task.batch, job.first_pair + blockIdx.x, ledger.pair);
  const detail::Pair& pair = ledger.pair;
  ledger.band = task.batch.band(pair);

  // Any fault is passed on as an infinite magnitude.
  T largest = 0;
  if (!found || (ledger.band.ranges != nullptr && !ranges_leave_a_path(ledger.band))) {
    largest = kernel::Format<T>::infinity;
  } else if (task.on_series()) {
    largest = greater(largest_magnitude(task.x, pair.x, pair.n),
                      largest_magnitude(task.y, pair.y, pair.m));
  }
  auto& findings = shared<Findings<T>>();
  findings[static_cast<int>(threadIdx.x)] = largest;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int k = 1; k < survey_threads; ++k) largest = greater(largest, findings[k]);

  const double gamma = task.gamma.get();
  const double warp_penalty = task.warp_penalty.get();
  ledger.outcome = Outcome::invalid;
  if (is_finite(largest) && is_gamma(gamma) && is_finite(warp_penalty)) {
    ledger.outcome = Outcome::pending;
    ledger.rule = kernel::Rule<T>::make(gamma, warp_penalty, Warp<T>::unit);
    ledger.scale =
        task.metric == Metric::euclidean ? kernel::euclidean_scale(largest, task.channels()) : 1;
    // With one path the value is a plain sum, to which the soft cell only comes close.
    ledger.single_path = ledger.band.single_path();
    ledger.hard = ledger.single_path || !ledger.rule.admits(0, longest_path(ledger.band));
  }
  job.ledger(blockIdx.x) = ledger;
}

}  // namespace softwarp::cuda
