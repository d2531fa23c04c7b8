// The order of the kernels. Each float type has a translation unit that instantiates this.
#pragma once

#include "cuda/device/backward.cuh"
#include "cuda/device/forward.cuh"
#include "cuda/device/steps.cuh"
#include "cuda/queue.h"

namespace softwarp::cuda {

/// Enough to keep a multiprocessor busy.
inline constexpr int warps_per_multiprocessor = 16;

/// A step with more items than this many blocks have threads goes round again.
inline constexpr Index most_step_blocks = Index{1} << 16;

struct Shape {
  Index blocks;
  int threads;
  std::size_t shared_bytes;
};

template <class... Parameters>
void launch(const Queue& queue, const char* name, void (*kernel)(Parameters...), const Shape& shape,
            const Parameters&... arguments) {
  if (shape.blocks == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(shape.blocks));
  config.blockDim = dim3(static_cast<unsigned>(shape.threads));
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = static_cast<cudaStream_t>(queue.stream());
  queue.check(cudaLaunchKernelEx(&config, kernel, arguments...), "cudaLaunchKernelEx", name);
}

template <class Step, class Arguments>
void launch_step(const Queue& queue, const Arguments& arguments) {
  const Index count = Step::count(arguments);
  const Index blocks = lesser((count + step_threads - 1) / step_threads, most_step_blocks);
  launch(queue, Step::name, step_kernel<Step, Arguments>, {blocks, step_threads, 0}, arguments,
         count);
}

/// The sweeps of one job with `K` directions.
template <class T, int K>
struct Sweeps {
  const Queue& queue;
  const Plan<T>& plan;
  const Job<T>& job;
  Index span;

  void forward(const Forward& pass) const {
    launch(queue, "forward", forward_kernel<T, K>, shape<false>(pass.wave), job, pass);
  }

  void forward(kernel::Window strips, Outcome of, Index first_kept) const {
    const kernel::Window waves = plan.waves(strips, span);
    for (Index number = waves.begin; number < waves.end; ++number) {
      forward({plan.wave(number, strips, span), of, 1, first_kept});
    }
  }

  void backward(kernel::Window strips) const {
    const kernel::Window waves = plan.waves(strips, span);
    for (Index number = waves.end - 1; number >= waves.begin; --number) {
      const Wave wave = plan.wave(number, strips, span);
      launch(queue, "backward", backward_kernel<T, K>, shape<true>(wave), job, wave);
    }
  }

  template <bool Weights>
  [[nodiscard]] Shape shape(const Wave& wave) const {
    return {job.pairs * wave.strips, warp_size, sizeof(typename Sweeper<T, K, Weights>::Desk)};
  }

  void run() const {
    const Index strips = plan.strips();
    const Index panel = plan.panel_strips();
    const Index last_panel = (strips - 1) / panel * panel;
    const Index first_kept = job.task.backward() ? last_panel : strips;
    forward({0, strips}, Outcome::pending, first_kept);
    launch_step<Judge>(queue, job);

    // Overflow is rare, so it gets one launch and not another round of waves: one warp a pair.
    forward(
        {{0, 1, 0, plan.whole_span()}, Outcome::overflowed, static_cast<int>(strips), first_kept});
    launch_step<Judge>(queue, job);
    if (!job.task.backward()) return;

    if (job.task.matrix.given()) launch_step<BlankMatrix>(queue, job);
    if (job.task.path.given()) launch_step<BlankPath>(queue, job);
    for (Index begin = last_panel; begin >= 0; begin -= panel) {
      const kernel::Window own{begin, lesser(begin + panel, strips)};
      if (begin < last_panel) forward(own, Outcome::finite, begin);
      backward(own);
    }
  }
};

template <class T, int K = 0>
void launch_sweeps(const Queue& queue, const Plan<T>& plan, const Job<T>& job, Index span) {
  if (job.task.directions == K) Sweeps<T, K>{queue, plan, job, span}.run();
  else if constexpr (K < max_directions) launch_sweeps<T, K + 1>(queue, plan, job, span);
}

template <class T>
void Queue::run(const Task<T>& task, const Plan<T>& plan, std::byte* workspace) const {
  const Index warps = Index{multiprocessors_} * warps_per_multiprocessor;
  for (Index first = 0; first < task.batch.size; first += plan.seats()) {
    const Job<T> job = plan.job(first, workspace);
    launch(*this, "survey", survey_kernel<T>, {job.pairs, survey_threads, sizeof(Findings<T>)},
           job);
    if (task.on_series()) launch_step<PackSeries>(*this, job);
    launch_sweeps(*this, plan, job, plan.span(job.pairs, warps));
    if (task.slopes()) launch_step<UnpackGradients>(*this, job);
    if (task.tallies()) launch_step<SumTallies>(*this, job);
    if (task.path.given()) launch_step<TracePath>(*this, job);
  }
}

template <class T>
void Queue::run(const Divergence<T>& terms) const {
  launch_step<SubtractSelves>(*this, terms);
}

template <class T>
void Queue::run(const Softmin<T>& call) const {
  launch_step<SoftminRow>(*this, call);
}

}  // namespace softwarp::cuda
