#include "cpu/run.h"

#include "core/divergence.h"
#include "cpu/dispatch.h"
#include "cpu/matrix.h"
#include "cpu/path.h"
#include "cpu/series.h"
#include "cpu/solver.h"

namespace softwarp::cpu {
namespace {

/// Gives a group the source and the sink that its task asks for.
template <class T>
void solve(const Solver<T>& solver, const Group& group, const Threads& threads) {
  const detail::Task<T>& task = solver.task;
  MatrixSink<T> matrix(task, solver.parameters.direction_factor(), solver.kernels);
  Sink<T>* sink = task.matrix.given() ? &matrix : nullptr;
  if (!task.on_series()) {
    MatrixCosts<T> costs(task, solver.kernels);
    return solver.solve(group, costs, sink, threads);
  }
  SeriesCosts<T> costs(task, solver.kernels, threads.scratch.source);
  SeriesGradients<T> gradients(costs, task.gradients, threads.scratch.sink);
  PathSink<T> path(task, threads.scratch.sink);
  if (task.wants_series_gradients()) sink = &gradients;
  if (task.path.given()) sink = &path;
  solver.solve(group, costs, sink, threads);
}

}  // namespace

template <class T>
void run(const detail::Task<T>& task, const Options& options) {
  const Kernels<T>& kernels = choose_kernels<T>(options.isa);
  const detail::Lease lease(options.workspace);
  Worker worker(options);  // it sets the floating-point mode for all that follows
  if (task.batch.size == 0) return;

  const auto parameters =
      kernel::Parameters<T>::make(task.gamma.given, task.warp_penalty.given, kernels.unit);
  const auto run_plain = [&](const detail::Task<T>& plain) {
    const Solver<T> solver{plain, kernels, parameters};
    const auto each = [&](const Group& group, const Threads& threads) {
      solve(solver, group, threads);
    };
    schedule(plain.batch, solver.workload(), options.threads, worker, lease.storage(),
             std::cref(each));
  };
  if (!task.divergence) return run_plain(task);

  detail::Divergence<T> divergence(task);
  lease.storage().terms.allocate([&](detail::Arena& arena) { divergence.lay_out(arena); });
  for (const detail::Task<T>& term : divergence.tasks()) run_plain(term);
  for (Index k = 0; k < task.batch.size; ++k) {
    const Pair pair = task.batch[k];
    const double value = divergence.value_of(pair);
    divergence.write_numbers(pair, value);
    divergence.write_gradient(pair, value, true, {0, pair.n});
    divergence.write_gradient(pair, value, false, {0, pair.m});
  }
}

template <class T>
void run(const detail::Softmin<T>& task) {
  const FloatMode mode;
  for (Index row = 0; row < task.a.shape[0]; ++row) task.run(row);
}

template void run(const detail::Task<float>&, const Options&);
template void run(const detail::Task<double>&, const Options&);
template void run(const detail::Softmin<float>&);
template void run(const detail::Softmin<double>&);

}  // namespace softwarp::cpu
