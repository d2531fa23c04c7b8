// The CUDA handlers of the custom call, for an XLA that runs on the CPU.
#pragma once

#include <pybind11/pybind11.h>

namespace simt {

void bind_xla(pybind11::module_& module);

}  // namespace simt
