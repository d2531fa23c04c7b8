// With costs C + sum(t[k] * direction[k]), a cell's alignment is Z(paths through it) / Z(all
// paths), where Z sums exp(-cost of a path / gamma). The derivative along all directions is the
// coefficient of the product of all t[k] in that ratio.
#include <cmath>

#include "reference.h"

namespace softwarp::testing {
namespace {

/// A polynomial in the t[k], less every square. The bits of an index say which t[k] a term has.
using Polynomial = std::vector<Real>;

Polynomial times(const Polynomial& a, const Polynomial& b) {
  Polynomial product(a.size());
  for (std::size_t p = 0; p < a.size(); ++p) {
    for (std::size_t q = 0; q < a.size(); ++q) {
      if ((p & q) == 0) product[p | q] += a[p] * b[q];
    }
  }
  return product;
}

Polynomial over(Polynomial a, const Polynomial& b) {
  for (std::size_t p = 0; p < a.size(); ++p) {
    a[p] /= b[0];
    for (std::size_t q = 1; q < a.size(); ++q) {
      if ((p & q) == 0) a[p | q] -= a[p] * b[q];
    }
  }
  return a;
}

void add(Polynomial& sum, const Polynomial& term, Real factor = 1) {
  for (std::size_t p = 0; p < sum.size(); ++p) sum[p] += factor * term[p];
}

struct Move {
  Index rows;
  Index columns;
  Real factor;
};

class Partition {
 public:
  Partition(const Problem& problem, Index index)
      : index_(index),
        n_(problem.pair(index).n),
        m_(problem.pair(index).m),
        zero_(std::size_t{1} << problem.directions.size()),
        one_(zero_),
        factors_(n_ * m_, zero_),
        through_(factors_) {
    const Real gamma = problem.gamma;
    const Real sideways = std::exp(-problem.warp_penalty / gamma);
    moves_ = {{{1, 1, 1}, {1, 0, sideways}, {0, 1, sideways}}};
    one_[0] = 1;
    for (Index cell = 0; cell < n_ * m_; ++cell) {
      const Index i = cell / m_;
      const Index j = cell % m_;
      if (!in_band(problem, n_, m_, i, j) || problem.x(index, i, j) == infinity) continue;
      Polynomial& factor = factors_[cell];
      factor[0] = std::exp(-problem.x(index, i, j) / gamma);
      std::size_t known = 1;
      for (const Block& direction : problem.directions) {
        const Real slope = -direction(index, i, j) / gamma;
        for (std::size_t p = 0; p < known; ++p) factor[known + p] = factor[p] * slope;
        known *= 2;
      }
    }
  }

  void sum_forward_and_backward() {
    const std::vector<Polynomial> before = sweep(1);
    const std::vector<Polynomial> after = sweep(-1);
    for (Index cell = 0; cell < n_ * m_; ++cell) {
      through_[cell] = times(times(before[cell], factors_[cell]), after[cell]);
    }
  }

  void sum_each_path() { extend(0, 0, one_); }

  [[nodiscard]] Real total() const { return through_[0][0]; }

  /// Writes the ratio's first term, which is the alignment, or else its last.
  void write(bool first_term, Block& out) const {
    for (Index cell = 0; total() > 0 && cell < n_ * m_; ++cell) {
      const Polynomial ratio = over(through_[cell], through_[0]);
      out(index_, cell / m_, cell % m_) = static_cast<double>(first_term ? ratio[0] : ratio.back());
    }
  }

 private:
  /// Z of the paths from one corner up to each cell, without that cell's own factor.
  [[nodiscard]] std::vector<Polynomial> sweep(Index sign) const {
    std::vector<Polynomial> sums(n_ * m_, zero_);
    const Index corner = sign > 0 ? 0 : n_ * m_ - 1;
    sums[corner] = one_;
    for (Index cell = corner; cell >= 0 && cell < n_ * m_; cell += sign) {
      const Polynomial leaving = times(sums[cell], factors_[cell]);
      for (const Move& move : moves_) {
        const Index i = cell / m_ + sign * move.rows;
        const Index j = cell % m_ + sign * move.columns;
        if (i >= 0 && i < n_ && j >= 0 && j < m_) add(sums[i * m_ + j], leaving, move.factor);
      }
    }
    return sums;
  }

  // NOLINTNEXTLINE(misc-no-recursion): n + m deep
  void extend(Index i, Index j, const Polynomial& so_far) {
    if (i == n_ || j == m_) return;
    const Polynomial weight = times(so_far, factors_[i * m_ + j]);
    path_.push_back(i * m_ + j);
    if (path_.back() == n_ * m_ - 1) {
      for (const Index cell : path_) add(through_[cell], weight);
    }
    for (const Move& move : moves_) {
      Polynomial next = zero_;
      add(next, weight, move.factor);
      extend(i + move.rows, j + move.columns, next);
    }
    path_.pop_back();
  }

  Index index_;
  Index n_;
  Index m_;
  Polynomial zero_;
  Polynomial one_;
  std::vector<Polynomial> factors_;
  std::vector<Polynomial> through_;
  std::array<Move, 3> moves_{};
  std::vector<Index> path_;
};

}  // namespace

void add_derivative(const Problem& problem, Index index, Results& results) {
  if (problem.gamma == 0) return;  // hard DTW is piecewise linear
  Partition partition(problem, index);
  partition.sum_forward_and_backward();
  partition.write(false, results.derivative);
}

Results by_enumeration(const Problem& problem) {
  Results results(problem);
  results.grad_gamma = results.grad_warp_penalty = {};
  for (Index k = 0; k < problem.size()[0]; ++k) {
    Partition partition(problem, k);
    partition.sum_each_path();
    results.value.data[k] = static_cast<double>(-problem.gamma * std::log(partition.total()));
    partition.write(true, results.alignment);
    if (!problem.directions.empty()) partition.write(false, results.derivative);
  }
  return results;
}

}  // namespace softwarp::testing
