#include "subject.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "runner.h"
#include "softwarp/softwarp.h"

namespace softwarp::testing {
namespace {

/// The outputs of one call.
struct Outputs {
  Array value;
  Array grad_gamma;
  Array grad_warp_penalty;
  Array grad_x;
  Array grad_y;
  Array matrix;

  Outputs(const Results& like, const Setting& setting)
      : value(like.value.shape, 1, SOFTWARP_FLOAT64, setting.outputs),
        grad_gamma(like.grad_gamma.shape, 1, setting.dtype, setting.outputs),
        grad_warp_penalty(like.grad_warp_penalty.shape, 1, setting.dtype, setting.outputs),
        grad_x(like.grad_x.shape, 3, setting.dtype, setting.outputs),
        grad_y(like.grad_y.shape, 3, setting.dtype, setting.outputs),
        matrix(like.alignment.shape, 3, setting.dtype, setting.outputs) {}

  void read_into(Results& results) const {
    results.value = value.read();
    results.grad_gamma = grad_gamma.read();
    results.grad_warp_penalty = grad_warp_penalty.read();
    results.grad_x = grad_x.read();
    results.grad_y = grad_y.read();
    results.alignment = matrix.read();
  }
};

softwarp_status call_once(const Problem& problem, const Arguments& in, const Outputs& out) {
  const auto with_gradients = [&](auto function, auto... alpha) {
    return function(in.x.get(), in.y.get(), alpha..., out.value.get(), out.grad_x.get(),
                    out.grad_y.get(), out.grad_gamma.get(), out.grad_warp_penalty.get(),
                    &in.options);
  };
  const auto vjp = [&](auto function) {
    return function(in.x.get(), in.y.get(), in.weights.get(), out.value.get(), out.grad_x.get(),
                    out.grad_y.get(), &in.options);
  };
  const auto hvp = [&](auto function) {
    return function(in.x.get(), in.y.get(), in.vx.get(), in.vy.get(), out.grad_x.get(),
                    out.grad_y.get(), &in.options);
  };
  switch (problem.kind) {
    case Kind::soft_dtw: return with_gradients(softwarp_soft_dtw_value_and_grad);
    case Kind::divergence: return with_gradients(softwarp_divergence_value_and_grad);
    case Kind::soft_dtw_vjp: return vjp(softwarp_soft_dtw_vjp);
    case Kind::divergence_vjp: return vjp(softwarp_divergence_vjp);
    case Kind::soft_dtw_hvp: return hvp(softwarp_soft_dtw_hvp);
    case Kind::divergence_hvp: return hvp(softwarp_divergence_hvp);
    case Kind::dilate: return with_gradients(softwarp_dilate, problem.alpha);
    case Kind::sharp_divergence: return with_gradients(softwarp_sharp_divergence);
    case Kind::mean_cost_divergence: return with_gradients(softwarp_mean_cost_divergence);
    case Kind::from_cost: break;
  }
  fail("costs take more than one call");
}

void from_series(Kind kind, const Arguments& in, const Outputs& out, Results& results) {
  const bool divergence = kind == Kind::divergence;
  const auto value = divergence ? softwarp_divergence : softwarp_soft_dtw;
  const auto with_grad =
      divergence ? softwarp_divergence_value_and_grad : softwarp_soft_dtw_value_and_grad;
  const softwarp_array* x = in.x.get();
  const softwarp_array* y = in.y.get();

  check_ok(value(x, y, out.value.get(), &in.options));
  results.value = out.value.read();
  check_ok(with_grad(x, y, out.value.get(), out.grad_x.get(), out.grad_y.get(), nullptr, nullptr,
                     &in.options));
  check_same_bits(out.value.read(), results.value);
  check_ok(with_grad(x, y, out.value.get(), nullptr, nullptr, out.grad_gamma.get(),
                     out.grad_warp_penalty.get(), &in.options));
  if (out.matrix.get() != nullptr)
    check_ok(softwarp_alignment(x, y, out.matrix.get(), &in.options));
}

void from_cost(const Arguments& in, const Outputs& out, Results& results) {
  check_ok(softwarp_soft_dtw_from_cost(in.x.get(), out.value.get(), &in.options));
  results.value = out.value.read();
  check_ok(softwarp_soft_dtw_from_cost_value_and_grad(in.x.get(), out.value.get(), nullptr,
                                                      out.grad_gamma.get(),
                                                      out.grad_warp_penalty.get(), &in.options));
  check_ok(softwarp_alignment_from_cost(in.x.get(), out.matrix.get(), &in.options));
}

Block derivative(const Problem& problem, const Setting& setting, const Arguments& in) {
  std::vector<Array> memory;
  std::vector<softwarp_array> directions;
  for (const Block& direction : problem.directions) {
    memory.emplace_back(direction, 3, setting.dtype, setting.inputs);
    directions.push_back(*memory.back().get());
  }
  const Array out(problem.size(), 3, setting.dtype, setting.outputs);
  check_ok(softwarp_derivative_from_cost(
      in.x.get(), directions.data(), static_cast<int>(directions.size()), out.get(), &in.options));
  return out.read();
}

softwarp_array first_entry(const softwarp_array& batch) {
  return {batch.data,
          batch.dtype,
          2,
          {batch.shape[1], batch.shape[2]},
          {batch.strides[1], batch.strides[2]}};
}

[[noreturn]] void fail_at(const char* name, Index entry, const Block& got, const Block& wanted) {
  std::ostringstream words;
  words.precision(17);
  const Index row = entry / got.shape[2];
  words << name << '(' << row / got.shape[1] << ", " << row % got.shape[1] << ", "
        << entry % got.shape[2] << ") is " << got.data[entry] << ", and should be "
        << wanted.data[entry];
  fail(words.str());
}

}  // namespace

std::string Setting::description() const {
  return isa + (single() ? ", float32, " : ", float64, ") + std::to_string(threads) + " threads";
}

std::vector<Setting> every_setting() {
  std::vector<Setting> settings;
  for (const std::string& isa : available_isas()) {
    for (const int dtype : {SOFTWARP_FLOAT32, SOFTWARP_FLOAT64}) {
      settings.push_back({isa, dtype, 1, {}, {}, nullptr});
    }
  }
  return settings;
}

std::vector<Setting> settings_to_test() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no test changes the environment
  static const bool in_turn = std::getenv("SOFTWARP_TEST_IN_TURN") != nullptr;
  static std::size_t turn = 0;
  std::vector<Setting> all = every_setting();
  if (!in_turn) return all;
  const std::size_t first = 2 * turn++;
  return {all[first % all.size()], all[(first + 3) % all.size()]};
}

Arguments::Arguments(const Problem& problem, const Setting& setting)
    : x(problem.x, 3, setting.dtype, setting.inputs),
      y(problem.y, 3, setting.dtype, setting.inputs),
      ranges(problem.ranges, 2, setting.inputs),
      x_lengths(problem.x_lengths, 1, setting.inputs),
      y_lengths(problem.y_lengths, 1, setting.inputs),
      pairs(problem.pairs, 2, setting.inputs),
      vx(problem.vx, 3, setting.dtype, setting.inputs),
      vy(problem.vy, 3, setting.dtype, setting.inputs),
      weights(problem.weights, 1, setting.dtype, setting.inputs),
      moves(problem.moves) {
  check_ok(softwarp_options_init(&options, sizeof options));
  options.gamma = problem.gamma;
  options.warp_penalty = problem.warp_penalty;
  options.metric = problem.metric;
  if (!problem.has_usual_moves()) options.moves = &moves;
  options.x_slack = problem.x_slack;
  options.y_slack = problem.y_slack;
  options.band = problem.band;
  options.ranges = ranges.get();
  options.x_lengths = x_lengths.get();
  options.y_lengths = y_lengths.get();
  options.pairs = pairs.get();
  options.threads = setting.threads;
  options.workspace = setting.workspace;
  options.isa = setting.isa.c_str();
}

void check_ok(softwarp_status status) {
  if (status != SOFTWARP_OK) fail(softwarp_last_error());
}

Results compute_once(const Problem& problem, const Setting& setting, const Wanted& wanted) {
  Results results(problem);
  results.alignment = {};
  if (!wanted.x) results.grad_x = {};
  if (!wanted.y) results.grad_y = {};
  if (!wanted.numbers) results.grad_gamma = results.grad_warp_penalty = {};
  const Arguments in(problem, setting);
  const Outputs out(results, setting);
  check_ok(call_once(problem, in, out));
  out.read_into(results);
  return results;
}

Results compute(const Problem& problem, const Setting& setting) {
  Results results(problem);
  const Arguments in(problem, setting);
  const Outputs out(results, setting);
  const Block x = in.x.read();
  const Block y = in.y.read();

  const bool once = is_vjp(problem.kind) || is_second_order(problem.kind);
  if (once) check_ok(call_once(problem, in, out));
  else if (problem.kind == Kind::from_cost) from_cost(in, out, results);
  else from_series(problem.kind, in, out, results);
  if (!problem.directions.empty()) results.derivative = derivative(problem, setting, in);

  if (!once) check_same_bits(out.value.read(), results.value);
  check_same_bits(in.x.read(), x);
  check_same_bits(in.y.read(), y);
  out.read_into(results);
  return results;
}

softwarp_status status_of(const Problem& problem, const Setting& setting) {
  const Arguments in(problem, setting);
  const Outputs out(Results(problem), setting);
  if (problem.kind != Kind::from_cost) return call_once(problem, in, out);
  return softwarp_soft_dtw_from_cost(in.x.get(), out.value.get(), &in.options);
}

void check_best_path(const Problem& problem, const Setting& setting, const Block& hard_alignment) {
  const auto [count, n, m] = problem.size();
  std::vector<Index> wanted;
  for (Index cell = 0; cell < n * m; ++cell) {
    if (hard_alignment.data[cell] > 0) wanted.push_back(cell);
  }

  const Arguments in(problem, setting);
  const Array path(Shape{n + m - 1, 2, 1}, 2, SOFTWARP_INT64, setting.outputs);
  const softwarp_array x = first_entry(*in.x.get());
  Index steps = 0;
  softwarp_status status = SOFTWARP_OK;
  if (problem.kind == Kind::from_cost) {
    status = softwarp_best_path_from_cost(&x, path.get(), &steps, &in.options);
  } else {
    const softwarp_array y = first_entry(*in.y.get());
    status = softwarp_best_path(&x, &y, path.get(), &steps, &in.options);
  }
  if (wanted.empty()) {
    CHECK(status == SOFTWARP_INVALID_ARGUMENT);
    return;
  }
  check_ok(status);
  const Block cells = path.read();
  std::vector<Index> got(steps);
  for (Index k = 0; k < steps; ++k) {
    got[k] = static_cast<Index>(cells(k, 0, 0)) * m + static_cast<Index>(cells(k, 1, 0));
  }
  CHECK(got == wanted);
}

void check_close(const char* name, const Block& got, const Block& wanted, double relative,
                 double floor) {
  if (wanted.data.empty()) return;
  CHECK(got.shape == wanted.shape);
  const Index size = wanted.shape[1] * wanted.shape[2];
  for (Index first = 0; first < wanted.shape[0] * size; first += size) {
    double error = 0;
    double norm = 0;
    double widest = 0;
    Index worst = first;
    for (Index k = first; k < first + size; ++k) {
      const double a = got.data[k];
      const double b = wanted.data[k];
      if (!std::isfinite(a) || !std::isfinite(b)) {
        if (a != b && !(std::isnan(a) && std::isnan(b))) fail_at(name, k, got, wanted);
        continue;
      }
      error += (a - b) * (a - b);
      norm += b * b;
      if (std::fabs(a - b) > widest) worst = k;
      widest = std::max(widest, std::fabs(a - b));
    }
    if (std::sqrt(error) > relative * std::max(std::sqrt(norm), floor)) {
      fail_at(name, worst, got, wanted);
    }
  }
}

void check_close(const Problem& problem, const Setting& setting, const Results& got,
                 const Results& wanted) {
  const auto steps = static_cast<double>(problem.size()[1] + problem.size()[2]);
  const double in_value = setting.single() ? 2e-6 : 1e-12;
  const double in_gradient = setting.single() ? 2e-4 : 1e-10;
  // A sum under the alignment is as good as the alignment is.
  if (is_second_order(problem.kind)) check_close("value", got.value, wanted.value, in_gradient, 1);
  else check_close("value", got.value, wanted.value, in_value, problem.gamma * steps);
  check_close("grad_x", got.grad_x, wanted.grad_x, in_gradient, 1);
  check_close("grad_y", got.grad_y, wanted.grad_y, in_gradient, 1);
  check_close("grad_gamma", got.grad_gamma, wanted.grad_gamma, in_gradient, 1);
  check_close("grad_warp_penalty", got.grad_warp_penalty, wanted.grad_warp_penalty, in_gradient, 1);
  check_close("alignment", got.alignment, wanted.alignment, in_gradient, 0);
  check_close("derivative", got.derivative, wanted.derivative, in_gradient, 1);
  for (std::size_t k = 0; k < wanted.alignment.data.size(); ++k) {
    const bool leaks = wanted.alignment.data[k] == 0 && got.alignment.data[k] != 0;
    if (leaks) fail_at("alignment", static_cast<Index>(k), got.alignment, wanted.alignment);
  }
}

void check_same_bits(const Block& got, const Block& wanted) {
  CHECK(got.shape == wanted.shape);
  for (std::size_t k = 0; k < got.data.size(); ++k) {
    const double a = got.data[k];
    const double b = wanted.data[k];
    const bool same = std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
    if (!same) fail_at("to the bit, entry ", static_cast<Index>(k), got, wanted);
  }
}

void check_same_numbers(const Block& got, const Block& wanted) {
  CHECK(
      std::none_of(wanted.data.begin(), wanted.data.end(), [](double a) { return std::isnan(a); }));
  check_same_bits(got, wanted);
}

void check_same_numbers(const Results& got, const Results& wanted) {
  for (const auto block : result_blocks) check_same_numbers(got.*block, wanted.*block);
}

void check_against(const Problem& problem, const Results& wanted) {
  const Context what(problem.description());
  for (const Setting& setting : settings_to_test()) {
    const Context how(setting.description());
    check_close(problem, setting, compute(problem, setting), wanted);
  }
}

void check_against_recurrence(const Problem& problem) {
  check_against(problem, by_recurrence(problem));
}

}  // namespace softwarp::testing
