// Dealing a batch out to lanes and threads. No choice that depends on the batch or on the number of
// threads changes a bit of any result.
#pragma once

#include <atomic>
#include <functional>

#include "core/storage.h"
#include "cpu/worker.h"
#include "cpu/workload.h"

namespace softwarp::cpu {

/// The threads that work on one group: `worker`, and `count` - 1 that it starts.
struct Threads {
  Worker& worker;
  detail::Scratch& scratch;
  int count;
  Index position = 0;                            ///< of the group's first pair in the schedule
  const std::atomic<Index>* reported = nullptr;  ///< how many pairs are done, if they are ordered

  void await_earlier_groups() const {
    if (reported == nullptr) return;
    worker.await([&] { return reported->load(std::memory_order_acquire) == position; });
  }
};

using Solve = std::function<void(const Group&, const Threads&)>;

/// Calls `solve` until every pair has been in a group, on up to `threads` threads (0 for all).
void schedule(const detail::Batch& batch, const Workload& workload, int threads, Worker& worker,
              detail::Storage& storage, const Solve& solve);

}  // namespace softwarp::cpu
