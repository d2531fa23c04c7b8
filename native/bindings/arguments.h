// The arguments of a call by name, with no types: what every binding turns its own objects into.
#pragma once

#include <string_view>
#include <variant>

#include "core/text.h"
#include "softwarp/c_api.h"
#include "softwarp/view.h"

namespace softwarp::binding {

/// The value of an option that has several.
struct Numbers {
  std::array<double, 6> items;
  std::size_t count;
};

class Arguments {
 public:
  using Value = std::variant<double, Index, std::string_view, Numbers, softwarp_array>;

  /// The function that errors name.
  const char* caller = "softwarp";

  /// Whether an array may lack its batch axis, and then is a batch of one.
  bool batch_is_optional = false;

  /// The first array must be an input whose float type is that of the call.
  Arguments& add(std::string_view name, const Value& value) {
    if (count_ == entries_.size()) refuse("there are too many arguments");
    entries_[count_++] = {name, value, false};
    return *this;
  }

  /// A null array is left out.
  Arguments& add(std::string_view name, const softwarp_array* array) {
    if (array == nullptr && count_ == 0) refuse(name, " is null");
    return array == nullptr ? *this : add(name, *array);
  }

  [[nodiscard]] bool in_float32() const {
    for (std::size_t k = 0; k < count_; ++k) {
      const auto* array = std::get_if<softwarp_array>(&entries_[k].value);
      if (array != nullptr) return is_float32(entries_[k].name, *array);
    }
    refuse("there is no array among the arguments");
  }

  /// Null if no argument has that name and that kind of value.
  template <class Kind>
  const Kind* find(std::string_view name) {
    for (std::size_t k = 0; k < count_; ++k) {
      const Kind* value = std::get_if<Kind>(&entries_[k].value);
      if (value == nullptr || entries_[k].name != name) continue;
      entries_[k].read = true;
      return value;
    }
    return nullptr;
  }

  template <class T, std::size_t Rank>
  View<T, Rank> optional(std::string_view name) {
    const auto* array = find<softwarp_array>(name);
    return array == nullptr ? View<T, Rank>() : view_of<T, Rank>(name, *array);
  }

  template <class T, std::size_t Rank>
  View<T, Rank> required(std::string_view name) {
    const auto* array = find<softwarp_array>(name);
    if (array == nullptr) refuse(name, " is null");
    return view_of<T, Rank>(name, *array);
  }

  /// Null if it is left out.
  const double* numbers(std::string_view name, std::size_t count) {
    const auto* found = find<Numbers>(name);
    if (found == nullptr) return nullptr;
    if (found->count != count) refuse(name, " must have ", count, " numbers, got ", found->count);
    return found->items.data();
  }

  Values values(std::string_view name) {
    const auto* array = find<softwarp_array>(name);
    if (array == nullptr) return {};
    if (is_float32(name, *array)) return view_of<float, 1>(name, *array);
    return view_of<double, 1>(name, *array);
  }

  /// So that an option which the library lacks is never ignored.
  void refuse_unread() const {
    for (std::size_t k = 0; k < count_; ++k) {
      if (!entries_[k].read) refuse("the library cannot take ", entries_[k].name, " here");
    }
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    detail::refuse(caller, parts...);
  }

 private:
  struct Entry {
    std::string_view name;
    Value value;
    bool read;
  };

  static std::string dtype_name(int dtype) {
    if (dtype == SOFTWARP_FLOAT32) return "SOFTWARP_FLOAT32";
    if (dtype == SOFTWARP_FLOAT64) return "SOFTWARP_FLOAT64";
    return dtype == SOFTWARP_INT64 ? "SOFTWARP_INT64" : detail::text("dtype ", dtype);
  }

  [[nodiscard]] bool is_float32(std::string_view name, const softwarp_array& array) const {
    if (array.dtype != SOFTWARP_FLOAT32 && array.dtype != SOFTWARP_FLOAT64) {
      refuse(name, " must hold SOFTWARP_FLOAT32 or SOFTWARP_FLOAT64, got ",
             dtype_name(array.dtype));
    }
    return array.dtype == SOFTWARP_FLOAT32;
  }

  template <class T, std::size_t Rank>
  [[nodiscard]] View<T, Rank> view_of(std::string_view name, const softwarp_array& array) const {
    constexpr int real = sizeof(T) == sizeof(float) ? SOFTWARP_FLOAT32 : SOFTWARP_FLOAT64;
    constexpr int dtype = std::is_integral_v<T> ? SOFTWARP_INT64 : real;
    constexpr int rank = Rank;
    if (array.dtype != dtype) {
      refuse(name, " must hold ", dtype_name(dtype), ", got ", dtype_name(array.dtype));
    }
    const int missing = batch_is_optional && array.rank == rank - 1 ? 1 : 0;
    if (array.rank != rank - missing) refuse(name, " must have rank ", rank, ", got ", array.rank);
    View<T, Rank> view(static_cast<T*>(const_cast<void*>(array.data)), {1}, {0});
    for (int axis = missing; axis < rank; ++axis) {
      view.shape[axis] = array.shape[axis - missing];
      view.strides[axis] = array.strides[axis - missing];
    }
    return view;
  }

  std::array<Entry, 24> entries_;
  std::size_t count_ = 0;
};

}  // namespace softwarp::binding
