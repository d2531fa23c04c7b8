// Python objects as the library's views and options.
#pragma once

#include <pybind11/numpy.h>

#include <cstdlib>
#include <string>

#include "softwarp/options.h"

namespace softwarp::python {

namespace py = pybind11;

template <class T>
bool holds(py::handle object) {
  return py::array_t<std::remove_const_t<T>, 0>::check_(object);
}

/// A NumPy array, never copied. None is an argument that is left out.
template <class T, std::size_t Rank>
View<T, Rank> view_of(py::handle object) {
  View<T, Rank> view;
  if (object.is_none()) return view;
  // NOLINTNEXTLINE(misc-const-correctness): an output calls mutable_data
  auto array = py::reinterpret_borrow<py::array>(object);
  if (!holds<T>(object) || array.ndim() != Rank) {
    throw py::type_error("softwarp: expected an array with " + std::to_string(Rank) + " axes of " +
                         std::string(py::str(py::dtype::of<std::remove_const_t<T>>())));
  }
  if constexpr (std::is_const_v<T>) view.data = static_cast<T*>(array.data());
  else view.data = static_cast<T*>(array.mutable_data());
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    constexpr auto item = static_cast<Index>(sizeof(T));
    view.shape[axis] = array.shape()[axis];
    view.strides[axis] = array.strides()[axis] / item;
    if (view.shape[axis] > 1 && array.strides()[axis] % item != 0) {
      throw py::value_error("softwarp: an array's strides are not aligned to its elements");
    }
  }
  return view;
}

inline Values values_of(py::handle object) {
  if (holds<float>(object)) return view_of<float, 1>(object);
  return view_of<double, 1>(object);
}

/// Calls `function` with a float or a double, whichever the array holds.
template <class Function>
auto with_real(py::handle array, const Function& function) {
  return holds<float>(array) ? function(float{}) : function(double{});
}

/// SOFTWARP_ISA is read at each call, and under the GIL, as Python changes it under the GIL.
inline const char* isa_from_environment() {
  const char* name = std::getenv("SOFTWARP_ISA");  // NOLINT(concurrency-mt-unsafe)
  return name == nullptr ? "" : name;
}

/// From a softwarp._options.Options, whose fields are in this order.
inline Options options_of(const py::tuple& fields) {
  Options options;
  options.gamma = fields[0].cast<double>();
  options.metric = static_cast<Metric>(fields[1].cast<int>());
  options.warp_penalty = fields[2].cast<double>();
  if (!fields[3].is_none()) options.band = fields[3].cast<Index>();
  options.ranges = view_of<const Index, 2>(fields[4]);
  options.x_lengths = view_of<const Index, 1>(fields[5]);
  options.y_lengths = view_of<const Index, 1>(fields[6]);
  options.threads = fields[7].cast<int>();
  return options;
}

}  // namespace softwarp::python
