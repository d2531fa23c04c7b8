// softwarp/cuda.h as a C++ program uses it. Under the shim, host memory is the device's.
#include <cmath>
#include <vector>

#include "../runner.h"
#include "simt.h"
#include "softwarp/cuda.h"

namespace softwarp::testing {
namespace {

constexpr std::array<double, 4> first{1, 2, 2, 3};
constexpr std::array<double, 4> second{1, 2, 3, 4};
constexpr View<const double, 3> x(first.data(), {1, 4, 1});
constexpr View<const double, 3> y(second.data(), {1, 4, 1});

/// Sizes `call(launch)`, and runs it in a workspace of just that size.
template <class Call>
void run(const Call& call) {
  const std::size_t bytes = call(cuda::sizing());
  std::vector<unsigned char> workspace(bytes, 0xFF);
  CHECK(call(cuda::Launch{nullptr, workspace.data(), bytes}) == bytes);
}

bool close(double got, double expected) { return std::fabs(got - expected) < 1e-6; }

TEST(the_calls_on_series_give_the_known_values) {
  double value = 0;
  const View<double, 1> out(&value, {1});
  run([&](const cuda::Launch& launch) { return cuda::soft_dtw<double>(x, y, out, {}, launch); });
  CHECK(close(value, -0.8954437807217474));
  run([&](const cuda::Launch& launch) { return cuda::divergence<double>(x, y, out, {}, launch); });
  CHECK(close(value, 1.309415697964397));

  float slope = 0;
  Gradients<double> gradients;
  gradients.gamma = View<float, 1>(&slope, {1});
  run([&](const cuda::Launch& launch) {
    return cuda::soft_dtw_value_and_grad<double>(x, y, out, gradients, {}, launch);
  });
  CHECK(close(slope, -3.255241));
}

TEST(the_calls_on_costs_count_two_equal_paths) {
  const std::array<float, 4> entries{0, 0, HUGE_VALF, 0};
  const View<const float, 3> cost(entries.data(), {1, 2, 2});
  float value = 0;
  std::array<float, 4> alignment{};
  run([&](const cuda::Launch& launch) {
    return cuda::soft_dtw_from_cost<float>(cost, View<float, 1>(&value, {1}), {}, launch);
  });
  run([&](const cuda::Launch& launch) {
    return cuda::alignment_from_cost<float>(cost, {alignment.data(), {1, 2, 2}}, {}, launch);
  });
  CHECK(close(value, -M_LN2));
  CHECK((alignment == std::array<float, 4>{1, 0.5, 0, 1}));
}

TEST(writable_views_are_inputs_without_naming_the_float_type) {
  std::array<double, 2> steps{0, 0};
  std::array<double, 4> costs{0, 0, HUGE_VAL, 0};
  std::array<double, 4> cells{};
  std::array<Index, 6> path{};
  double value = 1;
  const View<double, 3> series(steps.data(), {1, 2, 1});
  const View<double, 2> one(steps.data(), {2, 1});
  const View<double, 3> cost(costs.data(), {1, 2, 2});
  const View<double, 3> matrix(cells.data(), {1, 2, 2});
  const View<double, 1> out(&value, {1});
  const View<Index, 2> visited(path.data(), {3, 2});
  const auto gives = [&](double wanted, const double& got, const auto& call) {
    value = cells[1] = 1;
    run(call);
    CHECK(close(got, wanted));
  };
  using cuda::Launch;
  const double three_paths = -std::log(3.0);
  gives(three_paths, value,
        [&](const Launch& l) { return cuda::soft_dtw(series, series, out, {}, l); });
  gives(three_paths, value, [&](const Launch& l) {
    return cuda::soft_dtw_value_and_grad(series, series, out, {}, {}, l);
  });
  gives(0, value, [&](const Launch& l) { return cuda::divergence(series, series, out, {}, l); });
  gives(0, value, [&](const Launch& l) {
    return cuda::divergence_value_and_grad(series, series, out, {}, {}, l);
  });
  gives(1.0 / 3, cells[1],
        [&](const Launch& l) { return cuda::alignment(series, series, matrix, {}, l); });
  gives(0, value, [&](const Launch& l) { return cuda::best_path(one, one, out, visited, {}, l); });
  gives(0, value, [&](const Launch& l) {
    return cuda::best_path_from_cost(View<double, 2>(costs.data(), {2, 2}), out, visited, {}, l);
  });
  gives(-M_LN2, value, [&](const Launch& l) {
    return cuda::softmin(View<double, 2>(steps.data(), {1, 2}), 1, out, {}, l);
  });
  gives(-M_LN2, value, [&](const Launch& l) { return cuda::soft_dtw_from_cost(cost, out, {}, l); });
  gives(-M_LN2, value, [&](const Launch& l) {
    return cuda::soft_dtw_from_cost_value_and_grad(cost, out, {}, {}, l);
  });
  gives(0.5, cells[1],
        [&](const Launch& l) { return cuda::alignment_from_cost(cost, matrix, {}, l); });
  gives(0.5, cells[1],
        [&](const Launch& l) { return cuda::derivative_from_cost(cost, &cost, 0, matrix, {}, l); });
}

TEST(a_bad_entry_of_pairs_spoils_that_pair_alone) {
  const std::array<Index, 6> pairs{0, 1, 0, 0, -1, 0};
  const Index length = 4;
  std::array<double, 3> values{};
  Options options;
  options.pairs = {pairs.data(), {3, 2}};
  options.x_lengths = options.y_lengths = {&length, {1}};
  run([&](const cuda::Launch& launch) {
    return cuda::divergence<double>(x, y, View<double, 1>(values.data(), {3}), options, launch);
  });
  CHECK(std::isnan(values[0]) && close(values[1], 1.309415697964397) && std::isnan(values[2]));
}

TEST(a_workspace_that_will_not_do_is_refused_before_any_launch) {
  double value = 0;
  std::vector<double> memory(10000);
  const auto call = [&](void* workspace, std::size_t bytes) {
    return [=, &value] {
      cuda::soft_dtw<double>(x, y, View<double, 1>(&value, {1}), {}, {nullptr, workspace, bytes});
    };
  };
  simt::machine() = {};
  using std::invalid_argument;
  check_throws<invalid_argument>("has 64 bytes, and must have at least", call(memory.data(), 64));
  check_throws<invalid_argument>("has 0 bytes", call(nullptr, 70000));
  check_throws<invalid_argument>("not aligned",
                                 call(reinterpret_cast<char*>(memory.data()) + 4, 70000));
  CHECK(simt::machine().launches.empty());
}

}  // namespace
}  // namespace softwarp::testing

int main(int count, char** arguments) {
  return softwarp::testing::run_tests(arguments + 1, count - 1) == 0 ? 0 : 1;
}
