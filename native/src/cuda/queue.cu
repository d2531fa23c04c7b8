// What has no float type: the device, the status of each call of the runtime, and copies.
#include <cuda_runtime.h>

#include "core/text.h"
#include "cuda/launches.cuh"

namespace softwarp::cuda {
namespace {

/// Also clears the runtime's record of the error, which a caller that shares it would trip over.
std::string failure(const std::string& call, cudaError_t status) {
  static_cast<void>(cudaGetLastError());
  return call + " failed with " + cudaGetErrorName(status) + ": " + cudaGetErrorString(status);
}

}  // namespace

bool Queue::built() { return true; }

std::string Queue::unavailable_reason() {
  int version = 0;
  cudaError_t status = cudaDriverGetVersion(&version);
  if (status != cudaSuccess) return failure("cudaDriverGetVersion", status);
  if (version == 0) return "no NVIDIA driver is installed";
  if (version / 1000 < CUDART_VERSION / 1000) {
    return "the driver supports CUDA " + std::to_string(version / 1000) +
           ", and this build needs " + std::to_string(CUDART_VERSION / 1000);
  }
  int devices = 0;
  status = cudaGetDeviceCount(&devices);
  return status == cudaSuccess ? "" : failure("cudaGetDeviceCount", status);
}

Queue::Queue(const char* caller, void* stream, const std::vector<Operand>& operands)
    : caller_(caller), stream_(stream) {
  check(cudaGetDevice(&previous_device_), "cudaGetDevice");
  device_ = device_of(operands);
  check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, device_),
        "cudaDeviceGetAttribute");
  if (device_ != previous_device_) check(cudaSetDevice(device_), "cudaSetDevice");
}

Queue::~Queue() {
  // It cannot throw. A device that has failed since will say so at its next call.
  if (device_ != previous_device_) static_cast<void>(cudaSetDevice(previous_device_));
}

int Queue::device_of(const std::vector<Operand>& operands) const {
  const Operand* first = nullptr;
  int device = previous_device_;
  for (const Operand& operand : operands) {
    if (operand.data == nullptr) continue;
    cudaPointerAttributes memory{};
    check(cudaPointerGetAttributes(&memory, operand.data), "cudaPointerGetAttributes");
    if (memory.type == cudaMemoryTypeUnregistered) {
      // What a graph allocates may have no memory behind it until the graph runs.
      cudaStreamCaptureStatus capture{};
      check(cudaStreamIsCapturing(static_cast<cudaStream_t>(stream_), &capture),
            "cudaStreamIsCapturing");
      if (capture == cudaStreamCaptureStatusNone) {
        detail::refuse(caller_, operand.name, " is in host memory, and must be on the device");
      }
    }
    if (memory.type != cudaMemoryTypeDevice) continue;
    if (first == nullptr) {
      first = &operand;
      device = memory.device;
    } else if (memory.device != device) {
      detail::refuse(caller_, first->name, " is on device ", device, " and ", operand.name,
                     " is on device ", memory.device, "; move them to one");
    }
  }
  return device;
}

void Queue::run(const detail::Copy& copy) const { launch_items<CopyEntry>(*this, copy); }

void Queue::check(int status, const char* call, const char* kernel) const {
  if (status == cudaSuccess) return;
  const std::string what = kernel == nullptr ? call : std::string(call) + " of " + kernel;
  throw Error(std::string(caller_) + ": " + failure(what, static_cast<cudaError_t>(status)));
}

}  // namespace softwarp::cuda
