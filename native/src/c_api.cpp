// The C API: each call converts its arguments, calls the C++ API, and lets no exception out.
#include "softwarp/c_api.h"

#include <cstdio>
#include <stdexcept>

#include "c_call.h"
#include "softwarp/softwarp.h"

namespace {

using softwarp::Index;
using softwarp::View;
using softwarp::detail::CCall;
using Array = const softwarp_array*;

// Not a string, so that a lack of memory can be reported without any.
thread_local std::array<char, 512> last_error{};

softwarp_status fail(softwarp_status status, const char* prefix, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s%s", prefix, message);
  return status;
}

template <class Body>
softwarp_status guarded(const char* operation, const softwarp_options* options, const Body& body) {
  try {
    const CCall call(operation, options);
    body(call);
    return SOFTWARP_OK;
  } catch (const std::invalid_argument& error) {
    return fail(SOFTWARP_INVALID_ARGUMENT, "", error.what());
  } catch (const softwarp::OutOfMemory& error) {
    return fail(SOFTWARP_OUT_OF_MEMORY, "", error.what());
  } catch (const std::bad_alloc&) {
    return fail(SOFTWARP_OUT_OF_MEMORY, operation, ": out of memory");
  } catch (const softwarp::detail::Interrupted&) {
    return fail(SOFTWARP_INTERRUPTED, operation, ": interrupted by options.poll");
  } catch (const std::exception& error) {
    return fail(SOFTWARP_SYSTEM_ERROR, "softwarp: ", error.what());
  }
}

/// Calls `body(call, input)`, with the first input as a view of floats or of doubles.
template <std::size_t Rank, class Body>
softwarp_status with_input(const char* operation, const char* name, Array input,
                           const softwarp_options* options, const Body& body) {
  return guarded(operation, options, [&](const CCall& call) {
    if (call.holds_floats(name, input)) body(call, call.required<const float, Rank>(name, input));
    else body(call, call.required<const double, Rank>(name, input));
  });
}

template <class Input>
using Real = std::remove_const_t<std::remove_pointer_t<decltype(Input::data)>>;

softwarp_status from_series(bool divergence, Array x, Array y, Array values, Array grad_x,
                            Array grad_y, Array grad_gamma, Array grad_warp_penalty,
                            const softwarp_options* options) {
  const char* operation = divergence ? "divergence" : "soft_dtw";
  return with_input<3>(operation, "x", x, options, [&](const CCall& call, auto series) {
    using T = Real<decltype(series)>;
    const auto function =
        divergence ? softwarp::divergence_value_and_grad<T> : softwarp::soft_dtw_value_and_grad<T>;
    function(series, call.required<const T, 3>("y", y), call.values("values", values),
             {call.optional<T, 3>("grad_x", grad_x), call.optional<T, 3>("grad_y", grad_y),
              call.values("grad_gamma", grad_gamma),
              call.values("grad_warp_penalty", grad_warp_penalty)},
             call.options());
  });
}

template <std::size_t Rank>
softwarp_array contiguous(const void* data, int32_t dtype, const std::array<Index, Rank>& shape) {
  softwarp_array array{data, dtype, Rank, {}, {}};
  const View<const char, Rank> view(nullptr, shape);
  std::copy_n(view.shape.begin(), Rank, array.shape);
  std::copy_n(view.strides.begin(), Rank, array.strides);
  return array;
}

}  // namespace

const char* softwarp_last_error() { return last_error.data(); }

softwarp_array softwarp_array1(const void* data, int32_t dtype, int64_t size) {
  return contiguous<1>(data, dtype, {size});
}

softwarp_array softwarp_array2(const void* data, int32_t dtype, int64_t rows, int64_t columns) {
  return contiguous<2>(data, dtype, {rows, columns});
}

softwarp_array softwarp_array3(const void* data, int32_t dtype, int64_t batch, int64_t rows,
                               int64_t columns) {
  return contiguous<3>(data, dtype, {batch, rows, columns});
}

softwarp_workspace* softwarp_workspace_create() {
  softwarp_workspace* workspace = nullptr;
  guarded("workspace_create", nullptr, [&](const CCall&) { workspace = new softwarp_workspace; });
  return workspace;
}

void softwarp_workspace_destroy(softwarp_workspace* workspace) { delete workspace; }

size_t softwarp_workspace_bytes(const softwarp_workspace* workspace) {
  return workspace == nullptr ? 0 : workspace->inner.bytes();
}

softwarp_status softwarp_options_init(softwarp_options* options, size_t size) {
  return guarded("options_init", nullptr,
                 [&](const CCall& call) { call.write_defaults(options, size); });
}

softwarp_status softwarp_softmin(Array a, double gamma, Array values, Array weights) {
  return with_input<2>("softmin", "a", a, nullptr, [&](const CCall& call, auto rows) {
    using T = Real<decltype(rows)>;
    softwarp::softmin<T>(rows, gamma, call.values("values", values),
                         call.optional<T, 2>("weights", weights));
  });
}

softwarp_status softwarp_soft_dtw(Array x, Array y, Array values, const softwarp_options* options) {
  return from_series(false, x, y, values, nullptr, nullptr, nullptr, nullptr, options);
}

softwarp_status softwarp_soft_dtw_value_and_grad(Array x, Array y, Array values, Array grad_x,
                                                 Array grad_y, Array grad_gamma,
                                                 Array grad_warp_penalty,
                                                 const softwarp_options* options) {
  return from_series(false, x, y, values, grad_x, grad_y, grad_gamma, grad_warp_penalty, options);
}

softwarp_status softwarp_divergence(Array x, Array y, Array values,
                                    const softwarp_options* options) {
  return from_series(true, x, y, values, nullptr, nullptr, nullptr, nullptr, options);
}

softwarp_status softwarp_divergence_value_and_grad(Array x, Array y, Array values, Array grad_x,
                                                   Array grad_y, Array grad_gamma,
                                                   Array grad_warp_penalty,
                                                   const softwarp_options* options) {
  return from_series(true, x, y, values, grad_x, grad_y, grad_gamma, grad_warp_penalty, options);
}

softwarp_status softwarp_alignment(Array x, Array y, Array out, const softwarp_options* options) {
  return with_input<3>("alignment", "x", x, options, [&](const CCall& call, auto series) {
    using T = Real<decltype(series)>;
    softwarp::alignment<T>(series, call.required<const T, 3>("y", y),
                           call.required<T, 3>("out", out), call.options());
  });
}

softwarp_status softwarp_best_path(Array x, Array y, Array path, int64_t* steps,
                                   const softwarp_options* options) {
  return with_input<2>("best_path", "x", x, options, [&](const CCall& call, auto series) {
    using T = Real<decltype(series)>;
    call.not_null("steps", steps);
    *steps = softwarp::best_path<T>(series, call.required<const T, 2>("y", y),
                                    call.required<Index, 2>("path", path), call.options());
  });
}

softwarp_status softwarp_soft_dtw_from_cost(Array cost, Array values,
                                            const softwarp_options* options) {
  return softwarp_soft_dtw_from_cost_value_and_grad(cost, values, nullptr, nullptr, nullptr,
                                                    options);
}

softwarp_status softwarp_soft_dtw_from_cost_value_and_grad(Array cost, Array values,
                                                           Array grad_cost, Array grad_gamma,
                                                           Array grad_warp_penalty,
                                                           const softwarp_options* options) {
  const auto body = [&](const CCall& call, auto costs) {
    using T = Real<decltype(costs)>;
    softwarp::soft_dtw_from_cost_value_and_grad<T>(
        costs, call.values("values", values),
        {call.optional<T, 3>("grad_cost", grad_cost), call.values("grad_gamma", grad_gamma),
         call.values("grad_warp_penalty", grad_warp_penalty)},
        call.options());
  };
  return with_input<3>("soft_dtw_from_cost", "cost", cost, options, body);
}

softwarp_status softwarp_alignment_from_cost(Array cost, Array out,
                                             const softwarp_options* options) {
  const auto body = [&](const CCall& call, auto costs) {
    using T = Real<decltype(costs)>;
    softwarp::alignment_from_cost<T>(costs, call.required<T, 3>("out", out), call.options());
  };
  return with_input<3>("alignment_from_cost", "cost", cost, options, body);
}

softwarp_status softwarp_derivative_from_cost(Array cost, Array directions, int32_t count,
                                              Array out, const softwarp_options* options) {
  const auto body = [&](const CCall& call, auto costs) {
    using T = Real<decltype(costs)>;
    call.check().directions(directions, count);
    std::array<View<const T, 3>, softwarp::max_directions> views;
    for (int k = 0; k < count; ++k) {
      views[k] = call.required<const T, 3>("each direction", directions + k);
    }
    softwarp::derivative_from_cost<T>(costs, views.data(), count, call.required<T, 3>("out", out),
                                      call.options());
  };
  return with_input<3>("derivative_from_cost", "cost", cost, options, body);
}
