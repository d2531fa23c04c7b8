#include "cases.h"

#include <algorithm>

#include "runner.h"

namespace softwarp::testing {
namespace {

/// Puts NaN outside the first `rows` x `columns` of one entry.
void pad(Block& block, Index index, Index rows, Index columns) {
  for (Index i = 0; i < block.shape[1]; ++i) {
    for (Index j = i < rows ? columns : 0; j < block.shape[2]; ++j) {
      block(index, i, j) = not_a_number;
    }
  }
}

Results compute_quickly(const Problem& problem, const Setting& setting) {
  return problem.kind == Kind::from_cost ? compute(problem, setting)
                                         : compute_once(problem, setting);
}

}  // namespace

void vary_cell(Problem& problem, Index turn) {
  problem.gamma = std::array{1.0, 0.0, 0.25, 2.0, 0.0}[turn % 5];
  problem.warp_penalty = std::array{0.0, 0.0, 0.5, -0.25, 0.75}[turn % 5];
}

void suit_to_kind(Problem& problem) {
  if (problem.suits_its_kind()) return;
  softwarp_moves& moves = problem.moves;
  if (problem.kind == Kind::dilate) {
    problem.x_slack = problem.y_slack = {};
    for (int move = 0; move < 3; ++move) {
      if (problem.allows(move)) moves.weights[move] = 1;
    }
    return;
  }
  const int kept = problem.allows(2) ? 2 : 1;
  moves.weights[1] = moves.weights[2] = moves.weights[kept];
  moves.penalties[1] = moves.penalties[2] = moves.penalties[kept];
  problem.x_slack = problem.y_slack = {std::max(problem.x_slack.begin, problem.y_slack.begin),
                                       std::max(problem.x_slack.end, problem.y_slack.end)};
}

void add_directions(Problem& problem, Index count, Random& random) {
  for (Index k = 0; k < count; ++k) problem.directions.push_back(random.block(problem.x.shape));
}

void add_lengths(Problem& problem, Index n, Index m) {
  const auto index = static_cast<Index>(problem.x_lengths.size());
  const Index columns = problem.kind == Kind::from_cost ? m : problem.x.shape[2];
  problem.x_lengths.push_back(n);
  problem.y_lengths.push_back(m);
  for (Block* block : {&problem.x, &problem.vx}) pad(*block, index, n, columns);
  for (Block* block : {&problem.y, &problem.vy}) pad(*block, index, m, columns);
  for (Block& direction : problem.directions) pad(direction, index, n, columns);
}

void make_ragged(Problem& problem, Index variety, Random& random) {
  const auto [count, n, m] = problem.size();
  for (Index k = 0; k < count; ++k) {
    const Index rows = n - random.below(variety) * (n - 1) / (variety - 1);
    add_lengths(problem, rows, m - random.below(variety) * (m - 1) / variety);
  }
}

void make_nearly_even(Problem& problem, Index spread, Random& random) {
  const auto [count, n, m] = problem.size();
  for (Index k = 0; k < count; ++k) {
    const Index rows = n - random.below(std::min(n, spread));
    add_lengths(problem, rows, m - random.below(std::min(m, spread)));
  }
}

void share_series(Problem& problem, Index x_count, Index y_count, bool listed, Random& random) {
  const auto [count, n, m] = problem.size();
  problem.x = random.block({x_count, n, problem.x.shape[2]});
  problem.y = random.block({y_count, m, problem.y.shape[2]});
  if (is_hvp(problem.kind)) {
    problem.vx = random.block(problem.x.shape);
    problem.vy = random.block(problem.y.shape);
  }
  for (Index k = 0; listed && k < count; ++k) {
    problem.pairs.insert(problem.pairs.end(), {random.below(x_count), random.below(y_count)});
  }
}

Block only(const Block& block, Index index) {
  if (block.data.empty()) return block;
  Block one({1, block.shape[1], block.shape[2]});
  const auto size = static_cast<Index>(one.data.size());
  std::copy_n(block.data.begin() + index * size, size, one.data.begin());
  return one;
}

Problem only(const Problem& problem, Index index) {
  const Pair pair = problem.pair(index);
  Problem one = problem;
  one.x = only(problem.x, pair.x);
  one.y = only(problem.y, pair.y);
  one.vx = only(problem.vx, pair.x);
  one.vy = only(problem.vy, pair.y);
  for (Block& direction : one.directions) direction = only(direction, index);
  if (!one.x_lengths.empty()) one.x_lengths = {pair.n};
  if (!one.y_lengths.empty()) one.y_lengths = {pair.m};
  one.pairs.clear();
  return one;
}

void check_same_bits_alone(const Problem& problem, Index stride) {
  const Context what(problem.description());
  for (const Setting& setting : settings_to_test()) {
    const Context how(setting.description());
    const Results together = compute_quickly(problem, setting);
    for (Index k = 0; k < problem.size()[0]; k += stride) {
      const Context which("pair " + std::to_string(k));
      const Results alone = compute_quickly(only(problem, k), setting);
      for (const auto block : result_blocks)
        check_same_bits(only(together.*block, k), alone.*block);
    }
  }
}

void check_outputs_left_out(const Problem& problem) {
  const Context what(problem.description());
  for (const Setting& setting : settings_to_test()) {
    const Context how(setting.description());
    const Results all = compute_once(problem, setting);
    for (const Wanted& wanted : {Wanted{true, false, false}, Wanted{false, true, false},
                                 Wanted{false, false, true}, Wanted{false, false, false}}) {
      const Results some = compute_once(problem, setting, wanted);
      for (const auto block : result_blocks) {
        if (!(some.*block).data.empty()) check_same_numbers(some.*block, all.*block);
      }
    }
  }
}

}  // namespace softwarp::testing
