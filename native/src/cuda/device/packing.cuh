// The packed copies of the series, and the way back from their packed gradients.
#pragma once

#include "cuda/device/items.cuh"

namespace softwarp::cuda {

/// A thread goes through all the channels of a step, and waits for memory once for so many.
inline constexpr int channels_at_a_time = 16;

SOFTWARP_DEVICE Index packed_row(Index i) { return i - i % strip_rows + slot_of_row(i); }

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
    const auto [member, is_x, place] = Side::of(item, arrays.x_stride, arrays.y_stride);
    const PairInfo<T>& info = job.info(member);
    if (info.outcome != Outcome::pending) return;

    const View<const T, 3>& all = is_x ? job.task.x : job.task.y;
    const Index series = is_x ? info.pair.x : info.pair.y;
    const Index step = is_x ? place : place - skew;
    const bool used = step >= 0 && step < (is_x ? info.pair.n : info.pair.m);
    const auto metric = kernel::MetricTraits::of(job.task.metric);
    const bool unit = metric.scaling == kernel::Scaling::by_step;
    kernel::Length length;
    if (used && unit)
      length = kernel::Length::of(&all(series, step, 0), all.strides[2], all.shape[2]);

    const Index stride = is_x ? arrays.x_stride : arrays.y_stride;
    T* const packed = job.at(member, is_x ? arrays.x : arrays.y);
    T* gradient = is_x ? arrays.gx : arrays.gy;
    if (gradient != nullptr) gradient = job.at(member, gradient);
    Index offset = is_x ? packed_row(place) : place;
    const T scale = info.scale;
    load_then_store<channels_at_a_time>(
        all.shape[2], [&](Index channel) { return used ? all(series, step, channel) : 0; },
        [&](Index /*channel*/, T value) {
          packed[offset] = unit ? static_cast<T>(length.divide(value)) : value * scale;
          if (gradient != nullptr) gradient[offset] = 0;
          offset += stride;
        });
    if (metric.tags() > 0) packed[offset] = unit ? T(length.largest > 0) : 1 / scale;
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
    const auto [member, is_x, step] = Side::of(item, task.batch.n, task.batch.m);
    const View<T, 3>& out = is_x ? task.gradients.x : task.gradients.y;
    if (out.data == nullptr) return;
    const PairInfo<T>& info = job.info(member);
    const detail::Pair pair = info.pair;
    const bool used = step < (is_x ? pair.n : pair.m);
    if (!used || info.outcome != Outcome::finite) {
      const T blank = used && info.outcome == Outcome::invalid ? T{kernel::Format<T>::nan} : 0;
      for (Index c = 0; c < task.channels(); ++c) out(pair.index, step, c) = blank;
      return;
    }

    const auto metric = kernel::MetricTraits::of(task.metric);
    const auto gain = static_cast<T>(is_x ? metric.gain : -metric.gain);
    const Index stride = is_x ? job.arrays.x_stride : job.arrays.y_stride;
    const T* packed = is_x ? job.at(member, job.arrays.gx) + packed_row(step)
                           : job.at(member, job.arrays.gy) + step + skew;
    T* const slopes = &out(pair.index, step, 0);
    load_then_store<channels_at_a_time>(
        task.channels(), [&](Index c) { return packed[c * stride]; },
        [&](Index c, T slope) { slopes[c * out.strides[2]] = gain * slope + 0; });  // never -0
    if (metric.scaling != kernel::Scaling::by_step) return;
    const View<const T, 3>& all = is_x ? task.x : task.y;
    kernel::from_unit_length(&all(is_x ? pair.x : pair.y, step, 0), all.strides[2], all.shape[2],
                             slopes, out.strides[2]);
  }
};

}  // namespace softwarp::cuda
