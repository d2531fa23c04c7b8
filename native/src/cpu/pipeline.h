// Threads that share one pair take its strips in turn, each running a little behind the last.
#pragma once

#include <atomic>
#include <new>

#include "core/storage.h"
#include "cpu/worker.h"

namespace softwarp::cpu {

/// Turns finish in order, so at most `threads` consecutive ones are under way, and anything that
/// one turn hands to the next can live in a ring of `threads` + 1 places.
class Pipeline {
 public:
  /// A turn and how far it has come, in one number that only grows.
  struct alignas(detail::cache_line) Progress {
    std::atomic<Index> reached{-1};
  };

  /// `progress` is room for `threads` + 1 of them.
  Pipeline(Progress* progress, int threads) : progress_(progress), ring_size_(threads + 1) {
    if (threads == 1) return;
    for (int k = 0; k < ring_size_; ++k) new (progress + k) Progress;
  }

  /// One thread's work on one strip. Positions are within +-2^31, and grow as it goes on.
  class Turn {
   public:
    Turn(Pipeline& pipeline, Worker& worker)
        : pipeline_(pipeline), worker_(worker), number_(pipeline.next_.fetch_add(1)) {
      if (pipeline.ring_size_ > 2 && number_ > 0) seen_ = -1;
    }

    [[nodiscard]] Index number() const { return number_; }

    /// Waits until the turn before has reached `position`.
    void await(Index position) {
      const Index needed = mark(number_ - 1, position);
      if (seen_ >= needed) return;
      worker_.await([&] {
        seen_ = pipeline_.reached(number_ - 1).load(std::memory_order_acquire);
        return seen_ >= needed;
      });
    }

    void reach(Index position) {
      if (pipeline_.ring_size_ == 2) return;
      pipeline_.reached(number_).store(mark(number_, position), std::memory_order_release);
    }

    void await_all() { await(end); }

    void finish() {
      await_all();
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
  std::atomic<Index>& reached(Index turn) { return progress_[turn % ring_size_].reached; }

  Progress* progress_;
  int ring_size_;
  std::atomic<Index> next_{0};
};

}  // namespace softwarp::cpu
