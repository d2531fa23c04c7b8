#include "recurrence.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace softwarp::testing {
namespace {

constexpr Real unreached = std::numeric_limits<Real>::infinity();

/// The metric between step i of a and step j of b. Where it has no derivative at rest, it stays
/// as it is while the series move.
class Distance {
 public:
  Distance(int metric, const Series& a, Index i, const Series& b, Index j)
      : metric_(metric), a_(a), b_(b), i_(i), j_(j) {
    bool equal = true;
    bool zero_a = true;
    bool zero_b = true;
    for (Index c = 0; c < a.channels(); ++c) {
      sum_ += metric == SOFTWARP_MANHATTAN ? std::fabs(gap(c)) : gap(c) * gap(c);
      equal = equal && a.at_rest(i, c) == b.at_rest(j, c);
      if (metric != SOFTWARP_COSINE) continue;
      zero_a = zero_a && a.at_rest(i, c) == 0;
      zero_b = zero_b && b.at_rest(j, c) == 0;
      const Real p = a(i, c);
      const Real q = b(j, c);
      aa_ += p * p;
      ab_ += p * q;
      bb_ += q * q;
    }
    if (metric == SOFTWARP_EUCLIDEAN && equal) sum_ = 0;
    if (zero_a || zero_b) aa_ = 0;
  }

  [[nodiscard]] Real cost() const {
    if (metric_ == SOFTWARP_COSINE) return aa_ * bb_ == 0 ? 1 : 1 - ab_ / std::sqrt(aa_ * bb_);
    if (metric_ == SOFTWARP_GAK) return sum_ / 2 + std::log1p(-std::expm1(-sum_ / 2));
    return metric_ == SOFTWARP_EUCLIDEAN ? std::sqrt(sum_) : sum_;
  }

  /// Adds `factor` times the derivative in each channel of a.
  void add_slopes(Real factor, Real* sums) const {
    if (metric_ == SOFTWARP_SQEUCLIDEAN) factor *= 2;
    if (metric_ == SOFTWARP_EUCLIDEAN) factor = sum_ == 0 ? 0 : factor / cost();
    if (metric_ == SOFTWARP_GAK) factor *= 2 / (2 - std::exp(-sum_ / 2));
    if (metric_ == SOFTWARP_COSINE) factor = aa_ * bb_ == 0 ? 0 : factor / std::sqrt(aa_ * bb_);
    for (Index c = 0; factor != 0 && c < a_.channels(); ++c) {
      Real slope = gap(c);
      if (metric_ == SOFTWARP_COSINE) slope = a_(i_, c) * ab_ / aa_ - b_(j_, c);
      if (metric_ == SOFTWARP_MANHATTAN && slope != 0) slope = slope > 0 ? 1 : -1;
      sums[c] += factor * slope;
    }
  }

 private:
  [[nodiscard]] Real gap(Index c) const {
    if (metric_ == SOFTWARP_MANHATTAN && a_.at_rest(i_, c) == b_.at_rest(j_, c)) return 0;
    return a_(i_, c) - b_(j_, c);
  }

  int metric_;
  const Series& a_;
  const Series& b_;
  Index i_;
  Index j_;
  Real sum_ = 0;
  Real aa_ = 0;
  Real ab_ = 0;
  Real bb_ = 0;
};

struct Cell {
  Index i;
  Index j;
  Real cost;
  Real total;
  std::array<Real, 3> weights;  ///< of the diagonal, up and left
  Real mass;
};

/// One pair, solved. It stores the cells inside the band, row by row.
class Table {
 public:
  Real value = not_a_number;
  Real grad_gamma = not_a_number;
  Real warps = not_a_number;
  Real magnitude = 0;
  std::vector<Cell> cells;

  /// If there is a `guide`, each cell of hard DTW makes the move that it made there.
  Table(const Problem& problem, const Series& a, const Series& b, const Change& change,
        const Table* guide = nullptr)
      : problem_(problem), a_(a), b_(b), scale_(change.scale), guide_(guide) {
    a_.moved = b_.moved = change.along;
    const bool from_cost = problem.kind == Kind::from_cost;
    bool valid = from_cost || (a.finite() && b.finite());
    for (Index i = 0, j = 0; i < a.steps; ++i) {
      while (!in_band(problem, a.steps, b.steps, i, j)) ++j;
      rows_.push_back(static_cast<Index>(cells.size()) - j);
      for (Index k = j; k < b.steps && in_band(problem, a.steps, b.steps, i, k); ++k) {
        const Real cost = from_cost ? a(i, k) : Distance(problem.metric, a_, i, b_, k).cost();
        const auto lag =
            static_cast<Real>((i - k) * (i - k)) / static_cast<Real>(a.steps * b.steps);
        valid = valid && cost > -unreached;
        cells.push_back({i, k, scale_ * cost + change.lag * lag, 0, {}, 0});
      }
    }
    if (!valid) return;
    for (Cell& cell : cells) forward(cell);
    value = cells.back().total;
    grad_gamma = warps = 0;
    if (value < unreached) backward();
  }

  /// In a, or in b.
  [[nodiscard]] std::vector<Real> gradient(bool in_a) const {
    const Series& own = in_a ? a_ : b_;
    const Series& other = in_a ? b_ : a_;
    std::vector<Real> sums(own.steps * own.channels(), std::isnan(value) ? value : 0);
    for (const Cell& cell : cells) {
      if (cell.mass == 0) continue;
      const Index step = in_a ? cell.i : cell.j;
      const Distance distance(problem_.metric, own, step, other, in_a ? cell.j : cell.i);
      distance.add_slopes(scale_ * cell.mass, &sums[step * own.channels()]);
    }
    return sums;
  }

  void write_alignment(Block& out, Index pair) const {
    for (const Cell& cell : cells) out(pair, cell.i, cell.j) = static_cast<double>(cell.mass);
    for (Index i = 0; std::isnan(value) && i < a_.steps; ++i) {
      std::fill_n(&out(pair, i, 0), b_.steps, not_a_number);
    }
  }

 private:
  /// Null outside the matrix and the band.
  Cell* predecessor(const Cell& cell, int move) {
    const Index i = cell.i - (move == 2 ? 0 : 1);
    const Index j = cell.j - (move == 1 ? 0 : 1);
    const bool inside = i >= 0 && j >= 0 && in_band(problem_, a_.steps, b_.steps, i, j);
    return inside ? &cells[rows_[i] + j] : nullptr;
  }

  void forward(Cell& cell) {
    std::array<Real, 3> from{cell.i + cell.j == 0 ? 0 : unreached, unreached, unreached};
    for (int move = 0; move < 3; ++move) {
      const Cell* before = predecessor(cell, move);
      if (before != nullptr) from[move] = before->total + (move == 0 ? 0 : penalty_);
    }
    auto best = std::min_element(from.begin(), from.end()) - from.begin();
    if (guide_ != nullptr) {
      const std::array<Real, 3>& taken = guide_->cells[&cell - cells.data()].weights;
      best = std::max_element(taken.begin(), taken.end()) - taken.begin();
    }
    cell.total = cell.cost + from[best];
    cell.weights[best] = 1;
    if (gamma_ == 0 || from[best] == unreached) return;

    Real sum = 1;
    for (int move = 0; move < 3; ++move) {
      if (move == best) continue;
      sum += cell.weights[move] = std::exp((from[best] - from[move]) / gamma_);
    }
    for (Real& weight : cell.weights) weight /= sum;
    cell.total -= gamma_ * std::log(sum);
  }

  void backward() {
    Real visits = 0;
    Real mean_cost = 0;
    Real lowest = 0;
    cells.back().mass = 1;
    for (auto cell = cells.rbegin(); cell != cells.rend(); ++cell) {
      lowest = std::min(lowest, cell->cost);
      if (cell->mass == 0) continue;
      visits += cell->mass;
      mean_cost += cell->mass * cell->cost;
      magnitude += cell->mass * std::fabs(cell->cost);
      for (int move = 0; move < 3; ++move) {
        Cell* before = predecessor(*cell, move);
        if (before != nullptr) before->mass += cell->mass * cell->weights[move];
      }
    }
    const auto steps = static_cast<Real>(a_.steps + b_.steps);
    warps = 2 * visits - steps;
    if (gamma_ > 0) {
      grad_gamma = (value - mean_cost - penalty_ * warps) / gamma_;
    }
    magnitude += steps * (gamma_ + std::fabs(penalty_) - lowest);
  }

  const Problem& problem_;
  Series a_;
  Series b_;
  Real scale_;
  const Table* guide_;
  Real gamma_ = problem_.kind == Kind::mean_cost_divergence ? 1 : problem_.gamma;
  Real penalty_ = scale_ * problem_.warp_penalty;
  std::vector<Index> rows_;  ///< where column 0 of each row would lie in `cells`
};

}  // namespace

bool in_band(const Problem& problem, Index n, Index m, Index i, Index j) {
  if (!problem.ranges.empty()) return problem.ranges[2 * i] <= j && j < problem.ranges[2 * i + 1];
  if (problem.band < 0 || problem.band > n + m) return true;
  return 2 * std::abs(i * (m - 1) - j * (n - 1)) <=
         std::max(2 * problem.band * (std::min(n, m) - 1), std::max(n, m) - 1);
}

bool Series::finite() const {
  const auto all_finite = [&](const Block& numbers) {
    if (numbers.data.empty()) return true;
    const double* first = numbers.data.data() + index * numbers.shape[1] * channels();
    return std::all_of(first, first + steps * channels(),
                       [](double v) { return std::isfinite(v); });
  };
  return all_finite(block) && all_finite(direction);
}

Solution solve(const Problem& problem, const Series& a, const Series& b, const Change& change,
               Block* alignment, Index pair) {
  std::optional<Table> at_rest;
  if (problem.gamma == 0 && is_second_order(problem.kind) &&
      problem.kind != Kind::mean_cost_divergence) {
    at_rest.emplace(problem, a, b, Change{});
  }
  const Table table(problem, a, b, change, at_rest ? &*at_rest : nullptr);
  if (alignment != nullptr) table.write_alignment(*alignment, pair);
  Solution solution{table.value, table.grad_gamma, change.scale * table.warps, table.magnitude, {},
                    {}};
  if (problem.kind == Kind::from_cost) return solution;
  solution.grad_a = table.gradient(true);
  solution.grad_b = table.gradient(false);
  return solution;
}

}  // namespace softwarp::testing
