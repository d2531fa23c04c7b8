#include "bindings/python/xla.h"

#include "bindings/xla/handler.h"

namespace softwarp::python {
namespace {

namespace py = pybind11;
namespace ffi = xla::ffi;

int raise_warning(void* text) {
  const std::unique_ptr<std::string> message(static_cast<std::string*>(text));
  return PyErr_WarnEx(PyExc_RuntimeWarning, message->c_str(), 1);
}

/// Leaves it to the main thread, so that a compiled program never waits for the GIL.
void queue_warning(std::string_view text) {
  if (Py_IsInitialized() == 0) return;
  auto* const message = new std::string(text);
  if (Py_AddPendingCall(raise_warning, message) != 0) delete message;
}

py::capsule capsule_of(ffi::Handler* handler) {
  return py::capsule(reinterpret_cast<void*>(handler));
}

bool register_handler(std::uintptr_t api, std::string_view name, std::string_view platform,
                      const py::capsule& handler) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return xla::register_handler(*reinterpret_cast<const ffi::Api*>(api), name, platform,
                               reinterpret_cast<ffi::Handler*>(handler.get_pointer()));
}

}  // namespace

void bind_xla(py::module_& module) {
  xla::warn = queue_warning;
  module.attr("on_cpu") = capsule_of(xla::on_cpu);
  module.attr("on_cuda") = capsule_of(xla::on_cuda);
  module.attr("on_cuda_with_workspace") = capsule_of(xla::on_cuda_with_workspace);
  module.def("register", register_handler);
}

}  // namespace softwarp::python
