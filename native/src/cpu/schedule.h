// Dealing a batch out to lanes and threads. No choice made here changes a bit of any result.
#pragma once

#include <functional>

#include "core/storage.h"
#include "cpu/grid.h"
#include "cpu/worker.h"

namespace softwarp::cpu {

/// What a call asks of each pair.
struct Workload {
  int lanes;
  Index real_bytes;
  Index channels;
  Index cell_work;  ///< 1 for the value of a univariate pair
  bool backward;
  bool may_go_across;
};

/// The threads that work on one group: `worker`, and `count` - 1 that it starts.
struct Threads {
  Worker& worker;
  detail::Scratch& scratch;
  int count;
};

using Solve = std::function<void(const Group&, const Threads&)>;

/// Calls `solve` until every pair has been in a group, on up to `threads` threads (0 for all).
void schedule(const detail::Batch& batch, const Workload& workload, int threads, Worker& worker,
              detail::Storage& storage, const Solve& solve);

}  // namespace softwarp::cpu
