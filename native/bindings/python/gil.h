// Running the library without Python's lock.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace softwarp::python {

/// Releases the GIL for its lifetime.
///
/// Once Python is exiting, it ends a thread that asks for the GIL by unwinding its stack. That
/// aborts the process if it passes a destructor, and frees Python's objects without the lock if it
/// passes pybind11. So the thread waits here until the process is gone, as in Python 3.14.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace softwarp::python
