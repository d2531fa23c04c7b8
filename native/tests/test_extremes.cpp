// Numbers at the ends of their dtype.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "fuzz.h"
#include "runner.h"
#include "subject.h"

namespace softwarp::testing {
namespace {

TEST(finite_costs_of_any_size_give_no_nan_at_any_gamma) {
  Random random(40);
  for (const Setting& setting : settings_to_test()) {
    const double largest = setting.single() ? FLT_MAX : DBL_MAX;
    const std::array sizes{0.0, 1e-30, 1.0, 1e30, largest / 64, largest};
    for (int turn = 0; turn < 13 * 18; ++turn) {
      Problem problem(Kind::from_cost, turn % 5 == 0 ? Shape{1, 35, 19} : Shape{9, 4, 5}, random);
      const int decade = turn / 18;
      problem.gamma = std::pow(10.0, 5 * decade - 30);
      for (double& cost : problem.x.data) {
        const double sign = std::array{1.0, -1.0, cost < 0 ? -1.0 : 1.0}[turn / 6 % 3];
        cost = sign * sizes[random.below(1 + turn % 6)];
      }
      const Context what(problem.description() + ", " + setting.description());
      const Results got = compute(problem, setting);
      for (const double value : got.value.data) CHECK(!std::isnan(value));
      for (const double mass : got.alignment.data) CHECK(mass >= 0 && mass <= 1.0001);
    }
  }
}

TEST(a_value_too_large_for_its_dtype_is_infinite) {
  Random random(41);
  for (const Setting& setting : settings_to_test()) {
    const double largest = setting.single() ? FLT_MAX : DBL_MAX;
    for (const double gamma : {0.0, 1e-30, 1.0, 1e30}) {
      for (const double sign : {1.0, -1.0}) {
        Problem problem(Kind::from_cost, {1, 3, 4}, random);
        problem.gamma = gamma;
        std::fill(problem.x.data.begin(), problem.x.data.end(), sign * largest / 2);
        const Context what(problem.description() + ", " + setting.description());
        const Arguments in(problem, setting);
        const Array value(Shape{1, 1, 1}, 1, setting.dtype, {});
        check_ok(softwarp_soft_dtw_from_cost(in.x.get(), value.get(), &in.options));
        CHECK(value.read().data[0] == sign * infinity);
      }
    }
  }
}

TEST(a_signalling_nan_is_bad_data_too) {
  std::array<double, 9> cost{};
  cost[1] = std::numeric_limits<double>::signaling_NaN();
  double value = 0;
  const softwarp_array costs = softwarp_array3(cost.data(), SOFTWARP_FLOAT64, 1, 3, 3);
  const softwarp_array values = softwarp_array1(&value, SOFTWARP_FLOAT64, 1);
  check_ok(softwarp_soft_dtw_from_cost(&costs, &values, nullptr));
  CHECK(std::isnan(value));
}

TEST(random_bytes_pass_the_fuzz_target) {
  Random random(42);
  for (int turn = 0; turn < 3000; ++turn) {
    std::array<std::uint8_t, 200> bytes{};
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.below(256));
    const Context which("turn " + std::to_string(turn));
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}

}  // namespace
}  // namespace softwarp::testing
