#include "recurrence.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace softwarp::testing {
namespace {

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
  std::array<Real, 4> shares;  ///< of the ways into it
  Real mass;                   ///< the probability of a visit
  Real alignment;
};

/// The soft minimum of `count` options, which it replaces by their shares. `best` is the least.
Real softmin(Real* options, std::size_t count, std::size_t best, Real gamma) {
  const Real least = options[best];
  const bool hard = gamma == 0 || least == unreached;
  Real sum = 1;
  for (std::size_t k = 0; k < count; ++k) {
    if (k == best) options[k] = 1;
    else if (hard || options[k] == unreached) options[k] = 0;
    else sum += options[k] = std::exp((least - options[k]) / gamma);
  }
  if (hard) return least;
  for (std::size_t k = 0; k < count; ++k) options[k] /= sum;
  return least - gamma * std::log(sum);
}

std::size_t first_least(const Real* options, std::size_t count) {
  return std::min_element(options, options + count) - options;
}

std::size_t first_greatest(const Real* shares, std::size_t count) {
  return std::max_element(shares, shares + count) - shares;
}

/// One pair, solved. It stores the cells inside the band, row by row.
class Table {
 public:
  Real value = not_a_number;
  Real grad_gamma = not_a_number;
  Real warps = not_a_number;
  Real magnitude = 0;
  std::vector<Cell> cells;

  /// If there is a `guide`, hard DTW makes each choice that it made there.
  Table(const Problem& problem, const Series& a, const Series& b, const Change& change,
        const Table* guide = nullptr)
      : problem_(problem), a_(a), b_(b), scale_(change.scale), guide_(guide) {
    a_.moved = b_.moved = change.along;
    const bool from_cost = problem.kind == Kind::from_cost;
    bool valid = from_cost || (a.finite() && b.finite());
    for (Index i = 0, j = 0; i < a.steps; ++i) {
      if (!problem.ranges.empty()) j = problem.ranges[2 * i];
      while (problem.ranges.empty() && !in_band(problem, a.steps, b.steps, i, j)) ++j;
      rows_.push_back(static_cast<Index>(cells.size()) - j);
      for (Index k = j; k < b.steps && in_band(problem, a.steps, b.steps, i, k); ++k) {
        const Real cost = from_cost ? a(i, k) : Distance(problem.metric, a_, i, b_, k).cost();
        const auto lag =
            static_cast<Real>((i - k) * (i - k)) / static_cast<Real>(a.steps * b.steps);
        valid = valid && cost > -unreached;
        cells.push_back({i, k, scale_ * cost + change.lag * lag, 0, {}, 0, 0});
      }
    }
    if (!valid) return;
    for (Cell& cell : cells) forward(cell);
    conclude();
    grad_gamma = warps = 0;
    if (value < unreached) backward();
  }

  /// In a, or in b.
  [[nodiscard]] std::vector<Real> gradient(bool in_a) const {
    const Series& own = in_a ? a_ : b_;
    const Series& other = in_a ? b_ : a_;
    std::vector<Real> sums(own.steps * own.channels(), std::isnan(value) ? value : 0);
    for (const Cell& cell : cells) {
      if (cell.alignment == 0) continue;
      const Index step = in_a ? cell.i : cell.j;
      const Distance distance(problem_.metric, own, step, other, in_a ? cell.j : cell.i);
      distance.add_slopes(scale_ * cell.alignment, &sums[step * own.channels()]);
    }
    return sums;
  }

  void write_alignment(Block& out, Index pair) const {
    for (const Cell& cell : cells) out(pair, cell.i, cell.j) = static_cast<double>(cell.alignment);
    for (Index i = 0; std::isnan(value) && i < a_.steps; ++i) {
      std::fill_n(&out(pair, i, 0), b_.steps, not_a_number);
    }
  }

 private:
  /// Null outside the matrix and the band, and for starting.
  Cell* predecessor(const Cell& cell, const Way& way) {
    const Index i = cell.i - way.rows;
    const Index j = cell.j - way.columns;
    const bool inside = i >= 0 && j >= 0 && in_band(problem_, a_.steps, b_.steps, i, j);
    return inside && !way.starts() ? &cells[rows_[i] + j] : nullptr;
  }

  void forward(Cell& cell) {
    for (std::size_t k = 0; k < ways_.size(); ++k) {
      const Way& way = ways_[k];
      Real& option = cell.shares[k];
      option = way.starts() && is_start(problem_, cell.i, cell.j) ? 0 : unreached;
      const Cell* before = predecessor(cell, way);
      if (before != nullptr) option = before->total + scale_ * way.penalty;
      if (weighted_) option += way.weight * cell.cost;
    }
    const std::size_t best =
        guide_ == nullptr
            ? first_least(cell.shares.data(), ways_.size())
            : first_greatest(guide_->cells[&cell - cells.data()].shares.data(), ways_.size());
    // A cost that all ways share stays out of the choice, where its rounding would make ties.
    cell.total = softmin(cell.shares.data(), ways_.size(), best, gamma_);
    if (!weighted_) cell.total += cell.cost;
  }

  /// The value is the soft minimum over the end cells, and each gets its share as its mass.
  void conclude() {
    std::vector<Cell*> ends;
    for (Cell& cell : cells) {
      if (!is_end(problem_, a_.steps, b_.steps, cell.i, cell.j)) continue;
      ends.push_back(&cell);
      end_shares_.push_back(cell.total);
    }
    value = unreached;
    if (ends.empty()) return;
    const std::size_t best = guide_ == nullptr
                                 ? first_least(end_shares_.data(), ends.size())
                                 : first_greatest(guide_->end_shares_.data(), ends.size());
    value = softmin(end_shares_.data(), ends.size(), best, gamma_);
    if (value == unreached) return;
    for (std::size_t k = 0; k < ends.size(); ++k) ends[k]->mass = end_shares_[k];
  }

  void backward() {
    Real mean_cost = 0;
    Real lowest = 0;
    for (auto cell = cells.rbegin(); cell != cells.rend(); ++cell) {
      lowest = std::min(lowest, cell->cost);
      if (cell->mass == 0) continue;
      for (std::size_t k = 0; k < ways_.size(); ++k) {
        const Way& way = ways_[k];
        const Real flow = cell->mass * cell->shares[k];
        cell->alignment += flow * way.weight;
        mean_cost += flow * scale_ * way.penalty;
        if (way.warps()) warps += flow;
        Cell* before = predecessor(*cell, way);
        if (before != nullptr) before->mass += flow;
      }
      mean_cost += cell->alignment * cell->cost;
      magnitude += cell->alignment * std::fabs(cell->cost);
    }
    if (gamma_ > 0) grad_gamma = (value - mean_cost) / gamma_;

    Real penalty = 0;
    for (const Way& way : ways_) penalty = std::max(penalty, std::fabs(scale_ * way.penalty));
    magnitude += static_cast<Real>(a_.steps + b_.steps) *
                 (gamma_ + penalty - lowest * problem_.heaviest_weight());
  }

  const Problem& problem_;
  Series a_;
  Series b_;
  Real scale_;
  const Table* guide_;
  Real gamma_ = problem_.kind == Kind::mean_cost_divergence ? 1 : problem_.gamma;
  std::vector<Way> ways_ = ways_of(problem_);
  bool weighted_ = problem_.has_weights();
  std::vector<Real> end_shares_;
  std::vector<Index> rows_;  ///< where column 0 of each row would lie in `cells`
};

}  // namespace

bool in_band(const Problem& problem, Index n, Index m, Index i, Index j) {
  if (!problem.ranges.empty()) return problem.ranges[2 * i] <= j && j < problem.ranges[2 * i + 1];
  if (problem.band < 0 || problem.band > n + m) return true;
  return 2 * std::abs(i * (m - 1) - j * (n - 1)) <=
         std::max(2 * problem.band * (std::min(n, m) - 1), std::max(n, m) - 1);
}

bool is_start(const Problem& problem, Index i, Index j) {
  return (i == 0 && j <= problem.y_slack.begin) || (j == 0 && i <= problem.x_slack.begin);
}

bool is_end(const Problem& problem, Index n, Index m, Index i, Index j) {
  return (i == n - 1 && m - 1 - j <= problem.y_slack.end) ||
         (j == m - 1 && n - 1 - i <= problem.x_slack.end);
}

std::vector<Way> ways_of(const Problem& problem) {
  std::vector<Way> ways{{0, 0, 1, 0}};
  for (int move = 0; move < 3; ++move) {
    if (!problem.allows(move)) continue;
    const Real warp_penalty = move == 0 ? 0 : problem.warp_penalty;
    ways.push_back({move == 2 ? 0 : 1, move == 1 ? 0 : 1, problem.moves.weights[move],
                    problem.moves.penalties[move] + warp_penalty});
  }
  return ways;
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
