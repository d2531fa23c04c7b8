// The order of the kernels. Each float type has a translation unit that instantiates this.
#pragma once

#include "cuda/device/backward.cuh"
#include "cuda/device/forward.cuh"
#include "cuda/device/packing.cuh"
#include "cuda/device/results.cuh"
#include "cuda/device/stored.cuh"
#include "cuda/queue.h"

namespace softwarp::cuda {

/// Enough to keep a multiprocessor busy.
inline constexpr int warps_per_multiprocessor = 16;

/// With more items than so many blocks have threads, each thread does several.
inline constexpr Index most_item_blocks = Index{1} << 16;

struct LaunchShape {
  Index blocks;
  int threads;
  std::size_t shared_bytes;
};

template <class... Arguments>
void launch(const Queue& queue, const char* name, void (*kernel)(Arguments...),
            const LaunchShape& shape, const Arguments&... arguments) {
  if (shape.blocks == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(shape.blocks));
  config.blockDim = dim3(static_cast<unsigned>(shape.threads));
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = static_cast<cudaStream_t>(queue.stream());
  queue.check(cudaLaunchKernelEx(&config, kernel, arguments...), "cudaLaunchKernelEx", name);
}

template <class Work, class Arguments>
void launch_items(const Queue& queue, const Arguments& arguments) {
  const Index count = Work::count(arguments);
  const Index blocks = lesser((count + item_threads - 1) / item_threads, most_item_blocks);
  launch(queue, Work::name, item_kernel<Work, Arguments>, {blocks, item_threads, 0}, arguments,
         count);
}

template <class T, class Visit>
void each_wave_reversed(const Plan<T>& plan, kernel::Window strips, Index span,
                        const Visit& visit) {
  const kernel::Window waves = plan.waves(strips, span);
  for (Index number = waves.end - 1; number >= waves.begin; --number) {
    visit(plan.wave(number, strips, span));
  }
}

/// The sweeps of one job with `K` directions. The `General` cells have kernels of their own, so
/// that they take none of the others' registers.
template <class T, int K, bool General>
struct Sweeps {
  const Queue& queue;
  const Plan<T>& plan;
  const Job<T>& job;
  Index span;

  void forward(const Forward& pass) const {
    launch(queue, "forward", forward_kernel<T, K, General>, shape<false>(pass.wave), job, pass);
  }

  void forward(kernel::Window strips, Outcome outcome, Index first_kept) const {
    const kernel::Window waves = plan.waves(strips, span);
    for (Index number = waves.begin; number < waves.end; ++number) {
      forward({plan.wave(number, strips, span), outcome, 1, first_kept});
    }
  }

  void read_values() const {
    if constexpr (General) launch(queue, "ends", ends_kernel<T, K>, {job.pairs, warp_size, 0}, job);
    launch_items<ReadValue>(queue, job);
  }

  void backward(kernel::Window strips) const {
    each_wave_reversed(plan, strips, span, [&](const Wave& wave) {
      launch(queue, "backward", backward_kernel<T, K, General>, shape<true>(wave), job, wave);
    });
  }

  template <bool Weights>
  [[nodiscard]] LaunchShape shape(const Wave& wave) const {
    return {job.pairs * wave.strips, warp_size,
            sizeof(typename Sweeper<T, K, General, Weights>::SharedMemory)};
  }

  void run() const {
    const Index strips = plan.strips();
    const Index panel = plan.panel_strips();
    const Index last_panel = (strips - 1) / panel * panel;
    const Index first_kept = job.task.backward() ? last_panel : strips;
    if constexpr (General) launch_items<BlankEnds>(queue, job);
    forward({0, strips}, Outcome::pending, first_kept);
    read_values();

    // Overflow is rare, so it gets one launch and not another round of waves: one warp a pair.
    if constexpr (General) launch_items<BlankEnds>(queue, job);
    forward(
        {{0, 1, 0, plan.whole_span()}, Outcome::overflowed, static_cast<int>(strips), first_kept});
    read_values();
    if (!job.task.backward()) return;

    if (job.task.matrix.given()) launch_items<BlankMatrix>(queue, job);
    if (job.task.path.given()) launch_items<BlankPath>(queue, job);
    for (Index begin = last_panel; begin >= 0; begin -= panel) {
      const kernel::Window own{begin, lesser(begin + panel, strips)};
      if (begin < last_panel) forward(own, Outcome::finite, begin);
      backward(own);
    }
  }
};

template <class T, int K = 0>
void launch_sweeps(const Queue& queue, const Plan<T>& plan, const Job<T>& job, Index span) {
  if constexpr (K < max_directions) {
    if (job.task.direction_count > K) return launch_sweeps<T, K + 1>(queue, plan, job, span);
  }
  if (job.task.general) Sweeps<T, K, true>{queue, plan, job, span}.run();
  else Sweeps<T, K, false>{queue, plan, job, span}.run();
}

template <class T>
LaunchShape warp_per_tile(const Plan<T>& plan, const Job<T>& job) {
  return {job.pairs * plan.strips() * job.arrays.strip_tiles, warp_size, sizeof(Windows)};
}

/// From the alignment in stored tiles to the packed gradients.
template <class T>
void launch_gradients(const Queue& queue, const Plan<T>& plan, const Job<T>& job, Index warps) {
  launch(queue, "pull", pull_kernel<T>, warp_per_tile(plan, job), job);
  const Index groups = job.pairs * groups_of(job.task.channels());
  each_wave_reversed(plan, {0, plan.strips()}, plan.span(groups, warps), [&](const Wave& wave) {
    launch(queue, "gradients", gradients_kernel<T>, {groups * wave.strips, warp_size, 0}, job,
           wave);
  });
}

template <class T>
void Queue::run(const Task<T>& task, const Plan<T>& plan, std::byte* workspace) const {
  const Index warps = Index{multiprocessors_} * warps_per_multiprocessor;
  for (Index first = 0; first < task.batch.size; first += plan.members()) {
    const Job<T> job = plan.job(first, workspace);
    launch(*this, "prepare", prepare_kernel<T>,
           {job.pairs, prepare_threads(task), sizeof(Magnitudes<T>)}, job);
    if (task.on_series()) launch_items<PackSeries>(*this, job);
    if (job.arrays.tiles != nullptr)
      launch(*this, "costs", costs_kernel<T>, warp_per_tile(plan, job), job);
    launch_sweeps(*this, plan, job, plan.span(job.pairs, warps));
    if (job.arrays.has_mass != nullptr) launch_gradients(*this, plan, job, warps);
    if (task.wants_series_gradients()) launch_items<UnpackGradients>(*this, job);
    if (task.wants_tally()) launch_items<SumTallies>(*this, job);
    if (task.path.given()) launch_items<TracePath>(*this, job);
  }
}

template <class T>
void Queue::run(const Divergence<T>& terms) const {
  launch_items<SubtractSelfTerms>(*this, terms);
}

template <class T>
void Queue::run(const Softmin<T>& call) const {
  launch_items<SoftminRow>(*this, call);
}

}  // namespace softwarp::cuda
