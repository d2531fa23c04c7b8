// Moves and slack as options of the C++ and C APIs: what they mean, and what is refused.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <stdexcept>

#include "cases.h"
#include "moves.h"
#include "runner.h"
#include "softwarp/softwarp.h"

namespace softwarp::testing {
namespace {

Problem published_pair() {
  Random random(0);
  Problem problem(Kind::soft_dtw, {1, 3, 6}, random);
  problem.x.data = {1, 3, 2};
  problem.y.data = {0, 1.5, 2.5, 3, 1.5, 4};
  return problem;
}

TEST(moves_and_slack_give_the_values_of_other_packages) {
  struct Case {
    softwarp_moves moves;
    Slacks slack;
    double gamma;
    double value;
  };
  // The soft ones are from ddtw 0.1.2, and the hard ones from librosa, dtw-python,
  // monotonic-alignment-search and dtaidistance.
  for (const Case& known : {Case{symmetric2, {}, 1, 5.065926095380565},
                            {{{1, 0.1, 0.1}, {0, 0, 0}}, {}, 1, -1.5769062064669228},
                            {monotonic, {}, 1, 5.10267365821101},
                            {usual_moves, {{}, {any, 0}}, 1, 2.9492727479479073},
                            {usual_moves, {{}, {0, any}}, 1, -0.26880764125479706},
                            {usual_moves, {{}, {any, any}}, 1, -1.570545903584517},
                            {symmetric2, {}, 0, 6.25},
                            {{{1, 1, 1}, {0, 0.5, 0.5}}, {}, 0, 7.25},
                            {monotonic, {}, 0, 5.75},
                            {usual_moves, {{}, {any, any}}, 0, 0.75},
                            {usual_moves, {{1, 1}, {1, 1}}, 0, 0.75}}) {
    Problem problem = published_pair();
    problem.moves = known.moves;
    problem.gamma = known.gamma;
    set_slack(problem, known.slack);
    const Reference wanted = by_recurrence(problem);
    const Context what("the reference, on " + problem.description());
    CHECK(std::fabs(wanted.value.data[0] - known.value) < 1e-14);
    check_against(problem, wanted);
  }
}

TEST(moves_and_slack_reach_the_kernel_from_the_cpp_api) {
  const Problem pair = published_pair();
  const View<const double, 3> x(pair.x.data.data(), {1, 3, 1});
  const View<const double, 3> y(pair.y.data.data(), {1, 6, 1});
  const auto check_value = [&](const Options& options, double wanted) {
    double value = 0;
    soft_dtw(x, y, View<double, 1>(&value, {1}), options);
    CHECK(std::fabs(value - wanted) < 1e-13);
  };
  Options options;
  options.moves = Moves::symmetric2();
  check_value(options, 5.065926095380565);
  options.moves = Moves::monotonic();
  check_value(options, 5.10267365821101);
  options.moves = {};
  options.y_slack = {Slack::any, 0};
  check_value(options, 2.9492727479479073);

  const std::array<double, 8> costs{5, 0, 5, 5, 5, 5, 0, 5};
  const View<const double, 2> cost(costs.data(), {2, 4});
  std::array<Index, 10> cells{};
  const View<Index, 2> path(cells.data(), {5, 2});
  options.y_slack = {Slack::any, Slack::any};
  CHECK(best_path_from_cost(cost, path, options) == 2);
  CHECK(cells[0] == 0 && cells[1] == 1 && cells[2] == 1 && cells[3] == 2);
  options.moves.penalties = {infinity, infinity, 0};
  check_throws<std::invalid_argument>("best_path_from_cost: ",
                                      [&] { best_path_from_cost(cost, path, options); });
}

TEST(moves_and_slack_are_the_defaults_in_c_options_of_the_first_release) {
  const Problem problem = published_pair();
  Arguments in(problem, Setting());
  double value = 0;
  const softwarp_array values = softwarp_array1(&value, SOFTWARP_FLOAT64, 1);
  const auto check_plain_value = [&](const softwarp_options& options) {
    value = 0;
    check_ok(softwarp_soft_dtw(in.x.get(), in.y.get(), &values, &options));
    CHECK(std::fabs(value - 4.496754061225333) < 1e-13);
  };

  // What lies past the caller's struct is neither written nor read.
  softwarp_options old;
  std::memset(&old, 0xff, sizeof old);
  check_ok(softwarp_options_init(&old, offsetof(softwarp_options, moves)));
  CHECK(old.moves != nullptr && old.x_slack.begin == -1 && old.y_slack.end == -1);
  check_plain_value(old);

  check_ok(softwarp_options_init(&old, sizeof old));
  check_plain_value(old);
  old.moves = &usual_moves;
  check_plain_value(old);
}

void check_refused(Kind kind, const char* message, void (*spoil)(Problem&)) {
  Random random(113);
  Problem problem(kind, {1, 3, 4}, random);
  spoil(problem);
  const Context what(problem.description());
  CHECK(status_of(problem, Setting()) == SOFTWARP_INVALID_ARGUMENT);
  check_contains(softwarp_last_error(), message);
}

TEST(moves_and_slack_that_are_bad_are_refused_by_name) {
  for (const Kind kind : {Kind::soft_dtw, Kind::from_cost, Kind::divergence, Kind::dilate}) {
    check_refused(kind, "moves.weights[1] must be positive and finite, got 0",
                  [](Problem& p) { p.moves.weights[1] = 0; });
    check_refused(kind, "moves.weights[2] must be positive and finite, got inf",
                  [](Problem& p) { p.moves.weights[2] = infinity; });
    check_refused(kind, "moves.penalties[0] must be finite, or +inf to forbid its move, got -inf",
                  [](Problem& p) { p.moves.penalties[0] = -infinity; });
    check_refused(kind, "moves forbids all three moves",
                  [](Problem& p) { std::fill_n(p.moves.penalties, 3, infinity); });
    check_refused(kind, "y_slack must be 0 or more steps at each end, got (0, -1)",
                  [](Problem& p) { p.y_slack.end = -1; });
  }
  check_refused(Kind::soft_dtw, "band[0] is [0, 0), which is empty",
                [](Problem& p) { p.ranges = {0, 0, 0, 2, 1, 4}; });
  check_refused(Kind::soft_dtw, "band[1] is [2, 1), which ends before it begins", [](Problem& p) {
    p.x_slack.begin = 1;
    p.ranges = {0, 0, 2, 1, 2, 4};
  });
}

TEST(moves_and_slack_must_suit_a_divergence_or_dilate) {
  for (const Kind kind : {Kind::divergence, Kind::divergence_vjp, Kind::divergence_hvp,
                          Kind::sharp_divergence, Kind::mean_cost_divergence}) {
    const char* const message = "a divergence must treat x and y alike";
    check_refused(kind, message, [](Problem& p) { p.moves = monotonic; });
    check_refused(kind, message, [](Problem& p) { p.moves.weights[2] = 2; });
    check_refused(kind, message, [](Problem& p) { set_slack(p, {{1, 0}, {0, 1}}); });
  }
  check_refused(Kind::dilate, "dilate: x_slack and y_slack must be 0",
                [](Problem& p) { set_slack(p, {{0, 1}, {0, 1}}); });
  check_refused(Kind::dilate, "dilate: moves must have weights of 1",
                [](Problem& p) { p.moves = symmetric2; });
}

}  // namespace
}  // namespace softwarp::testing
