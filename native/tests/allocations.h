// The test program's operator new, which counts, and fails on demand.
#pragma once

#include <atomic>

namespace softwarp::testing {

struct Allocations {
  std::atomic<int> made{0};
  std::atomic<int> live{0};
  std::atomic<int> failing{-1};  ///< the value of `made` at which one fails

  /// The threads that have freed a block. Each std::thread frees its own state as it ends.
  std::atomic<int> threads{0};
};

extern Allocations allocations;

}  // namespace softwarp::testing
