// The CPU back end. Its arguments have been checked.
#pragma once

#include "batch.h"
#include "cpu/kernels.h"
#include "cpu/worker.h"
#include "storage.h"

namespace softwarp::cpu {

template <class T>
struct Solver;

/// Lives for one call, for which it holds the workspace and sets the floating-point mode.
template <class T>
class Backend {
 public:
  using Batch = detail::Batch;
  using Input = View<const T, 3>;

  explicit Backend(const Options& options);

  static void softmin(const View<const T, 2>& a, double gamma, const Values& values,
                      const View<T, 2>& weights);

  void soft_dtw(const Batch& batch, const Input& x, const Input& y, const Values& values,
                const Gradients<T>& gradients);

  void divergence(const Batch& batch, const Input& x, const Input& y, const Values& values,
                  const Gradients<T>& gradients);

  void alignment(const Batch& batch, const Input& x, const Input& y, const View<T, 3>& out);

  /// Returns the number of steps, which is 0 if the value is NaN or +inf.
  Index best_path(const Batch& batch, const Input& x, const Input& y, const Values& value,
                  const View<Index, 2>& path);

  /// With directions, `gradients.cost` gets the derivative along them.
  void from_cost(const Batch& batch, const Input& cost, const Input* directions, int count,
                 const Values& values, const CostGradients<T>& gradients);

 private:
  template <class Solve>
  void run(const Batch& batch, const Solver<T>& solver, bool with_sink, const Solve& solve);

  template <class MakeSink>
  void run_on_series(const Batch& batch, const Input& x, const Input& y, const Solver<T>& solver,
                     bool with_sink, const MakeSink& make_sink);

  const Options& options_;
  const Kernels<T>& kernels_;
  detail::Lease lease_;
  Worker worker_;
  kernel::Rule<T> rule_;
};

}  // namespace softwarp::cpu
