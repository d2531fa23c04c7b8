// The library's errors, as the Python function that was called reports them.
#pragma once

#include <pybind11/pybind11.h>

#include <stdexcept>
#include <string>

namespace softwarp::python {

/// Returns `call()`. The library's refusals read "its function: reason", and one Python function
/// may be made of several of those, so `operation` takes the name's place.
template <class Call>
auto on_behalf_of(pybind11::handle operation, const Call& call) {
  try {
    return call();
  } catch (const std::invalid_argument& refusal) {
    const std::string message = refusal.what();
    throw pybind11::value_error(operation.cast<std::string>() + message.substr(message.find(':')));
  }
}

}  // namespace softwarp::python
