// How a call from Python uses the machine: its threads, a workspace that is kept, and Ctrl-C.
#pragma once

#include <pybind11/pybind11.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "softwarp/softwarp.h"

namespace softwarp::python {

/// The only thread on which Python runs signal handlers.
inline unsigned long main_thread = 0;

/// What threadpoolctl has asked for, or 0.
inline int thread_limit = 0;

inline int default_threads() {
  return thread_limit == 0 ? available_threads() : std::min(thread_limit, available_threads());
}

/// SOFTWARP_ISA is read at each call, and under the GIL, as Python changes it under the GIL.
inline const char* isa_from_environment() {
  const char* name = std::getenv("SOFTWARP_ISA");  // NOLINT(concurrency-mt-unsafe)
  return name == nullptr ? "" : name;
}

/// Holds what its options point to, for one call.
class Machine {
 public:
  Options options;

  Machine() {
    if (thread_limit != 0) options.threads = default_threads();
    options.workspace = workspace_.get();
    options.isa = isa_.c_str();
    if (PyThread_get_thread_ident() == main_thread) options.poll = run_signal_handlers;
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

  static void run_signal_handlers(void* /*context*/) {
    const pybind11::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
  }

  std::string isa_ = isa_from_environment();
  /// Taken out while in use, as a signal handler may call the library again.
  std::unique_ptr<Workspace> workspace_ =
      idle_workspace() ? std::move(idle_workspace()) : std::make_unique<Workspace>();
};

}  // namespace softwarp::python
