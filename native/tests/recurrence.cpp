#include <algorithm>
#include <cmath>

#include "reference.h"

namespace softwarp::testing {
namespace {

constexpr Real unreached = std::numeric_limits<Real>::infinity();

/// One series, or for costs the matrix that stands in for both.
struct Series {
  const Block& block;
  Index index;
  Index steps;

  [[nodiscard]] Index channels() const { return block.shape[2]; }
  Real operator()(Index step, Index channel) const { return block(index, step, channel); }

  [[nodiscard]] bool finite() const {
    const double* first = block.data.data() + index * block.shape[1] * channels();
    return std::all_of(first, first + steps * channels(),
                       [](double v) { return std::isfinite(v); });
  }
};

/// The metric between step i of a and step j of b.
class Distance {
 public:
  Distance(int metric, const Series& a, Index i, const Series& b, Index j)
      : metric_(metric), a_(a), b_(b), i_(i), j_(j) {
    for (Index c = 0; c < a.channels(); ++c) {
      const Real p = a(i, c);
      const Real q = b(j, c);
      sum_ += metric == SOFTWARP_MANHATTAN ? std::fabs(p - q) : (p - q) * (p - q);
      if (metric != SOFTWARP_COSINE) continue;
      aa_ += p * p;
      ab_ += p * q;
      bb_ += q * q;
    }
  }

  [[nodiscard]] Real cost() const {
    if (metric_ == SOFTWARP_COSINE) return aa_ * bb_ == 0 ? 1 : 1 - ab_ / std::sqrt(aa_ * bb_);
    if (metric_ == SOFTWARP_GAK) return sum_ / 2 + std::log1p(-std::expm1(-sum_ / 2));
    return metric_ == SOFTWARP_EUCLIDEAN ? std::sqrt(sum_) : sum_;
  }

  /// The derivative in one channel of a.
  [[nodiscard]] Real slope(Index c) const {
    const Real gap = a_(i_, c) - b_(j_, c);
    if (metric_ == SOFTWARP_SQEUCLIDEAN) return 2 * gap;
    if (metric_ == SOFTWARP_GAK) return 2 * gap / (2 - std::exp(-sum_ / 2));
    if (metric_ == SOFTWARP_COSINE) {
      return aa_ * bb_ == 0 ? 0 : (a_(i_, c) * ab_ / aa_ - b_(j_, c)) / std::sqrt(aa_ * bb_);
    }
    return gap == 0 ? 0 : gap / (metric_ == SOFTWARP_MANHATTAN ? std::fabs(gap) : cost());
  }

 private:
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

  Table(const Problem& problem, const Series& a, const Series& b)
      : problem_(problem), a_(a), b_(b) {
    const bool from_cost = problem.kind == Kind::from_cost;
    bool valid = from_cost || (a.finite() && b.finite());
    for (Index i = 0, j = 0; i < a.steps; ++i) {
      while (!in_band(problem, a.steps, b.steps, i, j)) ++j;
      rows_.push_back(static_cast<Index>(cells.size()) - j);
      for (Index k = j; k < b.steps && in_band(problem, a.steps, b.steps, i, k); ++k) {
        const Real cost = from_cost ? a(i, k) : Distance(problem.metric, a, i, b, k).cost();
        valid = valid && cost > -unreached;
        cells.push_back({i, k, cost, 0, {}, 0});
      }
    }
    if (!valid) return;
    for (Cell& cell : cells) forward(cell);
    value = cells.back().total;
    grad_gamma = warps = 0;
    if (value < unreached) backward();
  }

  /// Adds `share` times the gradient in a, or in b, to one pair's output.
  void add_gradient(bool in_a, Real share, Block& out, Index pair) const {
    const Series& own = in_a ? a_ : b_;
    const Series& other = in_a ? b_ : a_;
    std::vector<Real> sums(own.steps * own.channels(), std::isnan(value) ? value : 0);
    for (const Cell& cell : cells) {
      if (cell.mass == 0) continue;
      const Index step = in_a ? cell.i : cell.j;
      const Distance distance(problem_.metric, own, step, other, in_a ? cell.j : cell.i);
      for (Index c = 0; c < own.channels(); ++c) {
        sums[step * own.channels() + c] += cell.mass * distance.slope(c);
      }
    }
    double* entry = &out(pair, 0, 0);
    for (const Real sum : sums) *entry++ += static_cast<double>(share * sum);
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
      if (before != nullptr) from[move] = before->total + (move == 0 ? 0 : problem_.warp_penalty);
    }
    const auto best = std::min_element(from.begin(), from.end()) - from.begin();
    cell.total = cell.cost + from[best];
    cell.weights[best] = 1;
    if (problem_.gamma == 0 || from[best] == unreached) return;

    Real sum = 1;
    for (int move = 0; move < 3; ++move) {
      if (move == best) continue;
      sum += cell.weights[move] = std::exp((from[best] - from[move]) / problem_.gamma);
    }
    for (Real& weight : cell.weights) weight /= sum;
    cell.total -= problem_.gamma * std::log(sum);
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
    if (problem_.gamma > 0) {
      grad_gamma = (value - mean_cost - problem_.warp_penalty * warps) / problem_.gamma;
    }
    magnitude += steps * (Real{problem_.gamma} + std::fabs(problem_.warp_penalty) - lowest);
  }

  const Problem& problem_;
  Series a_;
  Series b_;
  std::vector<Index> rows_;  ///< where column 0 of each row would lie in `cells`
};

}  // namespace

bool in_band(const Problem& problem, Index n, Index m, Index i, Index j) {
  if (!problem.ranges.empty()) return problem.ranges[2 * i] <= j && j < problem.ranges[2 * i + 1];
  if (problem.band < 0 || problem.band > n + m) return true;
  return 2 * std::abs(i * (m - 1) - j * (n - 1)) <=
         std::max(2 * problem.band * (std::min(n, m) - 1), std::max(n, m) - 1);
}

Reference by_recurrence(const Problem& problem) {
  Reference results(problem);
  const bool from_cost = problem.kind == Kind::from_cost;
  for (Index k = 0; k < problem.size()[0]; ++k) {
    const Pair pair = problem.pair(k);
    const Series x{problem.x, pair.x, pair.n};
    const Series y{from_cost ? problem.x : problem.y, pair.y, pair.m};
    Table table(problem, x, y);
    if (!from_cost) {
      table.add_gradient(true, 1, results.grad_x, k);
      table.add_gradient(false, 1, results.grad_y, k);
    }
    if (!results.alignment.data.empty()) table.write_alignment(results.alignment, k);
    if (!problem.directions.empty()) add_derivative(problem, k, results);

    const auto subtract_self = [&](const Series& series, Block& gradient) {
      const Table self(problem, series, series);
      self.add_gradient(true, -0.5, gradient, k);
      self.add_gradient(false, -0.5, gradient, k);
      table.value -= self.value / 2;
      table.grad_gamma -= self.grad_gamma / 2;
      table.warps -= self.warps / 2;
      table.magnitude += self.magnitude / 2;
    };
    if (problem.kind == Kind::divergence) {
      subtract_self(x, results.grad_x);
      subtract_self(y, results.grad_y);
    }
    results.value.data[k] = static_cast<double>(table.value);
    results.grad_gamma.data[k] = static_cast<double>(table.grad_gamma);
    results.grad_warp_penalty.data[k] = static_cast<double>(table.warps);
    results.magnitude.push_back(table.magnitude);
  }
  return results;
}

}  // namespace softwarp::testing
