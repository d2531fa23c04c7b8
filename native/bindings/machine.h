// How a call from Python or XLA uses the machine: its threads, and a workspace that is kept.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "softwarp/softwarp.h"

namespace softwarp::binding {

/// What threadpoolctl has asked for, or 0.
inline std::atomic<int> thread_limit{0};

inline int default_threads() {
  const int limit = thread_limit;
  return limit == 0 ? available_threads() : std::min(limit, available_threads());
}

/// Holds what its options point to, for one call.
class Machine {
 public:
  Options options;

  Machine() {
    if (thread_limit != 0) options.threads = default_threads();
    options.workspace = workspace_.get();
  }

  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  ~Machine() {
    if (workspace_->bytes() <= kept_bytes) idle_workspace() = std::move(workspace_);
  }

 private:
  static constexpr std::size_t kept_bytes = std::size_t{80} << 20;

  static std::unique_ptr<Workspace>& idle_workspace() {
    thread_local std::unique_ptr<Workspace> workspace;
    return workspace;
  }

  /// Taken out while in use, as a signal handler may call the library again.
  std::unique_ptr<Workspace> workspace_ =
      idle_workspace() ? std::move(idle_workspace()) : std::make_unique<Workspace>();
};

}  // namespace softwarp::binding
