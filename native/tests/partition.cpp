// With costs C + sum(t[k] * direction[k]), a cell's alignment is Z(paths through it) / Z(all
// paths), where Z sums exp(-cost of a path / gamma), and counts a path through a cell by the weight
// of its way into that cell. The derivative along all directions is the coefficient of the product
// of all t[k] in that ratio.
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

class Partition {
 public:
  Partition(const Problem& problem, Index index)
      : problem_(problem),
        index_(index),
        n_(problem.pair(index).n),
        m_(problem.pair(index).m),
        zero_(std::size_t{1} << problem.directions.size()),
        one_(zero_),
        total_(zero_),
        through_(n_ * m_, zero_) {
    one_[0] = 1;
  }

  void sum_forward_and_backward() {
    // Z of the paths up to each cell, and of what may follow it.
    std::vector<Polynomial> before(n_ * m_, zero_);
    std::vector<Polynomial> after(n_ * m_, zero_);
    for (Index cell = 0; cell < n_ * m_; ++cell) {
      for (const Way& way : ways_) {
        if (!can_enter(cell, way)) continue;
        const Polynomial arriving =
            entering(cell, way, way.starts() ? one_ : before[origin(cell, way)]);
        add(before[cell], arriving);
        add(through_[cell], arriving, way.weight);
      }
      if (!ends_in(cell)) continue;
      add(total_, before[cell]);
      after[cell] = one_;
    }
    for (Index cell = n_ * m_ - 1; cell >= 0; --cell) {
      through_[cell] = times(through_[cell], after[cell]);
      for (const Way& way : ways_) {
        if (way.starts() || !can_enter(cell, way)) continue;
        add(after[origin(cell, way)], entering(cell, way, after[cell]));
      }
    }
  }

  void sum_each_path() {
    for (Index cell = 0; cell < n_ * m_; ++cell) {
      if (ends_in(cell)) extend_back(cell, one_);
    }
  }

  [[nodiscard]] Real total() const { return total_[0]; }

  /// Writes the ratio's first term, which is the alignment, or else its last.
  void write(bool first_term, Block& out) const {
    for (Index cell = 0; total() > 0 && cell < n_ * m_; ++cell) {
      const Polynomial ratio = over(through_[cell], total_);
      out(index_, cell / m_, cell % m_) = static_cast<double>(first_term ? ratio[0] : ratio.back());
    }
  }

 private:
  struct Visit {
    Index cell;
    Real weight;
  };

  [[nodiscard]] bool ends_in(Index cell) const {
    return is_end(problem_, n_, m_, cell / m_, cell % m_);
  }

  [[nodiscard]] bool can_enter(Index cell, const Way& way) const {
    const Index i = cell / m_;
    const Index j = cell % m_;
    if (!in_band(problem_, n_, m_, i, j) || problem_.x(index_, i, j) == infinity) return false;
    return way.starts() ? is_start(problem_, i, j) : i >= way.rows && j >= way.columns;
  }

  [[nodiscard]] Index origin(Index cell, const Way& way) const {
    return cell - way.rows * m_ - way.columns;
  }

  /// z, times exp(-cost of that way into the cell / gamma).
  [[nodiscard]] Polynomial entering(Index cell, const Way& way, Polynomial z) const {
    const auto weighed = [&](const Block& block) {
      return way.weight * block(index_, cell / m_, cell % m_);
    };
    const Real factor = std::exp(-(weighed(problem_.x) + way.penalty) / problem_.gamma);
    for (Real& term : z) term *= factor;
    std::size_t bit = 1;
    for (const Block& direction : problem_.directions) {
      const Real slope = -weighed(direction) / problem_.gamma;
      for (std::size_t p = 0; p < z.size(); ++p) {
        if ((p & bit) == 0) z[p | bit] += z[p] * slope;
      }
      bit *= 2;
    }
    return z;
  }

  // NOLINTNEXTLINE(misc-no-recursion): n + m deep
  void extend_back(Index cell, const Polynomial& rest) {
    for (const Way& way : ways_) {
      if (!can_enter(cell, way)) continue;
      const Polynomial z = entering(cell, way, rest);
      path_.push_back({cell, way.weight});
      if (way.starts()) {
        add(total_, z);
        for (const Visit& visit : path_) add(through_[visit.cell], z, visit.weight);
      } else {
        extend_back(origin(cell, way), z);
      }
      path_.pop_back();
    }
  }

  const Problem& problem_;
  std::vector<Way> ways_ = ways_of(problem_);
  Index index_;
  Index n_;
  Index m_;
  Polynomial zero_;
  Polynomial one_;
  Polynomial total_;
  std::vector<Polynomial> through_;
  std::vector<Visit> path_;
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
