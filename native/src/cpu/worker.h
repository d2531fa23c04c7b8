// A thread at work on a call.
//
// Threads start and end within a call. No pool outlives it, so a fork has none to lose.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "cpu/float_mode.h"
#include "softwarp/options.h"

namespace softwarp::cpu {

class Worker {
 public:
  /// The caller's thread, which is the only one that polls.
  explicit Worker(const Options& options) : poll_(options.poll), context_(options.poll_context) {}

  /// Counts work that is done, in cells or the like, and now and then calls `check`.
  void advance(Index work) {
    credit_ -= work;
    if (credit_ < 0) check();
  }

  /// Throws if the call is to end: because another thread failed, or the poll did.
  void check();

  /// Waits for another thread to make `ready()` true, which it soon will.
  template <class Ready>
  void await(const Ready& ready) {
    for (int spins = 0; !ready(); spins += spins < most_spins ? 1 : 0) {
      if (spins < most_spins) continue;
      check();
      std::this_thread::yield();
    }
  }

  /// Runs `job(worker, thread)` here, as thread 0, and on up to `threads` - 1 new threads. The job
  /// must be one that any number of threads can finish. Rethrows the first exception.
  template <class Job>
  void spread(int threads, const Job& job) {
    if (threads == 1) job(*this, 0);
    else spread_on_threads(threads, std::cref(job));
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Index work_between_checks = Index{1} << 20;
  static constexpr int most_spins = 2000;

  explicit Worker(std::atomic<bool>* stop) : stop_(stop) {}
  void spread_on_threads(int threads, const std::function<void(Worker&, int)>& job);

  FloatMode mode_;
  void (*poll_)(void*) = nullptr;
  void* context_ = nullptr;
  Clock::time_point next_poll_;
  Index credit_ = work_between_checks;
  std::atomic<bool> stopped_{false};
  std::atomic<bool>* stop_ = &stopped_;
};

}  // namespace softwarp::cpu
