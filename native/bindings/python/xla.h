// The handlers of XLA's custom call, as JAX and TensorFlow take them.
#pragma once

#include <pybind11/pybind11.h>

namespace softwarp::python {

/// python/softwarp/_native.pyi describes what this adds to a module.
void bind_xla(pybind11::module_& module);

}  // namespace softwarp::python
