// From a checked task to the size of its workspace, and to the queue.
#pragma once

#include "checks.h"
#include "cuda/queue.h"

namespace softwarp::cuda {

/// One public call. Each way of running returns the bytes of workspace that it uses.
template <class T>
class Driver {
 public:
  const detail::Checks check;

  Driver(const char* operation, const Launch& launch)
      : check(operation), operation_(operation), launch_(launch) {}

  /// Tasks with their inputs checked, and no outputs yet.
  [[nodiscard]] Task<T> series(const View<const T, 3>& x, const View<const T, 3>& y,
                               const Options& options) const;
  [[nodiscard]] Task<T> costs(const View<const T, 3>& cost, const Options& options) const;

  [[nodiscard]] std::size_t run(const Task<T>& task) const;
  [[nodiscard]] std::size_t run_divergence(const Task<T>& task) const;
  [[nodiscard]] std::size_t run(Softmin<T> call) const;

 private:
  [[nodiscard]] Task<T> task_of(const detail::Batch& batch, const Options& options) const;
  [[nodiscard]] Queue queue_for(const Task<T>& task) const;
  [[nodiscard]] std::size_t granted(double bytes) const;
  [[nodiscard]] double budget() const { return static_cast<double>(launch_.workspace_bytes); }

  const char* operation_;
  const Launch& launch_;
};

}  // namespace softwarp::cuda
