// softwarp._native, which python/softwarp/_native.pyi describes.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "bindings/python/arguments.h"
#include "bindings/python/gil.h"
#include "bindings/python/machine.h"
#include "bindings/python/streams.h"
#include "kernel/divergence.h"

namespace softwarp::python {
namespace {

softwarp_array host_array(py::handle object) {
  if (!py::isinstance<py::array>(object)) throw py::type_error("softwarp: expected a NumPy array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  const py::dtype dtype = array.dtype();
  const char kind = dtype.byteorder() == '>' ? '?' : dtype.kind();
  return array_at(array.data(), kind, dtype.itemsize(), array.ndim(), array.shape(),
                  array.strides());
}

void run(const py::str& operation, const py::dict& arrays, const py::dict& options,
         const py::dict& outputs) {
  binding::Arguments arguments;
  add_all(arguments, {arrays, options, outputs}, host_array);
  const std::string_view name = text_of(operation);
  const Machine machine;
  const WithoutGil released;
  binding::run_on_cpu(name, arguments, machine.options);
}

void check_indices(const py::dict& options, Index n, Index m) {
  binding::Arguments arguments;
  add_all(arguments, {options}, host_array);
  binding::check_indices(arguments, n, m);
}

/// A limit that does not bind is dropped. threadpoolctl ends a block by setting the number that it
/// found, which must not outlast a change of the process's affinity.
void limit_threads(Index limit) {
  thread_limit = limit > 0 && limit < available_threads() ? static_cast<int>(limit) : 0;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  module.attr("version") = SOFTWARP_VERSION;
  module.attr("max_directions") = max_directions;
  module.attr("divergence_rounding") = kernel::divergence_rounding;
  module.attr("max_length") = max_length;
  module.def("run", run);
  module.def("check_indices", check_indices);
  module.def("active_isa", [] { return active_isa(Machine().options); });
  module.def("available_isas", available_isas);
  module.def("default_threads", default_threads);
  module.def("limit_threads", limit_threads);
  module.def("memory_limit", memory_limit);
  py::module_ cuda = module.def_submodule("cuda");
  bind_cuda(cuda);
}

}  // namespace softwarp::python
