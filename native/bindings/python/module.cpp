// softwarp._native, which python/softwarp/_native.pyi describes.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "bindings/python/arguments.h"
#include "bindings/python/gil.h"
#include "bindings/python/machine.h"
#include "bindings/python/streams.h"
#include "bindings/python/xla.h"
#include "kernel/divergence.h"

namespace softwarp::python {
namespace {

binding::Array host_array(py::handle object) {
  if (!py::isinstance<py::array>(object)) throw py::type_error("softwarp: expected a NumPy array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  const py::dtype dtype = array.dtype();
  const char kind = dtype.byteorder() == '>' ? '?' : dtype.kind();
  return array_at(array.data(), kind, dtype.itemsize(), array.ndim(), array.shape(),
                  array.strides());
}

void run(const py::str& operation, const py::dict& arrays, const py::dict& options,
         const py::dict& outputs) {
  const binding::Batched call = call_of(operation, arrays, options, outputs, host_array);
  const Machine machine;
  const WithoutGil released;
  binding::run_on_cpu(call, machine.options);
}

void check_indices(const py::dict& options, Index n, Index m) {
  binding::Batched call = call_of(py::str(), py::dict(), options, py::dict(), host_array);
  for (const auto& array : call.inputs) call.constants.add(array.name, array.as_c_array());
  binding::check_indices(call.constants, n, m);
}

/// A limit that does not bind is dropped. threadpoolctl ends a block by setting the number that it
/// found, which must not outlast a change of the process's affinity.
void limit_threads(Index limit) {
  binding::thread_limit = limit > 0 && limit < available_threads() ? static_cast<int>(limit) : 0;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  module.attr("version") = SOFTWARP_VERSION;
  module.attr("max_directions") = max_directions;
  module.attr("divergence_rounding") = kernel::divergence_rounding;
  module.attr("max_length") = max_length;
  module.attr("max_weight") = max_weight;
  module.def("run", run);
  module.def("check_indices", check_indices);
  module.def("active_isa", [] { return active_isa(Machine().options); });
  module.def("available_isas", available_isas);
  module.def("default_threads", binding::default_threads);
  module.def("limit_threads", limit_threads);
  module.def("memory_limit", memory_limit);
  py::module_ cuda = module.def_submodule("cuda");
  bind_cuda(cuda);
  py::module_ xla = module.def_submodule("xla");
  bind_xla(xla);
}

}  // namespace softwarp::python
