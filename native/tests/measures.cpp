// Each call in terms of plain Soft-DTW. A sum under the alignment is the rate at which Soft-DTW
// changes with its costs, so the same difference gives that sum and all its gradients.
//
//   hvp                    as the series move along their directions
//   DILATE's second term   as the costs gain (i - j)^2 / (n * m)
//   expected cost          as the costs and the penalties grow in proportion
//   mean cost              the same, from 0
#include <algorithm>
#include <cmath>

#include "recurrence.h"

namespace softwarp::testing {
namespace {

void add(std::vector<Real>& sum, Real factor, const std::vector<Real>& term) {
  sum.resize(term.size());
  for (std::size_t k = 0; k < term.size(); ++k) sum[k] += factor * term[k];
}

void add_numbers(Solution& sum, Real factor, const Solution& term) {
  sum.value += factor * term.value;
  sum.grad_gamma += factor * term.grad_gamma;
  sum.grad_warp_penalty += factor * term.grad_warp_penalty;
  sum.magnitude += std::fabs(factor) * term.magnitude;
}

void add(Solution& sum, Real factor, const Solution& term) {
  add_numbers(sum, factor, term);
  add(sum.grad_a, factor, term.grad_a);
  add(sum.grad_b, factor, term.grad_b);
}

/// +inf, with gradients of 0.
Solution no_path(const Solution& like) {
  Solution none{};
  none.grad_a.resize(like.grad_a.size());
  none.grad_b.resize(like.grad_b.size());
  none.value = unreached;
  return none;
}

/// The derivative in one part of `from`, by a difference of the fourth order. `pace` is about how
/// fast the costs of likely paths draw apart as it changes.
Solution rate(const Problem& problem, const Series& a, const Series& b, const Change& from,
              Real Change::* part, Real pace) {
  constexpr Real clear_of_kinks = 0x1p-17;  // for series of sixteenths
  constexpr Real step_in_gammas = 0x1p-9;   // balances rounding against the fifth derivative
  const Real gamma = problem.kind == Kind::mean_cost_divergence ? 1 : problem.gamma;
  Real step = step_in_gammas * (gamma == 0 ? 1 : gamma / pace);
  if (part == &Change::along) step = std::min(step, clear_of_kinks);
  Solution sum{};
  for (const auto& [place, weight] : {std::pair<Real, Real>{-2, 1}, {2, -1}, {-1, -8}, {1, 8}}) {
    Change change = from;
    change.*part += place * step;
    const Solution solution = solve(problem, a, b, change);
    if (solution.value == unreached) return no_path(solution);
    add(sum, weight / (12 * step), solution);
  }
  return sum;
}

/// What a second-order call gives a with b, before any self terms.
Solution second_order(const Problem& problem, const Series& a, const Series& b) {
  const auto n = static_cast<Real>(a.steps);
  const auto m = static_cast<Real>(b.steps);
  const Real path_cost = (n + m) * static_cast<Real>(a.channels()) * problem.heaviest_weight();
  if (is_hvp(problem.kind)) return rate(problem, a, b, {}, &Change::along, path_cost);
  if (problem.kind == Kind::sharp_divergence) {
    return rate(problem, a, b, {}, &Change::scale, std::sqrt(n + m) * problem.gamma);
  }
  if (problem.kind == Kind::mean_cost_divergence) {
    Solution mean = rate(problem, a, b, {0, 0, 0}, &Change::scale, path_cost);
    if (!std::isnan(mean.value)) mean.grad_gamma = 0;
    return mean;
  }
  const Solution plain = solve(problem, a, b);
  if (plain.value == unreached) return no_path(plain);
  Solution dilate{};
  add(dilate, problem.alpha, plain);
  add(dilate, 1 - problem.alpha, rate(problem, a, b, {}, &Change::lag, std::sqrt(n + m)));
  return dilate;
}

Solution of_pair(const Problem& problem, Index index, Block& alignment) {
  const auto measure = [&](const Series& a, const Series& b) {
    if (is_second_order(problem.kind)) return second_order(problem, a, b);
    return solve(problem, a, b, {}, alignment.data.empty() ? nullptr : &alignment, index);
  };
  const Pair pair = problem.pair(index);
  const Series x{problem.x, problem.vx, pair.x, pair.n};
  const Series y{problem.kind == Kind::from_cost ? problem.x : problem.y, problem.vy, pair.y,
                 pair.m};
  Solution solution = measure(x, y);
  if (!has_self_terms(problem.kind) || solution.value == unreached) return solution;

  const bool valid = !std::isnan(solution.value);
  bool has_paths = true;
  const auto subtract_self = [&](const Series& series, std::vector<Real>& gradient) {
    const Solution self = measure(series, series);
    has_paths = has_paths && self.value != unreached;
    add_numbers(solution, -0.5, self);
    add(gradient, -0.5, self.grad_a);
    add(gradient, -0.5, self.grad_b);
  };
  subtract_self(x, solution.grad_a);
  subtract_self(y, solution.grad_b);
  return valid && !has_paths ? no_path(solution) : solution;
}

void add_to_entry(Block& out, Index index, Real weight, const std::vector<Real>& gradient) {
  Index place = index * out.shape[1] * out.shape[2];
  for (const Real slope : gradient) out.data[place++] += static_cast<double>(weight * slope);
}

}  // namespace

Reference by_recurrence(const Problem& problem) {
  Reference results(problem);
  const bool sums = is_vjp(problem.kind);
  for (Index k = 0; k < problem.size()[0]; ++k) {
    const Solution solution = of_pair(problem, k, results.alignment);
    if (!problem.directions.empty()) add_derivative(problem, k, results);

    const Real weight = sums ? problem.weights.data[k % problem.weights.shape[0]] : 1;
    add_to_entry(results.grad_x, sums ? problem.pair(k).x : k, weight, solution.grad_a);
    add_to_entry(results.grad_y, sums ? problem.pair(k).y : k, weight, solution.grad_b);
    const auto write = [&](Block& out, Real number) {
      if (!out.data.empty()) out.data[k] = static_cast<double>(number);
    };
    write(results.value, solution.value);
    write(results.grad_gamma, solution.grad_gamma);
    write(results.grad_warp_penalty, solution.grad_warp_penalty);
    results.magnitude.push_back(solution.magnitude);
  }
  return results;
}

}  // namespace softwarp::testing
