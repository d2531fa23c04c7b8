// A call and its results, apart from any dtype or memory layout.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "softwarp/c_api.h"
#include "softwarp/view.h"

namespace softwarp::testing {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

using Shape = std::array<Index, 3>;

/// Numbers on three axes, row-major.
struct Block {
  Shape shape{};
  std::vector<double> data;

  Block() = default;
  explicit Block(const Shape& extents, double value = 0);

  double& operator()(Index k, Index i, Index j) { return data[(k * shape[1] + i) * shape[2] + j]; }
  double operator()(Index k, Index i, Index j) const {
    return data[(k * shape[1] + i) * shape[2] + j];
  }
};

/// Gives the same numbers on every platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  Index below(Index bound);

  /// Multiples of 1/16 in [-2, 2]. Their sums and squares are exact in a float, so hard DTW has
  /// the same ties in every precision.
  Block block(const Shape& shape);

  /// Non-decreasing [begin, end) per row, which leave a path.
  std::vector<Index> ranges(Index n, Index m);

  /// Ranges for slack, which may miss either corner by up to `margin` rows or columns.
  std::vector<Index> open_ranges(Index n, Index m, Index margin);

 private:
  std::uint64_t state_;
};

enum class Kind : std::uint8_t {
  soft_dtw,
  divergence,
  from_cost,
  soft_dtw_vjp,
  divergence_vjp,
  soft_dtw_hvp,
  divergence_hvp,
  dilate,
  sharp_divergence,
  mean_cost_divergence
};

bool has_self_terms(Kind kind);
bool is_vjp(Kind kind);
bool is_hvp(Kind kind);

/// Whether its gradients are second derivatives of Soft-DTW.
bool is_second_order(Kind kind);

inline constexpr softwarp_moves usual_moves{{1, 1, 1}, {0, 0, 0}};

/// Which series a pair has, and their steps in use.
struct Pair {
  Index x;
  Index y;
  Index n;
  Index m;
};

struct Problem {
  Kind kind = Kind::soft_dtw;
  Block x;  ///< or the costs
  Block y;
  std::vector<Block> directions;  ///< of the costs
  Block vx;                       ///< these three are empty if left out
  Block vy;
  Block weights;  ///< (pairs or 1, 1, 1)
  double alpha = 0.25;
  double gamma = 1;
  double warp_penalty = 0;
  int metric = SOFTWARP_SQEUCLIDEAN;
  softwarp_moves moves = usual_moves;
  softwarp_slack x_slack{};
  softwarp_slack y_slack{};
  Index band = SOFTWARP_NO_BAND;
  std::vector<Index> ranges;  ///< these four are flat, and empty if left out
  std::vector<Index> x_lengths;
  std::vector<Index> y_lengths;
  std::vector<Index> pairs;
  bool with_alignment = true;

  /// Random series or costs, for `size[0]` pairs of `size[1]` by `size[2]` steps, with the
  /// weights of a vjp or the directions of an hvp.
  Problem(Kind wanted, const Shape& size, Random& random, Index channels = 1);

  /// (pairs, n, m)
  [[nodiscard]] Shape size() const;
  [[nodiscard]] Pair pair(Index index) const;
  [[nodiscard]] std::string description() const;

  [[nodiscard]] bool allows(int move) const { return moves.penalties[move] != infinity; }
  [[nodiscard]] bool has_usual_moves() const;
  [[nodiscard]] bool has_slack() const;

  /// Whether any move that is allowed has a weight other than 1.
  [[nodiscard]] bool has_weights() const;

  /// The least and the most that a path multiplies a cost by.
  [[nodiscard]] double lightest_weight() const;
  [[nodiscard]] double heaviest_weight() const;

  /// Whether its kind of call takes its moves and slack.
  [[nodiscard]] bool suits_its_kind() const;
};

/// A block is empty where the problem has no such result.
struct Results {
  Block value;  ///< these three are (pairs, 1, 1)
  Block grad_gamma;
  Block grad_warp_penalty;
  Block grad_x;  ///< or the sums of a vjp, or the products of an hvp
  Block grad_y;
  Block alignment;
  Block derivative;  ///< along the directions

  explicit Results(const Problem& problem);
};

inline constexpr std::array result_blocks{
    &Results::value,  &Results::grad_gamma, &Results::grad_warp_penalty, &Results::grad_x,
    &Results::grad_y, &Results::alignment,  &Results::derivative};

}  // namespace softwarp::testing
