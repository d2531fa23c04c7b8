// The arguments of one call of the C API, as the C++ API takes them.
#pragma once

#include <algorithm>
#include <exception>

#include "checks.h"
#include "softwarp/c_api.h"
#include "softwarp/workspace.h"

struct softwarp_workspace {
  softwarp::Workspace inner;
};

namespace softwarp::detail {

/// Thrown when the caller's poll asks for the end.
struct Interrupted : std::exception {};

class CCall {
 public:
  CCall(const char* operation, const softwarp_options* given);
  CCall(const CCall&) = delete;
  CCall& operator=(const CCall&) = delete;
  ~CCall() = default;

  /// See softwarp_options_init.
  void write_defaults(softwarp_options* options, std::size_t size) const;

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Checks& check() const { return check_; }

  /// Whether an array that must be given holds floats, and not doubles.
  [[nodiscard]] bool holds_floats(const char* name, const softwarp_array* array) const;

  template <class T, std::size_t Rank>
  [[nodiscard]] View<T, Rank> optional(const char* name, const softwarp_array* array) const {
    View<T, Rank> view;
    if (array == nullptr) return view;
    expect(name, *array, dtype_of<T>(), Rank);
    view.data = static_cast<T*>(const_cast<void*>(array->data));
    std::copy_n(array->shape, Rank, view.shape.begin());
    std::copy_n(array->strides, Rank, view.strides.begin());
    return view;
  }

  template <class T, std::size_t Rank>
  [[nodiscard]] View<T, Rank> required(const char* name, const softwarp_array* array) const {
    not_null(name, array);
    return optional<T, Rank>(name, array);
  }

  [[nodiscard]] Values values(const char* name, const softwarp_array* array) const;

  void not_null(const char* name, const void* pointer) const;

 private:
  template <class T>
  static constexpr int dtype_of() {
    if (std::is_integral_v<T>) return SOFTWARP_INT64;
    return sizeof(T) == sizeof(float) ? SOFTWARP_FLOAT32 : SOFTWARP_FLOAT64;
  }

  void read(const softwarp_options& given);
  void known_size(std::size_t size) const;
  void expect(const char* name, const softwarp_array& array, int dtype, std::size_t rank) const;

  Checks check_;
  softwarp_options given_{};
  Options options_;
};

}  // namespace softwarp::detail
