// The custom call through which JAX and TensorFlow reach the library from a compiled program.
#pragma once

#include <algorithm>
#include <new>
#include <stdexcept>

#include "bindings/xla/request.h"

namespace softwarp::xla {

ffi::Error* on_cpu(ffi::Frame* frame) noexcept;

/// Takes its workspace from XLA's allocator.
ffi::Error* on_cuda(ffi::Frame* frame) noexcept;

/// Has its workspace among its results, so that XLA may capture it in a CUDA graph.
ffi::Error* on_cuda_with_workspace(ffi::Frame* frame) noexcept;

/// Gets the message of each warning, on one of XLA's threads.
inline void (*warn)(std::string_view message) = nullptr;

/// Registers a handler with an XLA that offers no more than its API, and returns whether that took.
inline bool register_handler(const ffi::Api& api, std::string_view name, std::string_view platform,
                             ffi::Handler* handler) {
  if (api.version.major != ffi::major_version || api.version.minor < ffi::oldest_minor_version) {
    return false;
  }
  auto arguments = ffi::arguments_of<ffi::Register>();
  arguments.name = {name.data(), name.size()};
  arguments.platform = {platform.data(), platform.size()};
  arguments.execute = handler;
  return !ffi::failed(api, api.register_handler(&arguments));
}

/// What each handler does: it tells XLA about itself if asked, and else calls `run(request)`.
template <class Run>
ffi::Error* handle(const ffi::Frame& frame, std::uint32_t traits, const Run& run) noexcept {
  const ffi::Extension* extension = frame.header.extension;
  if (extension != nullptr && extension->type == ffi::ExtensionType::metadata) {
    // XLA refuses a version that is newer than its own, or too old.
    const int own = frame.api == nullptr ? ffi::oldest_minor_version : frame.api->version.minor;
    const int minor = std::clamp(own, ffi::oldest_minor_version, ffi::newest_minor_version);
    ffi::Metadata& metadata = *reinterpret_cast<const ffi::MetadataExtension*>(extension)->metadata;
    metadata.version = {{sizeof(ffi::Version), nullptr}, ffi::major_version, minor};
    metadata.traits = traits;
    return nullptr;
  }

  const auto error = [&](ffi::Code code, const char* message) {
    auto arguments = ffi::arguments_of<ffi::CreateError>();
    arguments.message = message;
    arguments.code = code;
    return frame.api->create_error(&arguments);
  };
  try {
    Request request(frame);  // NOLINT(misc-const-correctness): the CPU changes it
    run(request);
    return nullptr;
  } catch (const std::invalid_argument& refusal) {
    return error(ffi::Code::invalid_argument, refusal.what());
  } catch (const std::bad_alloc& shortage) {
    return error(ffi::Code::resource_exhausted, shortage.what());
  } catch (const std::exception& failure) {
    return error(ffi::Code::internal, failure.what());
  } catch (...) {
    return error(ffi::Code::internal, "softwarp: an unknown exception");
  }
}

}  // namespace softwarp::xla
