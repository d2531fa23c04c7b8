#include "xla.h"

#include <atomic>
#include <cstdlib>

#include "bindings/xla/handler.h"

namespace simt {
namespace {

namespace ffi = softwarp::xla::ffi;

char stream;  // its address stands for XLA's stream
std::atomic<int> allocations{0};
std::atomic<int> held{0};

/// Calls a handler with XLA's own frame, but for the stream and the allocator of a device.
template <ffi::Handler* handler>
ffi::Error* as_on_a_device(ffi::Frame* frame) {
  if (frame->header.extension != nullptr) return handler(frame);
  ffi::Api api = *frame->api;
  api.get_stream = [](ffi::GetStream* call) -> ffi::Error* {
    call->stream = &stream;
    return nullptr;
  };
  api.allocate = [](ffi::Allocate* call) -> ffi::Error* {
    call->data = std::malloc(call->bytes);
    ++allocations;
    ++held;
    return nullptr;
  };
  api.free = [](ffi::Free* call) -> ffi::Error* {
    std::free(call->data);
    --held;
    return nullptr;
  };
  ffi::Frame own = *frame;
  own.api = &api;
  return handler(&own);
}

pybind11::capsule capsule(ffi::Handler* handler) {
  return pybind11::capsule(reinterpret_cast<void*>(handler));
}

}  // namespace

void bind_xla(pybind11::module_& module) {
  module.attr("on_cuda") = capsule(as_on_a_device<softwarp::xla::on_cuda>);
  module.attr("on_cuda_with_workspace") =
      capsule(as_on_a_device<softwarp::xla::on_cuda_with_workspace>);
  module.attr("xla_stream") = reinterpret_cast<std::uintptr_t>(&stream);
  module.def("xla_allocations", [] { return allocations.load(); });
  module.def("xla_allocations_held", [] { return held.load(); });
}

}  // namespace simt
