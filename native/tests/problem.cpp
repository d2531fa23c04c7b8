#include "problem.h"

#include <algorithm>
#include <sstream>

namespace softwarp::testing {

Block::Block(const Shape& extents, double value)
    : shape(extents), data(extents[0] * extents[1] * extents[2], value) {}

/// Knuth's linear congruential generator, of which the high bits are good.
Index Random::below(Index bound) {
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;
  return static_cast<Index>(state_ >> 33) % bound;
}

Block Random::block(const Shape& shape) {
  Block block(shape);
  for (double& value : block.data) value = static_cast<double>(below(65) - 32) / 16;
  return block;
}

std::vector<Index> Random::ranges(Index n, Index m) {
  std::vector<Index> flat;
  Index begin = 0;
  Index end = 0;
  for (Index i = 0; i < n; ++i) {
    const Index pace = (below(8) == 0 ? 8 : 2) * m / n + 2;
    begin = std::min({begin + below(pace), end, m - 1});
    end = i == n - 1 ? m : std::clamp(end + below(pace), begin + 1, m);
    flat.insert(flat.end(), {begin, end});
  }
  return flat;
}

std::vector<Index> Random::open_ranges(Index n, Index m, Index margin) {
  Index top = 0;
  Index left = 0;
  Index rows = n;
  Index columns = m;
  if (below(2) == 0) rows -= top = below(std::min(rows, margin + 1));
  else columns -= left = below(std::min(columns, margin + 1));
  if (below(2) == 0) rows -= below(std::min(rows, margin + 1));
  else columns -= below(std::min(columns, margin + 1));

  std::vector<Index> flat(2 * top, 0);
  for (const Index column : ranges(rows, columns)) flat.push_back(left + column);
  flat.resize(2 * n, m);
  return flat;
}

bool has_self_terms(Kind kind) {
  return kind == Kind::divergence || kind == Kind::divergence_vjp || kind == Kind::divergence_hvp ||
         kind == Kind::sharp_divergence || kind == Kind::mean_cost_divergence;
}

bool is_vjp(Kind kind) { return kind == Kind::soft_dtw_vjp || kind == Kind::divergence_vjp; }

bool is_hvp(Kind kind) { return kind == Kind::soft_dtw_hvp || kind == Kind::divergence_hvp; }

bool is_second_order(Kind kind) {
  return is_hvp(kind) || kind == Kind::dilate || kind == Kind::sharp_divergence ||
         kind == Kind::mean_cost_divergence;
}

Problem::Problem(Kind wanted, const Shape& size, Random& random, Index channels) : kind(wanted) {
  if (kind == Kind::from_cost) {
    x = random.block(size);
  } else {
    x = random.block({size[0], size[1], channels});
    y = random.block({size[0], size[2], channels});
  }
  if (is_vjp(kind)) weights = random.block({size[0], 1, 1});
  if (is_hvp(kind)) {
    vx = random.block(x.shape);
    vy = random.block(y.shape);
  }
}

Shape Problem::size() const {
  if (kind == Kind::from_cost) return x.shape;
  const Index matched = x.shape[0] == 1 ? y.shape[0] : x.shape[0];
  return {pairs.empty() ? matched : static_cast<Index>(pairs.size() / 2), x.shape[1], y.shape[1]};
}

Pair Problem::pair(Index index) const {
  Pair pair{x.shape[0] == 1 ? 0 : index, y.shape[0] == 1 ? 0 : index, size()[1], size()[2]};
  if (!pairs.empty()) {
    pair.x = pairs[2 * index];
    pair.y = pairs[2 * index + 1];
  }
  if (!x_lengths.empty()) pair.n = x_lengths[pair.x];
  if (!y_lengths.empty()) pair.m = y_lengths[pair.y];
  return pair;
}

std::string Problem::description() const {
  const std::array names{
      "soft_dtw",     "divergence",     "from_cost", "soft_dtw_vjp",     "divergence_vjp",
      "soft_dtw_hvp", "divergence_hvp", "dilate",    "sharp_divergence", "mean_cost_divergence"};
  std::ostringstream words;
  words << names[static_cast<int>(kind)] << " of " << size()[0] << " pairs of " << size()[1]
        << " x " << size()[2] << ", " << y.shape[2] << " channels, metric " << metric << ", gamma "
        << gamma << ", warp_penalty " << warp_penalty << ", band " << band << ", "
        << directions.size() << " directions" << (ranges.empty() ? "" : ", ranges")
        << (x_lengths.empty() && y_lengths.empty() ? "" : ", lengths")
        << (pairs.empty() ? "" : ", listed pairs");
  if (!has_usual_moves()) {
    for (int move = 0; move < 3; ++move) {
      words << (move == 0 ? ", moves " : " | ") << moves.weights[move] << " C + "
            << moves.penalties[move];
    }
  }
  if (has_slack()) {
    words << ", x_slack (" << x_slack.begin << ", " << x_slack.end << "), y_slack ("
          << y_slack.begin << ", " << y_slack.end << ")";
  }
  return words.str();
}

bool Problem::has_usual_moves() const {
  return std::equal(moves.weights, moves.weights + 3, usual_moves.weights) &&
         std::equal(moves.penalties, moves.penalties + 3, usual_moves.penalties);
}

bool Problem::has_slack() const {
  return x_slack.begin != 0 || x_slack.end != 0 || y_slack.begin != 0 || y_slack.end != 0;
}

bool Problem::has_weights() const {
  bool any = false;
  for (int move = 0; move < 3; ++move) any = any || (allows(move) && moves.weights[move] != 1);
  return any;
}

double Problem::lightest_weight() const {
  double lightest = 1;
  for (int move = 0; move < 3; ++move) {
    if (allows(move)) lightest = std::min(lightest, moves.weights[move]);
  }
  return lightest;
}

double Problem::heaviest_weight() const {
  double heaviest = 1;
  for (int move = 0; move < 3; ++move) {
    if (allows(move)) heaviest = std::max(heaviest, moves.weights[move]);
  }
  return heaviest;
}

bool Problem::suits_its_kind() const {
  if (kind == Kind::dilate) return !has_slack() && !has_weights();
  if (!has_self_terms(kind)) return true;
  return moves.penalties[1] == moves.penalties[2] &&
         (!allows(1) || moves.weights[1] == moves.weights[2]) && x_slack.begin == y_slack.begin &&
         x_slack.end == y_slack.end;
}

Results::Results(const Problem& problem)
    : value({problem.size()[0], 1, 1}), grad_gamma(value), grad_warp_penalty(value) {
  const auto [count, n, m] = problem.size();
  const Kind kind = problem.kind;
  if (kind != Kind::from_cost) {
    grad_x = Block(is_vjp(kind) ? problem.x.shape : Shape{count, n, problem.x.shape[2]});
    grad_y = Block(is_vjp(kind) ? problem.y.shape : Shape{count, m, problem.y.shape[2]});
  }
  if (is_vjp(kind) || is_hvp(kind)) grad_gamma = grad_warp_penalty = {};
  if (is_hvp(kind)) value = {};
  const bool has_alignment = kind == Kind::soft_dtw || kind == Kind::from_cost;
  if (problem.with_alignment && has_alignment) alignment = Block({count, n, m});
  if (!problem.directions.empty()) derivative = Block({count, n, m});
}

}  // namespace softwarp::testing
