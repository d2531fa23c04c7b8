// What a call from Python adds to its use of the machine: SOFTWARP_ISA, and Ctrl-C.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdlib>

#include "bindings/machine.h"

namespace softwarp::python {

/// The only thread on which Python runs signal handlers.
inline unsigned long main_thread = 0;

/// SOFTWARP_ISA is read at each call, and under the GIL, as Python changes it under the GIL.
inline const char* isa_from_environment() {
  const char* name = std::getenv("SOFTWARP_ISA");  // NOLINT(concurrency-mt-unsafe)
  return name == nullptr ? "" : name;
}

class Machine : public binding::Machine {
 public:
  Machine() {
    options.isa = isa_.c_str();
    if (PyThread_get_thread_ident() == main_thread) options.poll = run_signal_handlers;
  }

 private:
  static void run_signal_handlers(void* /*context*/) {
    const pybind11::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
  }

  std::string isa_ = isa_from_environment();
};

}  // namespace softwarp::python
