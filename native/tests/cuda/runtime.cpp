// The calls of the CUDA runtime. None of them allocates, copies or synchronises, so a back end
// that did would not link.
#include <mutex>

#include "simt.h"

namespace {

using simt::machine;

thread_local int current_device = 0;
thread_local std::string detail;

cudaError_t failure(cudaError_t status, const std::string& why) {
  detail = why;
  return status;
}

cudaError_t status_of(const char* call) {
  return machine().failing_call == call ? failure(cudaErrorUnknown, "a planted fault")
                                        : cudaSuccess;
}

template <class Value>
cudaError_t answer(const char* call, Value* place, Value value) {
  *place = value;
  return status_of(call);
}

}  // namespace

const char* cudaGetErrorName(cudaError_t status) {
  if (status == cudaErrorInvalidConfiguration) return "cudaErrorInvalidConfiguration";
  return status == cudaErrorLaunchFailure ? "cudaErrorLaunchFailure" : "cudaErrorUnknown";
}

const char* cudaGetErrorString(cudaError_t /*status*/) { return detail.c_str(); }
cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  return answer(__func__, version, machine().driver_version);
}

cudaError_t cudaGetDeviceCount(int* count) { return answer(__func__, count, 2); }
cudaError_t cudaGetDevice(int* device) { return answer(__func__, device, current_device); }

cudaError_t cudaSetDevice(int device) {
  const cudaError_t status = status_of(__func__);
  if (status == cudaSuccess) current_device = device;
  return status;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  return answer(__func__, value, machine().multiprocessors);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  int device = 0;
  for (const auto& [begin, end, owner] : machine().placed) {
    if (address >= begin && address < end) device = owner;
  }
  const cudaMemoryType type = device < 0 ? cudaMemoryTypeUnregistered : cudaMemoryTypeDevice;
  return answer(__func__, attributes, {type, device});
}

cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  return answer(__func__, status, cudaStreamCaptureStatusNone);
}

cudaError_t simt::launch(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (grid.y * grid.z * block.y * block.z != 1) {
    return failure(cudaErrorInvalidConfiguration, "only the first dimension is emulated");
  }
  if (grid.x == 0 || grid.x > 0x7FFFFFFF || block.x == 0 || block.x > most_threads ||
      config.dynamicSmemBytes > most_shared_bytes) {
    return failure(cudaErrorInvalidConfiguration, "past a limit of the hardware");
  }
  if (const cudaError_t status = status_of("cudaLaunchKernelEx")) return status;

  machine().launches.emplace_back(grid.x, reinterpret_cast<std::uintptr_t>(config.stream),
                                  current_device);
  const std::string fault = run_grid(config, thread);
  return fault.empty() ? cudaSuccess : failure(cudaErrorLaunchFailure, fault);
}
