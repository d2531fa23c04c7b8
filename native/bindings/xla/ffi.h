// The few layouts of XLA's foreign function interface that the handler uses. It is a C ABI whose
// structs begin with their size and grow at the end, so each stops at the last field that we read.
// tests/bindings/test_xla_layouts.py holds them against the headers of jaxlib and TensorFlow.
#pragma once

#include <cstddef>
#include <cstdint>

namespace softwarp::xla::ffi {

/// The versions whose layouts these are.
inline constexpr int major_version = 0;
inline constexpr int oldest_minor_version = 3;
inline constexpr int newest_minor_version = 6;

// NOLINTBEGIN(performance-enum-size): each is an int of C
enum class Code : int { ok = 0, invalid_argument = 3, resource_exhausted = 8, internal = 13 };
enum class DataType : int { s32 = 4, s64 = 5, f32 = 11, f64 = 12 };
enum class AttributeType : int { scalar = 3, string = 4 };
enum class ExtensionType : int { metadata = 1 };
// NOLINTEND(performance-enum-size)

/// The trait of a handler that a CUDA graph may capture.
inline constexpr std::uint32_t capturable = 1;

struct Error;
struct Context;
struct Api;

struct Extension {
  std::size_t size;
  ExtensionType type;
  Extension* next;
};

struct Header {
  std::size_t size;
  Extension* extension;
};

struct Version {
  Header header;
  int major;
  int minor;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct Text {
  const char* bytes;
  std::size_t size;
};

struct Scalar {
  DataType dtype;
  void* value;
};

/// Contiguous and row-major.
struct Buffer {
  Header header;
  DataType dtype;
  void* data;
  std::int64_t rank;
  std::int64_t* shape;
};

struct Buffers {
  Header header;
  std::int64_t count;
  int* kinds;
  Buffer** items;
};

struct Attributes {
  Header header;
  std::int64_t count;
  AttributeType* types;
  Text** names;
  void** values;
};

struct Frame {
  Header header;
  const Api* api;
  Context* context;
  int stage;
  Buffers operands;
  Buffers results;
  Attributes attributes;
};

using Handler = Error*(Frame*);

struct CreateError {
  Header header;
  const char* message;
  Code code;
};

struct DestroyError {
  Header header;
  Error* error;
};

struct Register {
  Header header;
  Text name;
  Text platform;
  Handler* earlier_stages[3];
  Handler* execute;
  /// Stays zero. Version 0.3 has the traits here, and later ones one more stage before them.
  std::uint64_t rest[2];
};

struct GetStream {
  Header header;
  Context* context;
  void* stream;
};

struct Allocate {
  Header header;
  Context* context;
  std::size_t bytes;
  std::size_t alignment;
  void* data;
};

struct Free {
  Header header;
  Context* context;
  std::size_t bytes;
  void* data;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  Error* (*create_error)(CreateError*);
  void (*read_error)();
  void (*destroy_error)(DestroyError*);
  Error* (*register_handler)(Register*);
  Error* (*get_stream)(GetStream*);
  void (*types_and_state[4])();
  Error* (*allocate)(Allocate*);
  Error* (*free)(Free*);
};

/// The arguments of one of the API's functions, with their size and all else zero.
template <class Arguments>
Arguments arguments_of() {
  Arguments arguments{};
  arguments.header.size = sizeof(Arguments);
  return arguments;
}

/// Returns whether there was an error, which is gone afterwards.
inline bool failed(const Api& api, Error* error) {
  if (error == nullptr) return false;
  auto destroy = arguments_of<DestroyError>();
  destroy.error = error;
  api.destroy_error(&destroy);
  return true;
}

}  // namespace softwarp::xla::ffi
