// The calls on a CUDA stream.
#pragma once

#include <pybind11/pybind11.h>

namespace softwarp::python {

/// python/softwarp/_native.pyi describes what this adds to a module.
void bind_cuda(pybind11::module_& module);

}  // namespace softwarp::python
