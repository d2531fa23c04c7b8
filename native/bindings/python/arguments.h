// From Python's dicts of numbers, strings and arrays to named arguments.
#pragma once

#include <pybind11/stl.h>

#include "bindings/run.h"

namespace softwarp::python {

namespace py = pybind11;

/// The string keeps the bytes, and ends them with a zero.
inline std::string_view text_of(py::handle string) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
  if (bytes == nullptr) throw py::error_already_set();
  return {bytes, static_cast<std::size_t>(size)};
}

inline binding::Numbers numbers_of(py::handle tuple) {
  binding::Numbers numbers{};
  for (const py::handle item : tuple) numbers.items.at(numbers.count++) = item.cast<double>();
  return numbers;
}

/// None is an argument that is left out, and `array_of` reads what is no number, tuple or string.
/// Nothing is copied, so the dicts must outlive the call.
template <class ArrayOf>
binding::Batched call_of(py::handle operation, py::handle arrays, py::handle options,
                         py::handle outputs, const ArrayOf& array_of) {
  binding::Batched call;
  call.operation = text_of(operation);
  const auto add = [&](py::handle dict, std::vector<binding::Array>& list) {
    for (const auto [key, value] : py::reinterpret_borrow<py::dict>(dict)) {
      if (value.is_none()) continue;
      const std::string_view name = text_of(key);
      binding::Arguments& constants = call.constants;
      if (name == "caller") constants.caller = text_of(value).data();
      else if (name == "triangle") call.triangle = value.template cast<std::vector<Index>>();
      else if (PyUnicode_Check(value.ptr())) constants.add(name, text_of(value));
      else if (PyLong_Check(value.ptr())) constants.add(name, value.template cast<Index>());
      else if (PyFloat_Check(value.ptr())) constants.add(name, PyFloat_AsDouble(value.ptr()));
      else if (PyTuple_CheckExact(value.ptr())) constants.add(name, numbers_of(value));
      else list.emplace_back(array_of(value)).name = name;
    }
  };
  add(arrays, call.inputs);
  add(options, call.inputs);
  add(outputs, call.outputs);
  return call;
}

/// `strides` are in bytes. A type that the library lacks gets dtype 0, which it refuses.
inline binding::Array array_at(const void* data, char kind, Index item_size, std::size_t rank,
                               const Index* shape, const Index* strides) {
  binding::Array array{{}, const_cast<void*>(data), 0, std::vector<binding::Axis>(rank)};
  if (kind == 'f' && item_size == 4) array.dtype = SOFTWARP_FLOAT32;
  else if (kind == 'f' && item_size == 8) array.dtype = SOFTWARP_FLOAT64;
  else if (kind == 'i' && item_size == 4) array.dtype = binding::int32_dtype;
  else if (kind == 'i' && item_size == 8) array.dtype = SOFTWARP_INT64;
  else return array;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    array.axes[axis] = {shape[axis], strides[axis] / item_size};
    if (shape[axis] > 1 && strides[axis] % item_size != 0) {
      throw py::value_error("softwarp: an array's strides are not aligned to its elements");
    }
  }
  return array;
}

}  // namespace softwarp::python
