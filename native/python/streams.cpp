#include "streams.h"

#include <vector>

#include "errors.h"
#include "gil.h"
#include "softwarp/cuda.h"

namespace softwarp::python {
namespace {

namespace py = pybind11;
using py::handle;

template <class T>
constexpr const char* dtype_name = std::is_same_v<T, float> ? "float32" : "float64";

template <>
constexpr const char* dtype_name<Index> = "int64";

template <class T>
T* pointer_of(handle address) {
  return reinterpret_cast<T*>(address.cast<std::uintptr_t>());  // NOLINT(performance-no-int-to-ptr)
}

/// A softwarp._cuda.Span. None is an argument that is left out.
class Span {
 public:
  Span(const py::object& describe, handle array) {
    if (!array.is_none()) fields_ = describe(array);
  }

  template <class T>
  [[nodiscard]] bool holds() const {
    return !fields_.empty() && fields_[1].cast<std::string>() == dtype_name<std::remove_const_t<T>>;
  }

  template <class T, std::size_t Rank>
  [[nodiscard]] View<T, Rank> view() const {
    View<T, Rank> view;
    if (fields_.empty()) return view;
    const py::tuple shape = fields_[2];
    const py::tuple strides = fields_[3];
    if (!holds<T>() || shape.size() != Rank) {
      throw py::type_error("softwarp: expected an array with " + std::to_string(Rank) +
                           " axes of " + dtype_name<std::remove_const_t<T>>);
    }
    view.data = pointer_of<T>(fields_[0]);
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      view.shape[axis] = shape[axis].cast<Index>();
      view.strides[axis] = strides[axis].cast<Index>();
    }
    return view;
  }

  [[nodiscard]] void* address() const { return pointer_of<void>(fields_[0]); }

  [[nodiscard]] Values values() const {
    if (holds<float>()) return view<float, 1>();
    return view<double, 1>();
  }

  [[nodiscard]] cuda::Scalar scalar() const {
    if (holds<float>()) return static_cast<const float*>(address());
    if (holds<double>()) return static_cast<const double*>(address());
    throw py::type_error("softwarp: expected a number of float32 or float64");
  }

  /// Calls `function` with a float or a double, whichever this holds.
  template <class Function>
  [[nodiscard]] std::size_t with_real(const Function& function) const {
    return holds<float>() ? function(float{}) : function(double{});
  }

 private:
  py::tuple fields_;
};

/// A softwarp._cuda.Site, and the options of one call there.
class Site {
 public:
  explicit Site(const py::tuple& fields)
      : describe_(fields[0]),
        stream_(pointer_of<void>(fields[1])),
        reserve_(fields[2]),
        launch_(cuda::sizing(fields[3].cast<std::size_t>())) {}

  /// From a softwarp._options.Options, whose fields are in this order.
  Site(const py::tuple& fields, const py::tuple& given, handle pairs) : Site(fields) {
    options_.gamma = gamma(given[0]);
    options_.metric = static_cast<Metric>(given[1].cast<int>());
    options_.warp_penalty = number(given[2], launch_.warp_penalty);
    if (!given[3].is_none()) options_.band = given[3].cast<Index>();
    options_.ranges = span(given[4]).view<const Index, 2>();
    options_.x_lengths = span(given[5]).view<const Index, 1>();
    options_.y_lengths = span(given[6]).view<const Index, 1>();
    options_.pairs = span(pairs).view<const Index, 2>();
    operation_ = given[8];
  }

  [[nodiscard]] Span span(handle array) const { return {describe_, array}; }
  [[nodiscard]] const Options& options() const { return options_; }
  double gamma(handle given) { return number(given, launch_.gamma); }

  /// Sizes `function(arguments..., launch)`, and runs it unless no workspace is to be had.
  template <class Function, class... Arguments>
  std::size_t operator()(Function function, const Arguments&... arguments) {
    const auto call = [&] { return size_and_run(function, arguments...); };
    return operation_ ? on_behalf_of(operation_, call) : call();
  }

 private:
  template <class Function, class... Arguments>
  std::size_t size_and_run(Function function, const Arguments&... arguments) {
    const std::size_t bytes = function(arguments..., launch_);
    if (reserve_.is_none()) return bytes;
    const py::object workspace = reserve_(bytes);
    launch_.stream = stream_;
    launch_.workspace = span(workspace).address();
    launch_.workspace_bytes = bytes;
    launch_.size_only = false;
    const WithoutGil released;
    return function(arguments..., launch_);
  }

  /// A Python float, or else 0 for a number that stays on the device.
  double number(handle given, cuda::Scalar& on_device) const {
    if (py::isinstance<py::float_>(given)) return given.cast<double>();
    on_device = span(given).scalar();
    return 0;
  }

  py::object describe_;
  void* stream_;
  py::object reserve_;
  cuda::Launch launch_;
  Options options_;
  py::object operation_;
};

std::size_t softmin(handle a, handle gamma, handle values, handle weights, const py::tuple& where) {
  Site site(where);
  const Span rows = site.span(a);
  return rows.with_real([&](auto real) {
    using T = decltype(real);
    return site(cuda::softmin<T>, rows.view<const T, 2>(), site.gamma(gamma),
                site.span(values).values(), site.span(weights).view<T, 2>());
  });
}

std::size_t from_series(handle x, handle y, handle pairs, const py::tuple& options, bool divergence,
                        handle values, handle gx, handle gy, handle gamma, handle warp_penalty,
                        const py::tuple& where) {
  Site site(where, options, pairs);
  const Span first = site.span(x);
  return first.with_real([&](auto real) {
    using T = decltype(real);
    return site(divergence ? cuda::divergence_value_and_grad<T> : cuda::soft_dtw_value_and_grad<T>,
                first.view<const T, 3>(), site.span(y).view<const T, 3>(),
                site.span(values).values(),
                Gradients<T>{site.span(gx).view<T, 3>(), site.span(gy).view<T, 3>(),
                             site.span(gamma).values(), site.span(warp_penalty).values()},
                site.options());
  });
}

std::size_t alignment(handle x, handle y, handle pairs, const py::tuple& options, handle out,
                      const py::tuple& where) {
  Site site(where, options, pairs);
  const Span first = site.span(x);
  return first.with_real([&](auto real) {
    using T = decltype(real);
    return site(cuda::alignment<T>, first.view<const T, 3>(), site.span(y).view<const T, 3>(),
                site.span(out).view<T, 3>(), site.options());
  });
}

std::size_t best_path(handle x, handle y, const py::tuple& options, handle value, handle path,
                      const py::tuple& where) {
  Site site(where, options, py::none());
  const Span first = site.span(x);
  return first.with_real([&](auto real) {
    using T = decltype(real);
    return site(cuda::best_path<T>, first.view<const T, 2>(), site.span(y).view<const T, 2>(),
                site.span(value).values(), site.span(path).view<Index, 2>(), site.options());
  });
}

std::size_t from_cost(handle cost, const py::tuple& options, handle values, handle alignment,
                      handle gamma, handle warp_penalty, const py::tuple& where) {
  Site site(where, options, py::none());
  const Span costs = site.span(cost);
  return costs.with_real([&](auto real) {
    using T = decltype(real);
    return site(cuda::soft_dtw_from_cost_value_and_grad<T>, costs.view<const T, 3>(),
                site.span(values).values(),
                CostGradients<T>{site.span(alignment).view<T, 3>(), site.span(gamma).values(),
                                 site.span(warp_penalty).values()},
                site.options());
  });
}

std::size_t derivative(handle cost, const py::tuple& directions, const py::tuple& options,
                       handle out, const py::tuple& where) {
  Site site(where, options, py::none());
  const Span costs = site.span(cost);
  return costs.with_real([&](auto real) {
    using T = decltype(real);
    std::vector<View<const T, 3>> views;
    for (const handle one : directions) views.push_back(site.span(one).view<const T, 3>());
    return site(cuda::derivative_from_cost<T>, costs.view<const T, 3>(), views.data(),
                static_cast<int>(views.size()), site.span(out).view<T, 3>(), site.options());
  });
}

}  // namespace

void bind_cuda(py::module_& module) {
  module.def("built", cuda::built);
  module.def("unavailable_reason", cuda::unavailable_reason);
  module.def("softmin", softmin);
  module.def("from_series", from_series);
  module.def("alignment", alignment);
  module.def("best_path", best_path);
  module.def("from_cost", from_cost);
  module.def("derivative", derivative);
}

}  // namespace softwarp::python
