// The work around the sweeps, in which no thread needs another. Each step has a number of items,
// `count`, and does one with `run`.
#pragma once

#include "cuda/device/series.cuh"
#include "cuda/device/survey.cuh"
#include "kernel/divergence.h"
#include "kernel/softmin.h"

namespace softwarp::cuda {

inline constexpr int step_threads = 128;

template <class Step, class Arguments>
__global__ void __launch_bounds__(step_threads, 4)
    step_kernel(const __grid_constant__ Arguments arguments, Index count) {
  const Index stride = Index{gridDim.x} * step_threads;
  for (Index item = Index{blockIdx.x} * step_threads + threadIdx.x; item < count; item += stride) {
    Step::run(arguments, item);
  }
}

/// Item `place` of a pair, where the items of x come before those of y.
struct Side {
  Index seat;
  bool is_x;
  Index place;

  static SOFTWARP_DEVICE Side of(Index item, Index x_items, Index y_items) {
    const Index place = item % (x_items + y_items);
    return {item / (x_items + y_items), place < x_items, place < x_items ? place : place - x_items};
  }
};

SOFTWARP_DEVICE Index packed_row(Index i) { return i - i % strip_rows + slot_of_row(i); }

template <class T>
SOFTWARP_DEVICE kernel::Length length_of(const View<const T, 3>& all, Index series, Index step) {
  return kernel::Length::of(&all(series, step, 0), all.strides[2], all.shape[2]);
}

/// Copies the series, rescaled as the metric wants and with zeros around them, and clears their
/// gradients.
struct PackSeries {
  static constexpr const char* name = "pack";

  template <class T>
  static Index count(const Job<T>& job) {
    return job.pairs * (job.arrays.x_stride + job.arrays.y_stride);
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index item) {
    const Arrays<T>& arrays = job.arrays;
    const auto [seat, is_x, place] = Side::of(item, arrays.x_stride, arrays.y_stride);
    const Ledger<T>& ledger = job.ledger(seat);
    if (ledger.outcome != Outcome::pending) return;

    const View<const T, 3>& all = is_x ? job.task.x : job.task.y;
    const Index series = is_x ? ledger.pair.x : ledger.pair.y;
    const Index step = is_x ? place : place - skew;
    const bool used = step >= 0 && step < (is_x ? ledger.pair.n : ledger.pair.m);
    const bool cosine = job.task.metric == Metric::cosine;
    const kernel::Length length = used && cosine ? length_of(all, series, step) : kernel::Length{};

    const Index stride = is_x ? arrays.x_stride : arrays.y_stride;
    T* const packed = job.at(seat, is_x ? arrays.x : arrays.y);
    T* const gradient = is_x ? arrays.gx : arrays.gy;
    Index offset = is_x ? packed_row(place) : place;
    for (Index channel = 0; channel < all.shape[2]; ++channel, offset += stride) {
      const T value = used ? all(series, step, channel) : 0;
      packed[offset] = cosine ? static_cast<T>(length.divide(value)) : value * ledger.scale;
      if (gradient != nullptr) job.at(seat, gradient)[offset] = 0;
    }
    if (job.task.tagged()) packed[offset] = cosine ? T(length.largest > 0) : 1 / ledger.scale;
  }
};

/// Reads a pair's value off its last cell, or hands the pair to the hard cell.
struct Judge {
  static constexpr const char* name = "judge";

  template <class T>
  static Index count(const Job<T>& job) {
    return job.pairs;
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index seat) {
    Ledger<T>& ledger = job.ledger(seat);
    if (ledger.outcome == Outcome::finite || ledger.outcome == Outcome::no_path) return;
    double value = kernel::Format<double>::nan;
    if (ledger.outcome != Outcome::invalid && !read(job, seat, ledger, value)) {
      ledger.outcome = Outcome::overflowed;
      ledger.hard = true;
      return;
    }
    ledger.outcome = value == kernel::Format<double>::infinity ? Outcome::no_path : Outcome::finite;
    if (value != value) ledger.outcome = Outcome::invalid;
    job.task.values.set(ledger.pair.index, value);
  }

 private:
  /// Returns false if the soft cell was out of its range, and leaves `value` alone for bad data.
  template <class T>
  static SOFTWARP_DEVICE bool read(const Job<T>& job, Index seat, const Ledger<T>& ledger,
                                   double& value) {
    const Index strips = strips_of(ledger.band.n);
    T lowest = 0;
    for (Index s = 0; !job.task.on_series() && s < strips; ++s) {
      lowest = lesser(lowest, job.at(seat, job.arrays.lowest)[s]);
    }
    if (lowest == -kernel::Format<T>::infinity) return true;

    const Sizes<T> sizes(job.task.directions);
    const int slot = slot_of_row(ledger.band.n - 1);
    const T* corner = job.at(seat, job.arrays.fronts) + (strips - 1) * sizes.front +
                      (slot / warp_size * sizes.parts * warp_size + slot % warp_size);
    const T exponent = corner[warp_size];
    const kernel::Rule<T>& rule = ledger.rule;
    value = ledger.hard ? corner[0] : rule.value(corner[0], exponent);
    return ledger.hard ||
           (rule.admits(lowest, longest_path(ledger.band)) && rule.in_range(exponent));
  }
};

/// Zeroes the output matrices, but for NaN in the part in use of an invalid pair.
struct BlankMatrix {
  static constexpr const char* name = "blank";

  template <class T>
  static Index count(const Job<T>& job) {
    return job.pairs * job.task.batch.n * warp_size;
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index item) {
    const detail::Batch& batch = job.task.batch;
    const Index i = item / warp_size % batch.n;
    const Ledger<T>& ledger = job.ledger(item / warp_size / batch.n);
    const detail::Pair pair = ledger.pair;
    const Index spoiled = ledger.outcome == Outcome::invalid && i < pair.n ? pair.m : 0;
    for (Index j = item % warp_size; j < batch.m; j += warp_size) {
      job.task.matrix(pair.index, i, j) = j < spoiled ? T{kernel::Format<T>::nan} : 0;
    }
  }
};

/// Takes the packed gradients back to the series.
struct UnpackGradients {
  static constexpr const char* name = "unpack";

  template <class T>
  static Index count(const Job<T>& job) {
    return job.pairs * (job.task.batch.n + job.task.batch.m);
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index item) {
    const Task<T>& task = job.task;
    const auto [seat, is_x, step] = Side::of(item, task.batch.n, task.batch.m);
    const View<T, 3>& out = is_x ? task.gradients.x : task.gradients.y;
    if (out.data == nullptr) return;
    const Ledger<T>& ledger = job.ledger(seat);
    const detail::Pair pair = ledger.pair;
    const bool used = step < (is_x ? pair.n : pair.m);
    if (!used || ledger.outcome != Outcome::finite) {
      const T blank = used && ledger.outcome == Outcome::invalid ? T{kernel::Format<T>::nan} : 0;
      for (Index c = 0; c < task.channels(); ++c) out(pair.index, step, c) = blank;
      return;
    }

    T gain = 0;
    with_metric<T>(task.metric, [&](auto metric) { gain = decltype(metric)::gain; });
    if (!is_x) gain = -gain;
    const Index stride = is_x ? job.arrays.x_stride : job.arrays.y_stride;
    const T* packed = is_x ? job.at(seat, job.arrays.gx) + packed_row(step)
                           : job.at(seat, job.arrays.gy) + step + skew;
    for (Index c = 0; c < task.channels(); ++c) {
      out(pair.index, step, c) = gain * packed[c * stride] + 0;  // never -0
    }
    if (task.metric != Metric::cosine) return;

    // Only the part across a step turns it.
    const View<const T, 3>& all = is_x ? task.x : task.y;
    const Index series = is_x ? pair.x : pair.y;
    const kernel::Length length = length_of(all, series, step);
    double along = 0;
    for (Index c = 0; c < task.channels(); ++c) {
      along += length.divide(all(series, step, c)) * out(pair.index, step, c);
    }
    for (Index c = 0; c < task.channels(); ++c) {
      T& slope = out(pair.index, step, c);
      slope = static_cast<T>(length.divide(slope - along * length.divide(all(series, step, c))));
    }
  }
};

/// Adds up the lanes' tallies, for the gradients in gamma and the warp penalty.
struct SumTallies : Judge {
  static constexpr const char* name = "tally";

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index seat) {
    const Ledger<T>& ledger = job.ledger(seat);
    const double start = ledger.outcome == Outcome::invalid ? +kernel::Format<double>::nan : 0;
    const Index lanes =
        ledger.outcome == Outcome::finite ? strips_of(ledger.band.n) * warp_size : 0;
    Tally total{start, start};
    for (Index k = 0; k < lanes; ++k) {
      const Tally part = job.at(seat, job.arrays.tallies)[k];
      total = {total.entropy + part.entropy, total.warps + part.warps};
    }
    job.task.gradients.gamma.set(ledger.pair.index, 0 - total.entropy);
    job.task.gradients.warp_penalty.set(ledger.pair.index, total.warps);
  }
};

/// For the one pair of a path: no cell is visited yet, and no row of the output is in use.
struct BlankPath {
  static constexpr const char* name = "blank path";

  template <class T>
  static Index count(const Job<T>& job) {
    return job.task.path.shape[0];
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index k) {
    if (k < job.task.batch.n) job.arrays.visited[k] = {job.task.batch.m, 0};
    job.task.path(k, 0) = job.task.path(k, 1) = -1;
  }
};

struct TracePath : Judge {
  static constexpr const char* name = "trace path";

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index /*seat*/) {
    Index steps = 0;
    for (Index i = 0; i < job.task.batch.n; ++i) {
      const kernel::Window columns = job.arrays.visited[i];
      for (Index j = columns.begin; j < columns.end; ++j, ++steps) {
        job.task.path(steps, 0) = i;
        job.task.path(steps, 1) = j;
      }
    }
  }
};

/// Subtracts the self terms of a divergence: an item for each step, if gradients are wanted. The
/// first of a pair also does its numbers.
struct SubtractSelves {
  static constexpr const char* name = "divergence";

  template <class T>
  static Index count(const Divergence<T>& terms) {
    const detail::Batch& batch = terms.xy.batch;
    return batch.size * (terms.xy.slopes() ? batch.n + batch.m : 1);
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Divergence<T>& terms, Index item) {
    const Task<T>& xy = terms.xy;
    const auto [index, is_x, step] =
        xy.slopes() ? Side::of(item, xy.batch.n, xy.batch.m) : Side{item, true, 0};
    detail::Pair pair{};
    const bool found = find_pair(xy.batch, index, pair);
    const auto combined = [&, k = index](const Values& cross, const Values& xx, const Values& yy,
                                         const auto& formula) {
      if (!found) return +kernel::Format<double>::nan;
      return formula(cross.doubles(k), xx.doubles(pair.x), yy.doubles(pair.y));
    };
    const double value =
        combined(xy.values, terms.xx.values, terms.yy.values, [&](double a, double b, double c) {
          return kernel::divergence_of<T>(a, b, c, xy.gamma.get(),
                                          static_cast<double>(pair.n + pair.m));
        });
    const bool no_path = value == kernel::Format<double>::infinity;

    if (is_x && step == 0) {
      const auto slope = [&](double a, double b, double c) {
        return no_path ? 0 : kernel::less_selves(a, b, c);
      };
      const Gradients<T>& xx = terms.xx.gradients;
      const Gradients<T>& yy = terms.yy.gradients;
      terms.values.set(index, value);
      if (terms.wanted.gamma.given()) {
        terms.wanted.gamma.set(index, combined(xy.gradients.gamma, xx.gamma, yy.gamma, slope));
      }
      if (terms.wanted.warp_penalty.given()) {
        terms.wanted.warp_penalty.set(
            index, combined(xy.gradients.warp_penalty, xx.warp_penalty, yy.warp_penalty, slope));
      }
    }

    const View<T, 3>& out = is_x ? xy.gradients.x : xy.gradients.y;
    if (!found || out.data == nullptr || step >= (is_x ? pair.n : pair.m)) return;
    const Gradients<T>& self = is_x ? terms.xx.gradients : terms.yy.gradients;
    const bool symmetric = kernel::self_term_is_symmetric(xy.warp_penalty.get());
    const View<T, 3>& first = is_x ? self.x : self.y;
    const View<T, 3>& second = symmetric == is_x ? self.x : self.y;
    const Index series = is_x ? pair.x : pair.y;
    const bool flat =
        no_path || (!symmetric && value == 0 && kernel::equal_series(xy.x, xy.y, pair));
    for (Index c = 0; c < xy.channels(); ++c) {
      T& slope = out(index, step, c);
      slope =
          flat ? 0 : kernel::less_selves(slope, first(series, step, c), second(series, step, c));
    }
  }
};

struct SoftminRow {
  static constexpr const char* name = "softmin";

  template <class T>
  static Index count(const Softmin<T>& call) {
    return call.a.shape[0];
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Softmin<T>& call, Index row) {
    const double gamma = call.gamma.get();
    T* const weights = call.weights.data == nullptr ? nullptr : &call.weights(row, 0);
    if (is_gamma(gamma)) {
      call.values.set(row, kernel::softmin_row(&call.a(row, 0), call.a.strides[1], call.a.shape[1],
                                               gamma, weights, call.weights.strides[1]));
      return;
    }
    call.values.set(row, kernel::Format<double>::nan);
    for (Index k = 0; weights != nullptr && k < call.a.shape[1]; ++k) {
      call.weights(row, k) = kernel::Format<T>::nan;
    }
  }
};

}  // namespace softwarp::cuda
