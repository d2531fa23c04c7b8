// The setting of a call from Python: no GIL, a workspace that the thread keeps, and Ctrl-C.
#pragma once

#include <algorithm>
#include <memory>

#include "convert.h"
#include "errors.h"
#include "gil.h"
#include "softwarp/softwarp.h"
#include "softwarp/workspace.h"

namespace softwarp::python {

/// The only thread on which Python runs signal handlers.
inline unsigned long main_thread = 0;

/// What threadpoolctl has asked for, or 0.
inline int thread_limit = 0;

inline int default_threads() {
  return thread_limit == 0 ? available_threads() : std::min(thread_limit, available_threads());
}

class Call {
 public:
  Call(const py::tuple& fields, py::handle pairs)
      : options_(options_of(fields)), operation_(fields[8]) {
    if (options_.threads == 0 && thread_limit != 0) options_.threads = default_threads();
    // Taken out while in use, as a signal handler may call the library again.
    workspace_ = idle_workspace() ? std::move(idle_workspace()) : std::make_unique<Workspace>();
    options_.workspace = workspace_.get();
    options_.pairs = view_of<const Index, 2>(pairs);
    options_.isa = isa_.c_str();
    if (PyThread_get_thread_ident() == main_thread) options_.poll = run_signal_handlers;
  }

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ~Call() {
    if (workspace_->bytes() <= kept_bytes) idle_workspace() = std::move(workspace_);
  }

  /// Returns `function(arguments..., options)`.
  template <class Function, class... Arguments>
  auto operator()(Function function, const Arguments&... arguments) const {
    return on_behalf_of(operation_, [&] {
      const WithoutGil released;
      return function(arguments..., options_);
    });
  }

 private:
  static constexpr std::size_t kept_bytes = std::size_t{80} << 20;

  static std::unique_ptr<Workspace>& idle_workspace() {
    thread_local std::unique_ptr<Workspace> workspace;
    return workspace;
  }

  static void run_signal_handlers(void* /*context*/) {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

  Options options_;
  py::object operation_;
  std::string isa_ = isa_from_environment();
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace softwarp::python
