// Threads that share one pair take its strips in turn, each running a little behind the last.
#pragma once

#include <atomic>
#include <new>
#include <thread>

#include "cpu/worker.h"
#include "storage.h"

namespace softwarp::cpu {

/// Turns finish in order, so at most `seats` consecutive ones are under way, and anything that one
/// turn hands to the next can live in a ring of `seats` + 1 slots.
class Relay {
 public:
  /// A turn and how far it has come, in one number that only grows.
  struct alignas(detail::cache_line) Mark {
    std::atomic<Index> reached{-1};
  };

  /// `marks` is room for `seats` + 1 of them.
  Relay(Mark* marks, int seats) : marks_(marks), slots_(seats + 1) {
    if (seats == 1) return;
    for (int slot = 0; slot < slots_; ++slot) new (marks + slot) Mark;
  }

  /// One strip's share of the relay. Positions are within +-2^31, and grow as it goes on.
  class Turn {
   public:
    Turn(Relay& relay, Worker& worker)
        : relay_(relay), worker_(worker), number_(relay.next_.fetch_add(1)) {
      if (relay.slots_ > 2 && number_ > 0) seen_ = -1;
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
        seen_ = relay_.slot(number_ - 1).load(std::memory_order_acquire);
      }
    }

    void reach(Index position) {
      if (relay_.slots_ == 2) return;
      relay_.slot(number_).store(mark(number_, position), std::memory_order_release);
    }

    void finish() {
      await(end);
      reach(end);
    }

   private:
    static constexpr Index end = Index{1} << 31;
    static Index mark(Index turn, Index position) { return turn * 4 * end + end + position; }

    Relay& relay_;
    Worker& worker_;
    Index number_;
    Index seen_ = INT64_MAX;
  };

 private:
  std::atomic<Index>& slot(Index turn) { return marks_[turn % slots_].reached; }

  Mark* marks_;
  int slots_;
  std::atomic<Index> next_{0};
};

}  // namespace softwarp::cpu
