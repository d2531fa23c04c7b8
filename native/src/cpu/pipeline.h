// Threads that share one pair take its strips in turn, each running a little behind the last.
#pragma once

#include <atomic>
#include <new>
#include <thread>

#include "core/storage.h"
#include "cpu/worker.h"

namespace softwarp::cpu {

/// Turns finish in order, so at most `threads` consecutive ones are under way, and anything that
/// one turn hands to the next can live in a ring of `threads` + 1 slots.
class Pipeline {
 public:
  /// A turn and how far it has come, in one number that only grows.
  struct alignas(detail::cache_line) Progress {
    std::atomic<Index> reached{-1};
  };

  /// `progress` is room for `threads` + 1 of them.
  Pipeline(Progress* progress, int threads) : progress_(progress), slots_(threads + 1) {
    if (threads == 1) return;
    for (int slot = 0; slot < slots_; ++slot) new (progress + slot) Progress;
  }

  /// One thread's work on one strip. Positions are within +-2^31, and grow as it goes on.
  class Turn {
   public:
    Turn(Pipeline& pipeline, Worker& worker)
        : pipeline_(pipeline), worker_(worker), number_(pipeline.next_.fetch_add(1)) {
      if (pipeline.slots_ > 2 && number_ > 0) seen_ = -1;
    }

    [[nodiscard]] Index number() const { return number_; }

    /// Waits until the turn before has reached `position`.
    void await(Index position) {
      const Index needed = mark(number_ - 1, position);
      for (int spins = 0; seen_ < needed; ++spins) {
        if (spins > 2000) {
          worker_.check();
          std::this_thread::yield();
        }
        seen_ = pipeline_.slot(number_ - 1).load(std::memory_order_acquire);
      }
    }

    void reach(Index position) {
      if (pipeline_.slots_ == 2) return;
      pipeline_.slot(number_).store(mark(number_, position), std::memory_order_release);
    }

    void finish() {
      await(end);
      reach(end);
    }

   private:
    static constexpr Index end = Index{1} << 31;
    static Index mark(Index turn, Index position) { return turn * 4 * end + end + position; }

    Pipeline& pipeline_;
    Worker& worker_;
    Index number_;
    Index seen_ = INT64_MAX;
  };

 private:
  std::atomic<Index>& slot(Index turn) { return progress_[turn % slots_].reached; }

  Progress* progress_;
  int slots_;
  std::atomic<Index> next_{0};
};

}  // namespace softwarp::cpu
