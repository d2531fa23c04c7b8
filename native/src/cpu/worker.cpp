#include "cpu/worker.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace softwarp::cpu {
namespace {

constexpr std::chrono::milliseconds poll_interval{50};

/// Unwinds a thread after another has failed.
struct Stopped : std::exception {};

}  // namespace

void Worker::check() {
  credit_ = work_between_checks;
  if (stop_->load(std::memory_order_relaxed)) throw Stopped();
  if (poll_ == nullptr) return;

  const Clock::time_point now = Clock::now();
  if (now < next_poll_) return;
  const bool due = next_poll_ != Clock::time_point();
  next_poll_ = now + poll_interval;
  if (due) {
    const FloatMode callers(mode_.before());
    poll_(context_);
  }
}

void Worker::spread_on_threads(int threads, const std::function<void(Worker&, int)>& job) {
  std::mutex mutex;
  std::condition_variable finishing;
  std::size_t finished = 0;
  std::exception_ptr failure;

  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
      stop_->store(true, std::memory_order_relaxed);
    }
  };
  const auto assist = [&](int thread) {
    Worker worker(stop_);
    guarded([&] { job(worker, thread); });
    const std::scoped_lock lock(mutex);
    ++finished;
    finishing.notify_one();
  };

  std::vector<std::thread> started;
  guarded([&] {
    started.reserve(static_cast<std::size_t>(threads));
    for (int thread = 1; thread < threads; ++thread) {
      try {
        started.emplace_back(assist, thread);
      } catch (const std::system_error&) {
        break;  // the threads that did start will do
      }
    }
    job(*this, 0);

    const auto all_finished = [&] {
      std::unique_lock lock(mutex);
      return finishing.wait_for(lock, poll_interval, [&] { return finished == started.size(); });
    };
    while (!all_finished()) check();
  });
  for (std::thread& thread : started) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace softwarp::cpu
