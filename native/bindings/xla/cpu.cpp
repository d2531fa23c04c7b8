#include <cmath>
#include <limits>

#include "bindings/machine.h"
#include "bindings/run.h"
#include "bindings/xla/handler.h"
#include "bindings/xla/shard.h"

namespace softwarp::xla {
namespace {

double real_at(const Array& array, Index offset) {
  if (array.dtype == SOFTWARP_FLOAT32) return static_cast<const float*>(array.data)[offset];
  return static_cast<const double*>(array.data)[offset];
}

// NOLINTNEXTLINE(misc-no-recursion): once for each axis
bool holds_nan(const Array& array, std::size_t axis = 0, Index offset = 0) {
  if (axis == array.axes.size()) return std::isnan(real_at(array, offset));
  for (Index k = 0; k < array.axes[axis].extent; ++k) {
    if (holds_nan(array, axis + 1, offset + k * array.axes[axis].stride)) return true;
  }
  return false;
}

/// Turns an operand into the number that the CPU takes. Returns false if it is a bad one.
bool take_number(binding::Batched& call, std::string_view name, double least) {
  const Array* operand = named(call.inputs, name);
  if (operand == nullptr) return true;
  const bool is_real = operand->dtype == SOFTWARP_FLOAT32 || operand->dtype == SOFTWARP_FLOAT64;
  if (!is_real || operand->size() != 1) call.constants.refuse(name, " must be one real number");
  const double number = real_at(*operand, 0);
  call.constants.add(name, number);
  call.inputs.erase(call.inputs.begin() + (operand - call.inputs.data()));
  return std::isfinite(number) && number >= least;
}

template <class T>
void fill_with_nan(const Array& array) {
  std::fill_n(static_cast<T*>(array.data), array.size(), std::numeric_limits<T>::quiet_NaN());
}

void run(Request& request) {
  if (!keep_own_pairs(request)) return;
  binding::Batched& call = request.call;
  if (!take_number(call, "gamma", 0) || !take_number(call, "warp_penalty", -HUGE_VAL)) {
    for (const Buffer& result : request.results) {
      if (result.whole.dtype == SOFTWARP_FLOAT32) fill_with_nan<float>(result.whole);
      if (result.whole.dtype == SOFTWARP_FLOAT64) fill_with_nan<double>(result.whole);
    }
    return;
  }
  const binding::Machine machine;
  binding::run_on_cpu(call, machine.options);
  for (const auto& [name, message] : request.warnings) {
    const Array* series = named(call.inputs, name);
    if (warn != nullptr && series != nullptr && holds_nan(*series)) warn(message);
  }
}

}  // namespace

ffi::Error* on_cpu(ffi::Frame* frame) noexcept { return handle(*frame, 0, run); }

}  // namespace softwarp::xla
