// softwarp._native. It converts and forwards; python/softwarp/_native.pyi describes it.
#include <pybind11/stl.h>

#include "call.h"
#include "checks.h"
#include "kernel/divergence.h"
#include "softwarp/softwarp.h"
#include "streams.h"

namespace softwarp::python {
namespace {

using py::handle;

void softmin(handle a, double gamma, handle values, handle weights) {
  with_real(a, [&](auto real) {
    using T = decltype(real);
    const auto rows = view_of<const T, 2>(a);
    const Values minima = values_of(values);
    const auto gradient = view_of<T, 2>(weights);
    const WithoutGil released;
    softwarp::softmin<T>(rows, gamma, minima, gradient);
  });
}

void from_series(handle x, handle y, handle pairs, const py::tuple& options, bool divergence,
                 handle values, handle gx, handle gy, handle gamma, handle warp_penalty) {
  with_real(x, [&](auto real) {
    using T = decltype(real);
    Call(options, pairs)(divergence ? divergence_value_and_grad<T> : soft_dtw_value_and_grad<T>,
                         view_of<const T, 3>(x), view_of<const T, 3>(y), values_of(values),
                         Gradients<T>{view_of<T, 3>(gx), view_of<T, 3>(gy), values_of(gamma),
                                      values_of(warp_penalty)});
  });
}

void alignment(handle x, handle y, handle pairs, const py::tuple& options, handle out) {
  with_real(x, [&](auto real) {
    using T = decltype(real);
    Call(options, pairs)(softwarp::alignment<T>, view_of<const T, 3>(x), view_of<const T, 3>(y),
                         view_of<T, 3>(out));
  });
}

Index best_path(handle x, handle y, const py::tuple& options, handle path) {
  return with_real(x, [&](auto real) {
    using T = decltype(real);
    return Call(options, py::none())(softwarp::best_path<T>, view_of<const T, 2>(x),
                                     view_of<const T, 2>(y), view_of<Index, 2>(path));
  });
}

void from_cost(handle cost, const py::tuple& options, handle values, handle alignment, handle gamma,
               handle warp_penalty) {
  with_real(cost, [&](auto real) {
    using T = decltype(real);
    Call(options, py::none())(
        soft_dtw_from_cost_value_and_grad<T>, view_of<const T, 3>(cost), values_of(values),
        CostGradients<T>{view_of<T, 3>(alignment), values_of(gamma), values_of(warp_penalty)});
  });
}

void derivative(handle cost, const py::tuple& directions, const py::tuple& options, handle out) {
  with_real(cost, [&](auto real) {
    using T = decltype(real);
    std::vector<View<const T, 3>> views;
    for (const handle direction : directions) views.push_back(view_of<const T, 3>(direction));
    Call(options, py::none())(derivative_from_cost<T>, view_of<const T, 3>(cost), views.data(),
                              static_cast<int>(views.size()), view_of<T, 3>(out));
  });
}

void check_indices(const std::string& operation, Index n, Index m, handle ranges, handle x_lengths,
                   handle y_lengths) {
  detail::Batch batch;
  batch.n = n;
  batch.m = m;
  batch.ranges = view_of<const Index, 2>(ranges);
  batch.x_lengths = view_of<const Index, 1>(x_lengths);
  batch.y_lengths = view_of<const Index, 1>(y_lengths);
  const detail::Checks check(operation.c_str());
  check.optional("the band's ranges", batch.ranges, {n, 2});
  check.indices(batch);
}

/// A limit that does not bind is dropped. threadpoolctl ends a block by setting the number that it
/// found, which must not outlast a change of the process's affinity.
void limit_threads(Index limit) {
  thread_limit = limit > 0 && limit < available_threads() ? static_cast<int>(limit) : 0;
}

const char* active_isa() {
  Options options;
  options.isa = isa_from_environment();
  return softwarp::active_isa(options);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  module.attr("version") = SOFTWARP_VERSION;
  module.attr("max_directions") = max_directions;
  module.attr("divergence_rounding") = kernel::divergence_rounding;
  module.attr("max_length") = max_length;
  module.def("softmin", softmin);
  module.def("from_series", from_series);
  module.def("alignment", alignment);
  module.def("best_path", best_path);
  module.def("from_cost", from_cost);
  module.def("derivative", derivative);
  module.def("check_indices", check_indices);
  module.def("active_isa", active_isa);
  module.def("available_isas", available_isas);
  module.def("default_threads", default_threads);
  module.def("limit_threads", limit_threads);
  module.def("memory_limit", memory_limit);
  py::module_ cuda = module.def_submodule("cuda");
  bind_cuda(cuda);
}

}  // namespace softwarp::python
