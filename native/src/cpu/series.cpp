#include "cpu/series.h"

#include "kernel/metrics.h"

namespace softwarp::cpu {
namespace {

/// One series of a batch.
template <class T>
struct Steps {
  T* data;
  Index count;
  Index channels;
  Index step_stride;
  Index channel_stride;

  Steps(const View<T, 3>& view, Index series, Index length)
      : data(&view(series, 0, 0)),
        count(length),
        channels(view.shape[2]),
        step_stride(view.strides[1]),
        channel_stride(view.strides[2]) {}

  T& operator()(Index step, Index channel) const {
    return data[step * step_stride + channel * channel_stride];
  }

  [[nodiscard]] kernel::Length length(Index step) const {
    return kernel::Length::of(&(*this)(step, 0), channel_stride, channels);
  }

  /// Calls `visit(step, channel)`, in an order that suits both the series and its packed copy.
  template <class Visit>
  void each(const Visit& visit) const {
    constexpr Index block = 32;
    for (Index first = 0; first < count; first += block) {
      const Index last = std::min(count, first + block);
      for (Index channel = 0; channel < channels; ++channel) {
        for (Index step = first; step < last; ++step) visit(step, channel);
      }
    }
  }
};

/// Gives one member's place in the packed x, or the packed y, by step and plane.
template <class T>
auto rows_of(const Packed<T>& packed, const Grid& grid, int member) {
  return [grid, member, x = packed.x, planes = packed.planes](Index i, Index plane) -> T& {
    const Index slot = (i & (lane_rows - 1)) * grid.lanes + grid.lane(member, i);
    return x[(grid.strip_of(i) * planes + plane) * grid.slots + slot];
  };
}

template <class T>
auto columns_of(const Packed<T>& packed, const Grid& grid, int member) {
  return [y = packed.y + grid.skew + member, stride = packed.y_stride, pitch = Index{grid.pitch}](
             Index j, Index plane) -> T& { return y[plane * stride + j * pitch]; };
}

/// Returns whether the series is finite.
template <class T, class Place>
bool pack(const Steps<const T>& series, const Place& place, T scale) {
  bool finite = true;
  series.each([&](Index step, Index channel) {
    const T value = series(step, channel);
    finite &= std::fabs(value) <= kernel::Format<T>::largest;
    place(step, channel) = value * scale;
  });
  return finite;
}

template <class T>
T largest_magnitude(const Steps<const T>& series) {
  T largest = 0;
  series.each([&](Index i, Index c) { largest = std::max(largest, std::fabs(series(i, c))); });
  return largest;
}

template <class T, class Place>
void to_unit_length(const Steps<const T>& series, const Place& place) {
  for (Index step = 0; step < series.count; ++step) {
    const kernel::Length length = series.length(step);
    for (Index channel = 0; channel < series.channels; ++channel) {
      place(step, channel) = static_cast<T>(length.divide(series(step, channel)));
    }
    place(step, series.channels) = length.largest > 0 ? 1 : 0;
  }
}

/// Takes a gradient back through `to_unit_length`.
template <class T>
void from_unit_length(const Steps<const T>& series, const Steps<T>& gradient) {
  for (Index step = 0; step < series.count; ++step) {
    const kernel::Length length = series.length(step);
    double along = 0;
    for (Index channel = 0; channel < series.channels; ++channel) {
      along += length.divide(series(step, channel)) * gradient(step, channel);
    }
    for (Index channel = 0; channel < series.channels; ++channel) {
      T& slope = gradient(step, channel);
      slope = static_cast<T>(length.divide(slope - along * length.divide(series(step, channel))));
    }
  }
}

}  // namespace

template <class T>
void Packed<T>::reset(const Grid& grid, Index plane_count, bool with_x, bool with_y,
                      detail::Buffer& buffer) {
  // An odd number of cache lines per plane spreads the planes over the cache's sets.
  constexpr Index line = detail::cache_line / sizeof(T);
  const Index columns = grid.m + Index{2} * grid.skew + lane_rows;
  planes = plane_count;
  y_stride = ((columns * grid.pitch + line - 1) / line | 1) * line;
  buffer.carve([&](detail::Carver& carver) {
    x = with_x ? carver.take<T>(grid.strips, planes, grid.slots) : nullptr;
    y = with_y ? carver.take<T>(planes, y_stride) : nullptr;
  });
  if (with_x) std::fill_n(x, grid.strips * planes * grid.slots, T{0});
  if (with_y) std::fill_n(y, planes * y_stride, T{0});
}

template <class T>
SeriesCosts<T>::SeriesCosts(const View<const T, 3>& x, const View<const T, 3>& y, Metric metric,
                            const Kernels<T>& kernels, detail::Buffer& buffer)
    : x_(x),
      y_(y),
      channels_(x.shape[2]),
      metric_(metric == Metric::euclidean && channels_ == 1 ? Metric::manhattan : metric),
      kernels_(kernels),
      buffer_(buffer) {}

template <class T>
const MetricKernels<T>& SeriesCosts<T>::metric_kernels(const Grid& grid) const {
  return (grid.across ? kernels_.across : kernels_.skewed).metrics[static_cast<int>(metric_)];
}

template <class T>
SeriesTile<T> SeriesCosts<T>::series_of(const Grid& grid, const Tile& tile) const {
  return {tile.ticks, channels_, packed_.y_stride, packed_.x_of(grid, tile),
          packed_.y_of(grid, tile)};
}

template <class T>
void SeriesCosts<T>::open(const Grid& grid, bool* valid) {
  packed_.reset(grid, channels_ + (metric_kernels(grid).tagged ? 1 : 0), true, true, buffer_);
  for (int member = 0; member < grid.group.size; ++member) {
    const Pair& pair = grid.group.members[member];
    const Steps<const T> x(x_, pair.x, pair.n);
    const Steps<const T> y(y_, pair.y, pair.m);
    const auto rows = rows_of(packed_, grid, member);
    const auto columns = columns_of(packed_, grid, member);

    T scale = 1;
    if (metric_ == Metric::euclidean) {
      scale =
          kernel::euclidean_scale(std::max(largest_magnitude(x), largest_magnitude(y)), channels_);
      for (Index i = 0; i < pair.n; ++i) rows(i, channels_) = 1 / scale;
    }
    valid[member] = pack(x, rows, scale) && pack(y, columns, scale);
    if (metric_ == Metric::cosine) {
      to_unit_length(x, rows);
      to_unit_length(y, columns);
    }
  }
}

template <class T>
void SeriesCosts<T>::fill(const Grid& grid, const Tile& tile, Desk<T>& desk, T* costs) const {
  metric_kernels(grid).costs(series_of(grid, tile), costs);
  if (grid.group.band.everything()) return;
  const Windows& windows = desk.windows.move_to(grid, tile.strip);
  if (windows.contain(tile)) return;
  kernels_.forbid(costs, static_cast<int>(tile.first), tile.ticks, windows.begin.data(),
                  windows.end.data());
}

template <class T>
void SeriesGradients<T>::open(const Grid& grid) {
  packed_.reset(grid, costs_.channels_, out_.x.given(), out_.y.given(), buffer_);
}

template <class T>
void SeriesGradients<T>::absorb(const Grid& grid, const Tile& tile, Desk<T>& /*desk*/,
                                T* alignment) {
  costs_.metric_kernels(grid).gradients(costs_.series_of(grid, tile), alignment,
                                        packed_.x_of(grid, tile), packed_.y_of(grid, tile));
}

template <class T>
void SeriesGradients<T>::close(const Grid& grid, int member, Outcome outcome) {
  const Pair& pair = grid.group.members[member];
  const auto unpack = [&](const View<T, 3>& out, const Steps<const T>& series, T gain,
                          const auto& place_of) {
    if (!out.given()) return;
    if (outcome != Outcome::finite || series.count < out.shape[1]) {
      blank(out, pair.index, series.count, series.channels, outcome);
    }
    if (outcome != Outcome::finite) return;
    const Steps<T> gradient(out, pair.index, series.count);
    const auto place = place_of(packed_, grid, member);
    gradient.each([&](Index i, Index c) { gradient(i, c) = gain * place(i, c) + 0; });  // never -0
    if (costs_.metric_ == Metric::cosine) from_unit_length(series, gradient);
  };
  const T gain = costs_.metric_kernels(grid).gain;
  unpack(out_.x, {costs_.x_, pair.x, pair.n}, gain, rows_of<T>);
  unpack(out_.y, {costs_.y_, pair.y, pair.m}, -gain, columns_of<T>);
}

template class SeriesCosts<float>;
template class SeriesCosts<double>;
template class SeriesGradients<float>;
template class SeriesGradients<double>;

}  // namespace softwarp::cpu
