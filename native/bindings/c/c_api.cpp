// The C API: each call names its arrays for run.h, and lets no exception out.
#include "softwarp/c_api.h"

#include <algorithm>
#include <cstdio>

#include "bindings/c/numbered.h"
#include "bindings/c/options.h"
#include "bindings/run.h"

namespace {

using namespace softwarp;
using Array = const softwarp_array*;
using binding::Arguments;

// Not a string, so that a lack of memory can be reported without any.
thread_local std::array<char, 512> last_error{};

softwarp_status fail(softwarp_status status, const char* prefix, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s%s", prefix, message);
  return status;
}

template <class Body>
softwarp_status guarded(const char* caller, const Body& body) {
  try {
    body();
    return SOFTWARP_OK;
  } catch (const std::invalid_argument& error) {
    return fail(SOFTWARP_INVALID_ARGUMENT, "", error.what());
  } catch (const OutOfMemory& error) {
    return fail(SOFTWARP_OUT_OF_MEMORY, "", error.what());
  } catch (const std::bad_alloc&) {
    return fail(SOFTWARP_OUT_OF_MEMORY, caller, ": out of memory");
  } catch (const binding::Interrupted&) {
    return fail(SOFTWARP_INTERRUPTED, caller, ": interrupted by options.poll");
  } catch (const std::exception& error) {
    return fail(SOFTWARP_SYSTEM_ERROR, "softwarp: ", error.what());
  }
}

/// `name_arrays(arguments)` adds those of the call.
template <class NameArrays>
softwarp_status run(const char* caller, std::string_view operation, const softwarp_options* given,
                    const NameArrays& name_arrays) {
  return guarded(caller, [&] {
    Arguments arguments;
    arguments.caller = caller;
    name_arrays(arguments);
    softwarp_options known{};
    binding::run_on_cpu(operation, arguments, binding::read(given, known, arguments));
  });
}

void add_series(Arguments& given, Array x, Array y, Array values, Array grad_x, Array grad_y) {
  given.add("x", x).add("y", y).add("values", values).add("grad_x", grad_x).add("grad_y", grad_y);
}

softwarp_status summed(const char* caller, std::string_view operation, Array x, Array y,
                       Array weights, Array values, Array grad_x, Array grad_y,
                       const softwarp_options* options) {
  return run(caller, operation, options, [&](Arguments& given) {
    add_series(given, x, y, values, grad_x, grad_y);
    if (weights == nullptr) given.refuse("weights is null");
    given.add("weights", weights);
  });
}

softwarp_status along(const char* caller, std::string_view operation, Array x, Array y, Array vx,
                      Array vy, Array hx, Array hy, const softwarp_options* options) {
  return run(caller, operation, options, [&](Arguments& given) {
    add_series(given, x, y, nullptr, hx, hy);
    given.add("vx", vx).add("vy", vy);
  });
}

softwarp_status on_series(const char* operation, Array x, Array y, Array values, Array grad_x,
                          Array grad_y, Array grad_gamma, Array grad_warp_penalty,
                          const softwarp_options* options) {
  return run(operation, operation, options, [&](Arguments& given) {
    add_series(given, x, y, values, grad_x, grad_y);
    given.add("grad_gamma", grad_gamma).add("grad_warp_penalty", grad_warp_penalty);
  });
}

template <class NameInputs>
softwarp_status one_path(const char* operation, Array path, int64_t* steps,
                         const softwarp_options* options, const NameInputs& name_inputs) {
  double value = 0;
  return run(operation, operation, options, [&](Arguments& given) {
    name_inputs(given);
    given.add("path", path).add("values", softwarp_array1(&value, SOFTWARP_FLOAT64, 1));
    if (steps != nullptr) given.add("steps", softwarp_array1(steps, SOFTWARP_INT64, 1));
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

struct Numbered {
  const char* caller;
  std::string_view operation;
  std::array<std::string_view, 7> arrays;
};

constexpr std::array<std::string_view, 7> series_arrays{
    "x", "y", "values", "grad_x", "grad_y", "grad_gamma", "grad_warp_penalty"};

/// Compiled programs hold their numbers.
constexpr Numbered numbered[] = {
    {"soft_dtw", "soft_dtw", series_arrays},
    {"divergence", "divergence", series_arrays},
    {"alignment", "alignment", {"x", "y", "out"}},
    {"best_path", "best_path", {"x", "y", "path", "steps"}},
    {"soft_dtw_from_cost",
     "from_cost",
     {"cost", "values", "grad_cost", "grad_gamma", "grad_warp_penalty"}},
    {"derivative_from_cost",
     "derivative",
     {"cost", "out", binding::direction_names[0], binding::direction_names[1],
      binding::direction_names[2], binding::direction_names[3]}},
    {"best_path_from_cost", "best_path_from_cost", {"cost", "path", "steps"}},
};

}  // namespace

softwarp_status binding::run_numbered(int function, const softwarp_array* arrays, int count,
                                      const softwarp_options* options) {
  if (function < 0 || function >= static_cast<int>(std::size(numbered))) {
    return fail(SOFTWARP_INVALID_ARGUMENT,
                "run_with_options: ", "function is none of the constants of cython_api.pxd");
  }
  const Numbered& chosen = numbered[function];
  double value = 0;
  return run(chosen.caller, chosen.operation, options, [&](Arguments& given) {
    const auto most =
        std::find(chosen.arrays.begin(), chosen.arrays.end(), "") - chosen.arrays.begin();
    if (arrays == nullptr || count < 1 || count > most) {
      given.refuse("it takes up to ", most, " arrays, got ", arrays == nullptr ? 0 : count);
    }
    given.batch_is_optional = true;
    for (int k = 0; k < count; ++k)
      given.add(chosen.arrays[k], arrays[k].data == nullptr ? nullptr : arrays + k);
    if (chosen.arrays[most - 1] == "steps")
      given.add("values", softwarp_array1(&value, SOFTWARP_FLOAT64, 1));
  });
}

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
  guarded("workspace_create", [&] { workspace = new softwarp_workspace; });
  return workspace;
}

void softwarp_workspace_destroy(softwarp_workspace* workspace) { delete workspace; }

size_t softwarp_workspace_bytes(const softwarp_workspace* workspace) {
  return workspace == nullptr ? 0 : workspace->inner.bytes();
}

softwarp_status softwarp_options_init(softwarp_options* options, size_t size) {
  return guarded("options_init", [&] { binding::write_defaults(options, size); });
}

softwarp_status softwarp_softmin(Array a, double gamma, Array values, Array weights) {
  return run("softmin", "softmin", nullptr, [&](Arguments& given) {
    given.add("a", a).add("values", values).add("weights", weights).add("gamma", gamma);
  });
}

softwarp_status softwarp_soft_dtw(Array x, Array y, Array values, const softwarp_options* options) {
  return on_series("soft_dtw", x, y, values, nullptr, nullptr, nullptr, nullptr, options);
}

softwarp_status softwarp_soft_dtw_value_and_grad(Array x, Array y, Array values, Array grad_x,
                                                 Array grad_y, Array grad_gamma,
                                                 Array grad_warp_penalty,
                                                 const softwarp_options* options) {
  return on_series("soft_dtw", x, y, values, grad_x, grad_y, grad_gamma, grad_warp_penalty,
                   options);
}

softwarp_status softwarp_divergence(Array x, Array y, Array values,
                                    const softwarp_options* options) {
  return on_series("divergence", x, y, values, nullptr, nullptr, nullptr, nullptr, options);
}

softwarp_status softwarp_divergence_value_and_grad(Array x, Array y, Array values, Array grad_x,
                                                   Array grad_y, Array grad_gamma,
                                                   Array grad_warp_penalty,
                                                   const softwarp_options* options) {
  return on_series("divergence", x, y, values, grad_x, grad_y, grad_gamma, grad_warp_penalty,
                   options);
}

softwarp_status softwarp_soft_dtw_vjp(Array x, Array y, Array weights, Array values, Array grad_x,
                                      Array grad_y, const softwarp_options* options) {
  return summed("soft_dtw_vjp", "soft_dtw", x, y, weights, values, grad_x, grad_y, options);
}

softwarp_status softwarp_divergence_vjp(Array x, Array y, Array weights, Array values, Array grad_x,
                                        Array grad_y, const softwarp_options* options) {
  return summed("divergence_vjp", "divergence", x, y, weights, values, grad_x, grad_y, options);
}

softwarp_status softwarp_soft_dtw_hvp(Array x, Array y, Array vx, Array vy, Array hx, Array hy,
                                      const softwarp_options* options) {
  return along("soft_dtw_hvp", "soft_dtw_slope", x, y, vx, vy, hx, hy, options);
}

softwarp_status softwarp_divergence_hvp(Array x, Array y, Array vx, Array vy, Array hx, Array hy,
                                        const softwarp_options* options) {
  return along("divergence_hvp", "divergence_slope", x, y, vx, vy, hx, hy, options);
}

softwarp_status softwarp_dilate(Array x, Array y, double alpha, Array values, Array grad_x,
                                Array grad_y, Array grad_gamma, Array grad_warp_penalty,
                                const softwarp_options* options) {
  const auto single = static_cast<float>(alpha);
  return run("dilate", "dilate", options, [&](Arguments& given) {
    detail::Checks(given.caller).alpha(alpha);
    add_series(given, x, y, values, grad_x, grad_y);
    given.add("grad_gamma", grad_gamma).add("grad_warp_penalty", grad_warp_penalty);
    given.add("alpha", given.in_float32() ? softwarp_array1(&single, SOFTWARP_FLOAT32, 1)
                                          : softwarp_array1(&alpha, SOFTWARP_FLOAT64, 1));
  });
}

softwarp_status softwarp_sharp_divergence(Array x, Array y, Array values, Array grad_x,
                                          Array grad_y, Array grad_gamma, Array grad_warp_penalty,
                                          const softwarp_options* options) {
  return on_series("sharp_divergence", x, y, values, grad_x, grad_y, grad_gamma, grad_warp_penalty,
                   options);
}

softwarp_status softwarp_mean_cost_divergence(Array x, Array y, Array values, Array grad_x,
                                              Array grad_y, Array grad_gamma,
                                              Array grad_warp_penalty,
                                              const softwarp_options* options) {
  return on_series("mean_cost_divergence", x, y, values, grad_x, grad_y, grad_gamma,
                   grad_warp_penalty, options);
}

softwarp_status softwarp_alignment(Array x, Array y, Array out, const softwarp_options* options) {
  return run("alignment", "alignment", options,
             [&](Arguments& given) { given.add("x", x).add("y", y).add("out", out); });
}

softwarp_status softwarp_best_path(Array x, Array y, Array path, int64_t* steps,
                                   const softwarp_options* options) {
  return one_path("best_path", path, steps, options,
                  [&](Arguments& given) { given.add("x", x).add("y", y); });
}

softwarp_status softwarp_best_path_from_cost(Array cost, Array path, int64_t* steps,
                                             const softwarp_options* options) {
  return one_path("best_path_from_cost", path, steps, options,
                  [&](Arguments& given) { given.add("cost", cost); });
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
  return run("soft_dtw_from_cost", "from_cost", options, [&](Arguments& given) {
    given.add("cost", cost).add("values", values).add("grad_cost", grad_cost);
    given.add("grad_gamma", grad_gamma).add("grad_warp_penalty", grad_warp_penalty);
  });
}

softwarp_status softwarp_alignment_from_cost(Array cost, Array out,
                                             const softwarp_options* options) {
  return run("alignment_from_cost", "derivative", options,
             [&](Arguments& given) { given.add("cost", cost).add("out", out); });
}

softwarp_status softwarp_derivative_from_cost(Array cost, Array directions, int32_t count,
                                              Array out, const softwarp_options* options) {
  return run("derivative_from_cost", "derivative", options, [&](Arguments& given) {
    given.add("cost", cost).add("out", out);
    detail::Checks(given.caller).directions(directions, count);
    for (int k = 0; k < count; ++k) given.add(binding::direction_names[k], directions[k]);
  });
}
