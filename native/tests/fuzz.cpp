#include "fuzz.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cases.h"
#include "runner.h"
#include "softwarp/options.h"

namespace softwarp::testing {
namespace {

/// Gives zeros once the input has run out.
class Bytes {
 public:
  Bytes(const std::uint8_t* data, std::size_t size) : next_(data), end_(data + size) {}

  [[nodiscard]] bool empty() const { return next_ == end_; }
  Index below(Index bound) { return empty() ? 0 : *next_++ % bound; }
  bool one_in(Index odds) { return below(odds) == odds - 1; }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<Index>(choices.size()))];
  }

 private:
  const std::uint8_t* next_;
  const std::uint8_t* end_;
};

struct Precision {
  double epsilon;
  double smallest;
  double largest;
};

Precision precision_of(const Setting& setting) {
  if (setting.single()) return {FLT_EPSILON, FLT_MIN, FLT_MAX};
  return {DBL_EPSILON, DBL_MIN, DBL_MAX};
}

/// Of either sign, and of any normal size that the dtype has. It is exact in that dtype.
double wild_number(Bytes& bytes, const Setting& setting) {
  const int power = static_cast<int>(bytes.below(251) - 125) * (setting.single() ? 1 : 8);
  const double size = std::ldexp(1 + static_cast<double>(bytes.below(16)) / 16, power);
  return (bytes.one_in(3) ? -1 : 1) * (bytes.one_in(8) ? precision_of(setting).largest : size);
}

Layout read_layout(Bytes& bytes) {
  Layout layout;
  if (!bytes.one_in(2)) return layout;
  std::swap(layout.order[2], layout.order[bytes.below(3)]);
  std::swap(layout.order[1], layout.order[bytes.below(2)]);
  for (Index& step : layout.steps) step = bytes.among<Index>({1, -1, 2, -3});
  return layout;
}

double read_penalty(Bytes& bytes, const Setting& setting) {
  if (bytes.one_in(12)) return wild_number(bytes, setting);
  return bytes.among({0.0, 0.0, 0.0, 0.5, -0.25, infinity});
}

softwarp_moves read_moves(Bytes& bytes, const Setting& setting) {
  if (bytes.one_in(4)) {
    return bytes.among<softwarp_moves>({{{2, 1, 1}, {0, 0, 0}}, {{1, 1, 1}, {0, infinity, 0}}});
  }
  const auto read_weight = [&] {
    return bytes.one_in(12)
               ? std::clamp(std::fabs(wild_number(bytes, setting)), 1 / max_weight, max_weight)
               : bytes.among({1.0, 2.0, 0.5, 0.125, 1.5});
  };
  softwarp_moves moves = usual_moves;
  const Index weighting = bytes.below(3);
  if (weighting == 1) std::fill_n(moves.weights, 3, read_weight());
  if (weighting == 2) std::generate_n(moves.weights, 3, read_weight);
  for (double& penalty : moves.penalties) penalty = read_penalty(bytes, setting);
  if (std::count(moves.penalties, moves.penalties + 3, infinity) == 3) moves.penalties[0] = 0;
  return moves;
}

void read_moves_and_slack(Bytes& bytes, const Setting& setting, Problem& problem) {
  const Index which = bytes.below(5);
  if (which == 2 || which == 4) problem.moves = read_moves(bytes, setting);
  if (which < 3) return;
  for (softwarp_slack* slack : {&problem.x_slack, &problem.y_slack}) {
    for (Index* steps : {&slack->begin, &slack->end}) {
      *steps = bytes.among<Index>({0, 0, 0, 1, 3, 11, 40, SOFTWARP_ANY_SLACK});
    }
  }
}

/// Whether no weight or penalty is wild. Their products with ordinary costs are then exact.
bool has_ordinary_moves(const Problem& problem) {
  const auto ordinary = [](double number) {
    return number == infinity || (std::fabs(number) <= 2 && std::fmod(number, 0.125) == 0);
  };
  const softwarp_moves& moves = problem.moves;
  return std::all_of(moves.weights, moves.weights + 3, ordinary) &&
         std::all_of(moves.penalties, moves.penalties + 3, ordinary);
}

/// That a divergence and DILATE refuse what they cannot take. The problem then suits its kind.
void check_unsuited_options(Problem& problem, const Setting& setting) {
  if (problem.suits_its_kind()) return;
  const Context what(problem.description());
  CHECK(status_of(problem, setting) == SOFTWARP_INVALID_ARGUMENT);
  suit_to_kind(problem);
}

void read_window(Bytes& bytes, Random& random, Problem& problem) {
  const auto [count, n, m] = problem.size();
  if (problem.kind != Kind::divergence && bytes.one_in(4)) {
    problem.ranges = problem.has_slack() ? random.open_ranges(n, m, bytes.among<Index>({1, 3, 40}))
                                         : random.ranges(n, m);
    return;
  }
  if (bytes.one_in(2)) problem.band = bytes.one_in(16) ? INT64_MAX : bytes.below(24);
  if (!bytes.one_in(3)) return;
  for (Index k = 0; k < count; ++k) {
    problem.x_lengths.push_back(n - bytes.below(n));
    problem.y_lengths.push_back(m - bytes.below(m));
  }
}

/// Returns whether the series or costs, and the moves, are all of an ordinary size.
bool read_values(Bytes& bytes, const Setting& setting, Problem& problem) {
  const bool scaled = bytes.one_in(3);
  const double scale = scaled ? std::ldexp(1.0, std::ilogb(wild_number(bytes, setting)) - 2) : 1;
  const double smallest = precision_of(setting).smallest;
  for (Block* block : {&problem.x, &problem.y}) {
    for (double& value : block->data)
      value = std::fabs(value * scale) < smallest ? 0 : value * scale;
  }

  const Index changes = bytes.one_in(2) ? bytes.below(16) : 0;
  for (Index k = 0; k < changes; ++k) {
    std::vector<double>& data =
        problem.y.data.empty() || bytes.one_in(2) ? problem.x.data : problem.y.data;
    const auto size = static_cast<Index>(data.size());
    const Index first = bytes.below(256) * size / 256;
    const double value = bytes.one_in(4) ? bytes.among({0.0, infinity, -infinity, not_a_number})
                                         : wild_number(bytes, setting);
    std::fill_n(&data[first], std::min(size - first, bytes.among<Index>({1, 1, 5, 90})), value);
  }
  return !scaled && changes == 0 && has_ordinary_moves(problem);
}

/// Whether a pair's results are right, as far as the conditioning of the pair lets one tell.
void check_pair(const Problem& problem, const Setting& setting, bool ordinary, const Results& got,
                const Reference& wanted, Index k) {
  const Precision precision = precision_of(setting);
  const Pair pair = problem.pair(k);
  const auto steps = static_cast<Real>(pair.n + pair.m);
  const double value = got.value.data[k];
  const double truth = wanted.value.data[k];
  const auto compare = [&](const char* name, Block Results::* block, Real tolerance) {
    const Index size = (got.*block).shape[1] * (got.*block).shape[2];
    for (Index entry = k * size; entry < (k + 1) * size; ++entry) {
      const double a = (got.*block).data[entry];
      const double b = (wanted.*block).data[entry];
      if (std::isnan(b) ? std::isnan(a) : a == b || std::fabs(Real{a} - b) <= tolerance) continue;
      fail(std::string(name) + " of pair " + std::to_string(k) + " has " + std::to_string(a) +
           " for " + std::to_string(b));
    }
  };

  // At any magnitude, NaN comes from bad data alone, and an alignment is a mean of weights.
  CHECK(std::isnan(value) == std::isnan(truth));
  const Real heaviest = problem.heaviest_weight();
  compare("alignment", &Results::alignment, heaviest * (1 + 64 * steps * precision.epsilon));

  // A cost that overflows forbids its cell, however light its weight is.
  if (wanted.magnitude[k] / problem.lightest_weight() > precision.largest / 64) return;

  // Denormals are flushed, and the Euclidean metric scales a pair by its largest step.
  Real noise = wanted.magnitude[k] + heaviest * steps * precision.smallest / precision.epsilon;
  if (problem.metric == SOFTWARP_COSINE) noise += heaviest * steps;
  if (problem.metric == SOFTWARP_EUCLIDEAN && !ordinary) return;
  noise *= 4 * (steps + static_cast<Real>(problem.y.shape[2])) * precision.epsilon;
  compare("value", &Results::value, noise);

  const bool exact =
      ordinary && problem.gamma == 0 && std::fabs(problem.warp_penalty) == 0 &&
      (problem.metric == SOFTWARP_SQEUCLIDEAN || problem.metric == SOFTWARP_MANHATTAN);
  if (!exact && noise >= problem.gamma) return;
  const Real error = exact ? 0 : noise / problem.gamma;
  compare("alignment", &Results::alignment, heaviest * error);
  compare("grad_gamma", &Results::grad_gamma, error * steps);
  compare("grad_warp_penalty", &Results::grad_warp_penalty, error * steps);
  if (!ordinary) return;
  const Real steepest = 16 * heaviest;
  compare("grad_x", &Results::grad_x, error * steps * steepest);
  compare("grad_y", &Results::grad_y, error * steps * steepest);
}

/// Spoils one argument of a valid call, in a way that cannot be valid.
void check_refusal(Bytes& bytes, Problem problem, const Setting& setting) {
  const Index way = bytes.below(8);
  const Shape size = problem.size();
  const Index beyond = 1 + std::max({size[0], size[1], size[2]});
  const auto outside = bytes.among<Index>({-1, beyond, INT64_MAX, INT64_MIN, Index{1} << 32});
  if (way == 0) {
    problem.x_lengths.assign(size[0], 1);
    problem.x_lengths[bytes.below(size[0])] = outside;
  } else if (way == 1) {
    problem.ranges = Random(0).ranges(size[1], size[2]);
    problem.ranges[bytes.below(2 * size[1])] = outside;
  } else if (way == 2) {
    problem.pairs.assign(2 * size[0], 0);
    problem.pairs[bytes.below(2 * size[0])] = outside;
  }

  const Arguments in(problem, setting);
  const Array memory(size, 3, setting.dtype, setting.outputs);
  softwarp_array x = *in.x.get();
  softwarp_array out = *memory.get();
  softwarp_array& array = bytes.one_in(2) ? x : out;
  const Index axis = bytes.below(3);
  if (way == 3) array.shape[axis] = bytes.among<Index>({-1, INT64_MIN, INT64_MAX, Index{1} << 61});
  if (way == 4) out.shape[axis] += bytes.among<Index>({-1, 1});
  if (way == 5) array.rank += bytes.among({-3, -1, 1, 1 << 30});
  if (way == 6) array.dtype = bytes.among<int>({0, SOFTWARP_INT64, -1});
  if (way == 7) {
    array.shape[axis] = std::max<Index>(array.shape[axis], 2);
    array.strides[axis] = bytes.among<Index>({INT64_MIN, INT64_MAX, Index{1} << 61});
  }
  const softwarp_status status = problem.kind == Kind::from_cost
                                     ? softwarp_alignment_from_cost(&x, &out, &in.options)
                                     : softwarp_alignment(&x, in.y.get(), &out, &in.options);
  CHECK(status == SOFTWARP_INVALID_ARGUMENT);
}

/// Spoils the moves or the slack of a valid call.
void check_refusal_of_moves_or_slack(Bytes& bytes, Problem problem, const Setting& setting) {
  const Index way = bytes.below(4);
  const Index move = bytes.below(3);
  if (way == 0) {
    problem.moves.weights[move] = bytes.among({0.0, -0.0, -1.0, infinity, -infinity, not_a_number});
  } else if (way == 1) {
    problem.moves.penalties[move] = bytes.among({not_a_number, -infinity});
  } else if (way == 2) {
    std::fill_n(problem.moves.penalties, 3, infinity);
  } else {
    softwarp_slack& slack = bytes.one_in(2) ? problem.x_slack : problem.y_slack;
    (bytes.one_in(2) ? slack.begin : slack.end) =
        bytes.among<Index>({-1, INT64_MIN, -(Index{1} << 32)});
  }
  const Context what("spoilt to " + problem.description());
  CHECK(status_of(problem, setting) == SOFTWARP_INVALID_ARGUMENT);
  const auto [count, n, m] = problem.size();
  check_best_path(only(problem, 0), setting, Block({1, n, m}));
}

/// The best path of the first pair, whatever gamma is.
void check_path(const Problem& problem, const Setting& setting, bool ordinary) {
  const Problem first = only(problem, 0);
  Problem hard = first;
  hard.gamma = 0;
  const Context what("the path of " + hard.description());
  const Results got = compute(hard, setting);
  check_pair(hard, setting, ordinary, got, by_recurrence(hard), 0);
  check_best_path(first, setting, got.alignment);
}

/// Runs the series of a problem through a vjp or a second-order call. `plain` are their results in
/// the call that they were made for.
void check_further_call(Bytes& bytes, Random& random, Problem problem, const Setting& setting,
                        bool ordinary, const Results& plain) {
  const auto [count, n, m] = problem.size();
  problem.kind = vjp_and_second_order_kinds[bytes.below(vjp_and_second_order_kinds.size())];
  problem.alpha = bytes.among({0.25, 0.0, 1.0});
  if (has_self_terms(problem.kind)) problem.ranges.clear();
  if (problem.kind == Kind::dilate && problem.has_slack()) problem.ranges.clear();
  if (is_vjp(problem.kind)) problem.weights = random.block({bytes.one_in(4) ? 1 : count, 1, 1});
  if (is_hvp(problem.kind) && !bytes.one_in(4)) problem.vx = random.block(problem.x.shape);
  if (is_hvp(problem.kind) && !bytes.one_in(4)) problem.vy = random.block(problem.y.shape);

  check_unsuited_options(problem, setting);

  const Context what("then " + problem.description());
  const Results got = compute(problem, setting);
  if (bytes.one_in(8)) check_refusal_of_moves_or_slack(bytes, problem, setting);

  // At any magnitude, NaN comes from bad data alone.
  for (Index k = 0; k < count; ++k) {
    const Context which("pair " + std::to_string(k));
    for (const auto block : result_blocks) {
      const std::vector<double> numbers = only(got.*block, k).data;
      const bool has_nan =
          std::any_of(numbers.begin(), numbers.end(), [](double a) { return std::isnan(a); });
      CHECK(numbers.empty() || has_nan == std::isnan(plain.value.data[k]));
    }
  }

  constexpr Index most_cells = 1000;  // of the reference, which solves each up to 12 times
  const bool smooth =
      problem.gamma >= 1 && problem.gamma <= 10 && std::fabs(problem.warp_penalty) <= 1;
  if (!ordinary || !smooth || count * (n + m) * (n + m) > 4 * most_cells) return;
  const Reference wanted = by_recurrence(problem);
  for (const auto block : result_blocks) {
    check_close("result", got.*block, wanted.*block, setting.single() ? 1e-3 : 1e-9, 1);
  }
}

void check_bytes(Bytes bytes) {
  const std::vector<Setting> settings = every_setting();
  Setting setting = settings[bytes.below(static_cast<Index>(settings.size()))];
  setting.inputs = read_layout(bytes);
  setting.outputs = read_layout(bytes);

  Random random(bytes.below(256));
  const Index count = bytes.one_in(3) ? 2 + bytes.below(17) : 1;
  const Index longest = count > 1 || bytes.one_in(2) ? 12 : 80;
  const Kind kind = bytes.among({Kind::soft_dtw, Kind::divergence, Kind::from_cost});
  const Shape size{count, 1 + bytes.below(longest), 1 + bytes.below(longest)};
  Problem problem(kind, size, random, bytes.among<Index>({1, 2, 3, 9}));
  if (kind != Kind::from_cost) problem.metric = static_cast<int>(bytes.below(5));
  problem.gamma = bytes.one_in(2) ? std::pow(10.0, static_cast<double>(bytes.below(61) - 30))
                                  : bytes.among({1.0, 0.0, 0.1, 10.0});
  if (bytes.one_in(16)) problem.gamma = bytes.among({DBL_MIN, 1e-300, 1e-38, 1e38, 1e300, DBL_MAX});
  if (bytes.one_in(3)) {
    problem.warp_penalty = bytes.one_in(2) ? wild_number(bytes, setting) : bytes.among({0.5, -0.5});
  }
  read_moves_and_slack(bytes, setting, problem);
  check_unsuited_options(problem, setting);
  read_window(bytes, random, problem);
  const bool ordinary = read_values(bytes, setting, problem);

  const Context what(problem.description() + ", " + setting.description());
  const Results got = compute(problem, setting);
  const Reference wanted = by_recurrence(problem);
  for (Index k = 0; k < count; ++k) check_pair(problem, setting, ordinary, got, wanted, k);
  if (bytes.one_in(4)) check_refusal(bytes, problem, setting);
  if (bytes.one_in(8)) check_refusal_of_moves_or_slack(bytes, problem, setting);
  if (kind != Kind::divergence && bytes.one_in(4)) check_path(problem, setting, ordinary);
  if (kind != Kind::from_cost) check_further_call(bytes, random, problem, setting, ordinary, got);
}

}  // namespace
}  // namespace softwarp::testing

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  softwarp::testing::check_bytes({data, size});
  return 0;
}
