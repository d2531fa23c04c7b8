// Names every C++ function, type and field of release 0.1.0. It must compile and link; of its
// calls, only those in `print_value` run.
#include <softwarp/cuda.h>
#include <softwarp/softwarp.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace sw = softwarp;
namespace cuda = softwarp::cuda;

static_assert(std::is_same_v<sw::Index, std::int64_t>);
static_assert(sw::max_length >= (1 << 30) - 1 && sw::max_directions >= 4);
static_assert(static_cast<int>(sw::Metric::sqeuclidean) == 0);
static_assert(static_cast<int>(sw::Metric::euclidean) == 1);
static_assert(static_cast<int>(sw::Metric::manhattan) == 2);
static_assert(static_cast<int>(sw::Metric::cosine) == 3);
static_assert(std::is_base_of_v<std::bad_alloc, sw::OutOfMemory>);
static_assert(std::is_base_of_v<std::runtime_error, cuda::Error>);

namespace {

template <class... Results>
void use(const Results&... /*results*/) {}

template <class Expected, class Given>
void has_type(const Given& /*given*/) {
  static_assert(std::is_same_v<Expected, Given>);
}

template <class T>
void name_the_views(T* data) {
  const typename sw::View<T, 2>::Extents shape{1, 1};
  const sw::View<T, 2> strided(data, shape, {1, 1});
  const sw::View<const T, 2> constant = strided;
  use(constant.data, constant.shape, constant.strides, constant.given(), constant(0, 0));

  const sw::Values values = sw::View<T, 1>(data, {1});
  values.set(0, 1.0);
  use(values.floats, values.doubles, values.given());
}

void name_the_options() {
  sw::Workspace workspace;
  workspace.release();
  has_type<std::size_t>(workspace.bytes());
  has_type<std::size_t>(sw::memory_limit());
  has_type<const char*>(sw::OutOfMemory(1.0).what());

  // Braces depend on the order of the fields.
  const sw::View<const sw::Index, 1> lengths;
  const sw::View<const sw::Index, 2> rows;
  const sw::Options options{
      1.0, sw::Metric::cosine, 0.5,          3,       rows, lengths, lengths, rows,
      1,   &workspace,         [](void*) {}, nullptr, ""};
  use(options.gamma, options.metric, options.warp_penalty, options.ranges, options.x_lengths,
      options.y_lengths, options.pairs, options.threads, options.workspace, options.poll,
      options.poll_context, options.isa);
  has_type<std::optional<sw::Index>>(options.band);
  has_type<std::vector<std::string>>(sw::available_isas());
  has_type<const char*>(sw::active_isa());
  has_type<const char*>(sw::active_isa(options));
  has_type<int>(sw::available_threads());

  const float single = 1;
  const double twice = 1;
  const cuda::Launch launch{nullptr, nullptr, 0, &single, &twice, false};
  use(launch.stream, launch.workspace, launch.workspace_bytes, launch.size_only);
  use(launch.gamma.as_float, launch.warp_penalty.as_double, cuda::Scalar(), cuda::Error("text"));
  has_type<cuda::Launch>(cuda::sizing(1024));
  has_type<bool>(cuda::built());
  has_type<std::string>(cuda::unavailable_reason());
}

/// With the options, or with none.
template <class T, class... Options>
void name_the_calls(const Options&... options) {
  const sw::View<const T, 2> one;
  const sw::View<const T, 3> in;
  const sw::View<T, 3> out;
  const sw::View<sw::Index, 2> path;
  const sw::Values values;
  const sw::Gradients<T> gradients{out, out, values, values};
  const sw::CostGradients<T> of_cost{out, values, values};
  use(gradients.x, gradients.y, gradients.gamma, gradients.warp_penalty);
  use(of_cost.cost, of_cost.gamma, of_cost.warp_penalty);

  sw::softmin(one, 1.0, values);
  sw::softmin(one, 1.0, values, sw::View<T, 2>());
  sw::soft_dtw(in, in, values, options...);
  sw::soft_dtw_value_and_grad(in, in, values, gradients, options...);
  sw::divergence(in, in, values, options...);
  sw::divergence_value_and_grad(in, in, values, gradients, options...);
  sw::alignment(in, in, out, options...);
  has_type<sw::Index>(sw::best_path(one, one, path, options...));
  sw::soft_dtw_from_cost(in, values, options...);
  sw::soft_dtw_from_cost_value_and_grad(in, values, of_cost, options...);
  sw::alignment_from_cost(in, out, options...);
  sw::derivative_from_cost(in, &in, 1, out, options...);

  const cuda::Launch launch = cuda::sizing();
  const std::array<std::size_t, 11> bytes{
      cuda::softmin<T>(one, 1.0, values, {}, launch),
      cuda::soft_dtw<T>(in, in, values, {}, launch),
      cuda::soft_dtw_value_and_grad<T>(in, in, values, gradients, {}, launch),
      cuda::divergence<T>(in, in, values, {}, launch),
      cuda::divergence_value_and_grad<T>(in, in, values, gradients, {}, launch),
      cuda::alignment<T>(in, in, out, {}, launch),
      cuda::best_path<T>(one, one, values, path, {}, launch),
      cuda::soft_dtw_from_cost<T>(in, values, {}, launch),
      cuda::soft_dtw_from_cost_value_and_grad<T>(in, values, of_cost, {}, launch),
      cuda::alignment_from_cost<T>(in, out, {}, launch),
      cuda::derivative_from_cost<T>(in, &in, 1, out, {}, launch)};
  use(bytes);
}

template <class T>
void name_everything() {
  T number = 0;
  name_the_views(&number);
  name_the_options();
  name_the_calls<T>();
  name_the_calls<T>(sw::Options());
}

template <class T>
void print_value() {
  const std::array<T, 4> x{1, 2, 2, 3};
  const std::array<T, 4> y{1, 2, 3, 4};
  double value = 0;
  sw::soft_dtw<T>({x.data(), {1, 4, 1}}, {y.data(), {1, 4, 1}}, sw::View<double, 1>(&value, {1}));
  std::printf("%.6f\n", value);
}

}  // namespace

int main(int count, char** /*arguments*/) {
  if (count > 1) {  // never, which the compiler cannot know
    name_everything<float>();
    name_everything<double>();
  }
  print_value<float>();
  print_value<double>();
}
