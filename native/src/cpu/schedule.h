// Dealing a batch out to lanes and threads. No choice made here changes a bit of any result.
#pragma once

#include <functional>

#include "cpu/grid.h"
#include "cpu/worker.h"
#include "storage.h"

namespace softwarp::cpu {

/// Small pairs may go across on the way back too, so none of their mass is ever dropped.
inline bool is_small(Index n, Index m) { return n * m <= Index{128} * 128; }

/// What a call asks of each pair.
struct Demand {
  int lanes;
  Index real_bytes;
  Index channels;
  Index cell_work;  ///< 1 for the value of a univariate pair
  bool backward;
  bool may_go_across;
};

/// Who works on one group: `worker`, with `seats` - 1 threads to help.
struct Crew {
  Worker& worker;
  detail::Scratch& scratch;
  int seats;
};

using Solve = std::function<void(const Group&, const Crew&)>;

/// Calls `solve` until every pair has been in a group, on up to `threads` threads (0 for all).
void schedule(const detail::Batch& batch, const Demand& demand, int threads, Worker& worker,
              detail::Storage& storage, const Solve& solve);

}  // namespace softwarp::cpu
