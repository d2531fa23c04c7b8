// Every call takes writable views as its inputs, without naming the float type.
#include <array>
#include <cmath>
#include <stdexcept>

#include "runner.h"
#include "softwarp/softwarp.h"

namespace softwarp::testing {
namespace {

using Four = std::array<double, 4>;
using Sixteen = std::array<double, 16>;

/// The pair of the manual, with its costs, and room for the results.
struct Example {
  Four first{1, 2, 2, 3};
  Four second{1, 2, 3, 4};
  Sixteen squares{0, 1, 4, 9, 1, 0, 1, 4, 1, 0, 1, 4, 4, 1, 0, 1};
  double value = 0;
  Four slopes{};
  Sixteen cells{};
  View<double, 3> x{first.data(), {1, 4, 1}};
  View<double, 3> y{second.data(), {1, 4, 1}};
  View<double, 3> cost{squares.data(), {1, 4, 4}};
  View<double, 1> values{&value, {1}};
  View<double, 3> gx{slopes.data(), {1, 4, 1}};
  View<double, 3> matrix{cells.data(), {1, 4, 4}};

  /// Whether the last call gave a value, which the next call must give anew.
  bool gave(double wanted) {
    const double got = value;
    value = 0;
    return std::fabs(got - wanted) < 1e-6;
  }
};

constexpr double known_soft_dtw = -0.895444;
constexpr double known_divergence = 1.309416;

TEST(writable_series_give_the_known_values) {
  Example e;
  soft_dtw(e.x, e.y, e.values);
  CHECK(e.gave(known_soft_dtw));
  soft_dtw(e.x, {e.second.data(), {1, 4, 1}}, e.values);
  CHECK(e.gave(known_soft_dtw));
  divergence(View<const double, 3>(e.x), e.y, e.values, {});
  CHECK(e.gave(known_divergence));
  soft_dtw_value_and_grad(e.x, View<const double, 3>(e.y), e.values, {e.gx, {}, {}, {}});
  CHECK(e.gave(known_soft_dtw) && std::fabs(e.slopes[3] + 1.7367) < 1e-4);
  divergence_value_and_grad(e.x, e.y, e.values, {});
  CHECK(e.gave(known_divergence));
  dilate(e.x, e.y, 0, e.values);
  CHECK(e.gave(0.174722));
  sharp_divergence(e.x, e.y, e.values);
  CHECK(e.gave(1.041319));
  mean_cost_divergence(e.x, e.y, e.values);
  CHECK(e.gave(2.412698));
  softmin(View<double, 2>(&e.first[1], {1, 2}), 1, e.values);
  CHECK(e.gave(2 - std::log(2.0)));
}

TEST(weights_and_directions_may_be_writable_beside_any_series) {
  Example e;
  double weight = 2;
  const View<double, 1> weights(&weight, {1});
  Four first_step{1, 0, 0, 0};
  const View<double, 3> vx(first_step.data(), {1, 4, 1});
  const auto check_with = [&](const auto& x, const auto& y) {
    soft_dtw_vjp(x, y, weights, e.values, e.gx, {});
    CHECK(e.gave(known_soft_dtw) && std::fabs(e.slopes[3] + 2 * 1.7367) < 2e-4);
    divergence_vjp(x, y, weights, e.values, e.gx, {});
    CHECK(e.gave(known_divergence));
    soft_dtw_hvp(x, y, vx, {}, e.gx, {});
    CHECK(std::fabs(e.slopes[0] - 1.757) < 1e-3);
    divergence_hvp(x, x, vx, vx, e.gx, {});  // equal series stay equal, so the gradient stays 0
    CHECK(std::fabs(e.slopes[0]) < 1e-12);
  };
  check_with(e.x, e.y);
  check_with(View<const double, 3>(e.x), View<const double, 3>(e.y));
}

TEST(writable_costs_give_what_their_series_give) {
  Example e;
  alignment(e.x, e.y, e.matrix);
  const double inner = e.cells[5];
  CHECK(inner > 0.5 && inner < 1);
  soft_dtw_from_cost(e.cost, e.values);
  CHECK(e.gave(known_soft_dtw));
  soft_dtw_from_cost_value_and_grad(e.cost, e.values, {e.matrix, {}, {}});
  CHECK(e.gave(known_soft_dtw));
  e.cells = {};
  alignment_from_cost(e.cost, e.matrix);
  CHECK(std::fabs(e.cells[5] - inner) < 1e-12);

  // A visit is a Bernoulli variable, and the Hessian is minus the covariance of the visits.
  Sixteen one_cell{};
  one_cell[5] = 1;
  const View<double, 3> direction(one_cell.data(), {1, 4, 4});
  derivative_from_cost(e.cost, &direction, 1, e.matrix);
  CHECK(std::fabs(e.cells[5] + inner * (1 - inner)) < 1e-12);
  check_throws<std::invalid_argument>("got 5 directions", [&] {
    const std::array<View<double, 3>, 5> many{};
    derivative_from_cost(e.cost, many.data(), 5, e.matrix);
  });

  std::array<Index, 14> cells{};
  const View<Index, 2> path(cells.data(), {7, 2});
  CHECK(best_path(View<double, 2>(e.x.data, {4, 1}), View<double, 2>(e.y.data, {4, 1}), path) == 5);
  CHECK(best_path_from_cost(View<double, 2>(e.cost.data, {4, 4}), path) == 5);
}

TEST(a_call_with_its_float_type_names_one_function) {
  Example e;
  const auto function = &soft_dtw<double>;
  function(e.x, e.y, e.values, {});
  CHECK(e.gave(known_soft_dtw));
}

}  // namespace
}  // namespace softwarp::testing
