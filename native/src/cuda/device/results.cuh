// From what the sweeps leave to the outputs.
#pragma once

#include "cuda/device/items.cuh"

namespace softwarp::cuda {

struct ItemPerPair {
  template <class T>
  static Index count(const Job<T>& job) {
    return job.pairs;
  }
};

/// See Recurrence::result.
template <class T>
SOFTWARP_DEVICE T lowest_cost(const Job<T>& job, Index member) {
  T lowest = 0;
  for (Index s = 0; !job.task.on_series() && s < strips_of(job.info(member).band.n); ++s) {
    lowest = lesser(lowest, job.at(member, job.arrays.lowest)[s]);
  }
  return lowest;
}

/// Reads a pair's value off its last cell or its ending, or hands the pair to the hard cell.
struct ReadValue : ItemPerPair {
  static constexpr const char* name = "value";

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index member) {
    PairInfo<T>& info = job.info(member);
    if (info.outcome == Outcome::finite || info.outcome == Outcome::no_path) return;
    const kernel::Result result =
        info.outcome == Outcome::invalid ? kernel::Result{} : read(job, member);
    info.outcome = result.outcome;
    if (result.outcome != Outcome::overflowed)
      return job.task.values.set(info.pair.index, result.value);
    info.recurrence.kind = kernel::cell_after_overflow(info.recurrence.parameters);
    info.recurrence.cell = kernel::CellTraits::of(info.recurrence.kind);
  }

 private:
  template <class T>
  static SOFTWARP_DEVICE kernel::Result read(const Job<T>& job, Index member) {
    const PairInfo<T>& info = job.info(member);
    if (job.task.general) return info.ending.result;
    const Sizes<T> sizes(job.task.direction_count);
    const int slot = slot_of_row(info.band.n - 1);
    const T* state = job.at(member, job.arrays.fronts) +
                     (strips_of(info.band.n) - 1) * sizes.front +
                     (slot / warp_size * sizes.parts * warp_size + slot % warp_size);
    return info.recurrence.result(info.band, state, warp_size, lowest_cost(job, member));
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
    const PairInfo<T>& info = job.info(item / warp_size / batch.n);
    const detail::Pair pair = info.pair;
    const Index spoiled = info.outcome == Outcome::invalid && i < pair.n ? pair.m : 0;
    for (Index j = item % warp_size; j < batch.m; j += warp_size) {
      job.task.matrix(pair.index, i, j) = j < spoiled ? T{kernel::Format<T>::nan} : 0;
    }
  }
};

/// Adds up the lanes' tallies.
struct SumTallies : ItemPerPair {
  static constexpr const char* name = "tally";

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index member) {
    const PairInfo<T>& info = job.info(member);
    const bool swept =
        info.outcome == Outcome::finite && info.recurrence.has_derivative(job.task.direction_count);
    const Index lanes = swept ? strips_of(info.band.n) * warp_size : 0;
    Tally total{info.ending.entropy, 0};
    for (Index k = 0; k < lanes; ++k) total.add(job.at(member, job.arrays.tallies)[k]);
    job.task.report(info.pair.index, info.outcome, total);
    job.task.report_moves(info.pair.index, info.outcome, total.moves,
                          info.recurrence.parameters.direction_factor());
  }
};

/// No cell is visited yet, and no row of the output is in use.
struct BlankPath {
  static constexpr const char* name = "blank path";

  template <class T>
  static Index count(const Job<T>& job) {
    return job.pairs * job.task.path.shape[1];
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index item) {
    const Index member = item / job.task.path.shape[1];
    const Index k = item % job.task.path.shape[1];
    if (k < job.task.batch.n) job.at(member, job.arrays.visited)[k] = {job.task.batch.m, 0};
    job.task.path(job.first_pair + member, k, 0) = job.task.path(job.first_pair + member, k, 1) =
        -1;
  }
};

struct TracePath : ItemPerPair {
  static constexpr const char* name = "trace path";

  template <class T>
  static SOFTWARP_DEVICE void run(const Job<T>& job, Index member) {
    job.task.write_path(job.first_pair + member, job.at(member, job.arrays.visited),
                        job.task.batch.n);
  }
};

/// An item for each step, if gradients in the series are wanted. A pair's first also does its
/// numbers.
struct SubtractSelfTerms {
  static constexpr const char* name = "divergence";

  template <class T>
  static Index count(const Divergence<T>& divergence) {
    const detail::Batch& batch = divergence.task.batch;
    return batch.size * (divergence.task.wants_series_gradients() ? batch.n + batch.m : 1);
  }

  template <class T>
  static SOFTWARP_DEVICE void run(const Divergence<T>& divergence, Index item) {
    const Task<T>& task = divergence.task;
    const auto [index, is_x, step] = task.wants_series_gradients()
                                         ? Side::of(item, task.batch.n, task.batch.m)
                                         : Side{item, true, 0};
    const bool first = is_x && step == 0;
    detail::Pair pair{};
    if (!find_pair(task.batch, index, pair)) {
      if (first) task.values.set(index, kernel::Format<double>::nan);
      if (first) task.report(index, Outcome::invalid, {});
      return;
    }
    const double value = divergence.value_of(pair);
    if (first) divergence.write_numbers(pair, value);
    if (step < (is_x ? pair.n : pair.m))
      divergence.write_gradient(pair, value, is_x, {step, step + 1});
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
    if (is_gamma(call.gamma.get())) return call.run(row);
    call.values.set(row, kernel::Format<double>::nan);
    for (Index k = 0; call.weights.data != nullptr && k < call.a.shape[1]; ++k) {
      call.weights(row, k) = kernel::Format<T>::nan;
    }
  }
};

}  // namespace softwarp::cuda
