#include "cpu/series.h"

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
};

/// One member's part of the packed x, or of the packed y.
template <class T>
struct Rows {
  T* first;
  Index plane_stride;
  Index strip_stride;
  int lanes;
  int skew;

  Rows(const Packed<T>& packed, const Grid& grid, int member)
      : first(packed.x + grid.lane(member, 0)),
        plane_stride(grid.slots),
        strip_stride(packed.planes * grid.slots),
        lanes(grid.lanes),
        skew(grid.skew) {}

  /// Calls `visit(step, place)`, with the step's place in the first plane.
  template <class Visit>
  void each(Index count, const Visit& visit) const {
    Index step = 0;
    for (T* strip = first;; strip += strip_stride) {
      for (int delay = 0; delay <= skew; ++delay) {
        for (Index row = 0; row < lane_rows; ++row) {
          visit(step, strip + row * lanes - delay);
          if (++step == count) return;
        }
      }
    }
  }
};

template <class T>
struct Columns {
  T* first;
  Index plane_stride;
  Index pitch;

  Columns(const Packed<T>& packed, const Grid& grid, int member)
      : first(packed.y + grid.skew + member), plane_stride(packed.y_stride), pitch(grid.pitch) {}

  template <class Visit>
  void each(Index count, const Visit& visit) const {
    for (Index step = 0; step < count; ++step) visit(step, first + step * pitch);
  }
};

/// Calls `visit(entry, packed)` for each number of a series and its packed copy.
template <class T, class Places, class Visit>
void each_entry(const Steps<T> series, const Places places, const Visit& visit) {
  if (series.channels == 1) {
    places.each(series.count, [&](Index step, auto* place) { visit(series(step, 0), *place); });
    return;
  }
  places.each(series.count, [&](Index step, auto* place) {
    for (Index channel = 0; channel < series.channels; ++channel) {
      visit(series(step, channel), place[channel * places.plane_stride]);
    }
  });
}

/// Returns whether the series is finite.
template <class T, class Places>
bool pack(const Steps<const T>& series, const Places& places, T scale) {
  using Bits = typename kernel::Format<T>::Bits;
  Bits highest = 0;  // without their signs, NaN and infinity have the highest bits
  each_entry(series, places, [&](T entry, T& packed) {
    highest = std::max<Bits>(highest, kernel::bit_cast<Bits>(entry) << 1);
    packed = entry * scale;
  });
  return highest < kernel::bit_cast<Bits>(kernel::Format<T>::infinity) << 1;
}

template <class T>
T largest_magnitude(const Steps<const T>& series) {
  T largest = 0;
  for (Index step = 0; step < series.count; ++step) {
    for (Index channel = 0; channel < series.channels; ++channel) {
      largest = std::max(largest, std::fabs(series(step, channel)));
    }
  }
  return largest;
}

template <class T, class Places>
void to_unit_length(const Steps<const T>& series, const Places& places) {
  places.each(series.count, [&](Index step, T* place) {
    const kernel::Length length = series.length(step);
    for (Index channel = 0; channel < series.channels; ++channel) {
      place[channel * places.plane_stride] = static_cast<T>(length.divide(series(step, channel)));
    }
    place[series.channels * places.plane_stride] = length.largest > 0 ? 1 : 0;
  });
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
  buffer.allocate([&](detail::Arena& arena) {
    x = with_x ? arena.take<T>(grid.strips, planes, grid.slots) : nullptr;
    y = with_y ? arena.take<T>(planes, y_stride) : nullptr;
  });
  if (with_x) std::fill_n(x, grid.strips * planes * grid.slots, T{0});
  if (with_y) std::fill_n(y, planes * y_stride, T{0});
}

template <class T>
void SeriesCosts<T>::open(const Grid& grid, bool* valid) {
  packed_.reset(grid, channels_ + metric_.tags(), true, true, buffer_);
  for (int member = 0; member < grid.group.size; ++member) {
    const Pair& pair = grid.group.members[member];
    const Steps<const T> x(task_.x, pair.x, pair.n);
    const Steps<const T> y(task_.y, pair.y, pair.m);
    const Rows<T> rows(packed_, grid, member);
    const Columns<T> columns(packed_, grid, member);

    T scale = 1;
    if (metric_.scaling == kernel::Scaling::by_pair) {
      scale =
          kernel::euclidean_scale(std::max(largest_magnitude(x), largest_magnitude(y)), channels_);
      rows.each(pair.n,
                [&](Index /*step*/, T* place) { place[channels_ * grid.slots] = 1 / scale; });
    }
    valid[member] = pack(x, rows, scale) && pack(y, columns, scale);
    if (metric_.scaling == kernel::Scaling::by_step) {
      to_unit_length(x, rows);
      to_unit_length(y, columns);
    }
  }
}

template <class T>
void SeriesCosts<T>::fill(const Grid& grid, const Tile& tile, TileScratch<T>& scratch,
                          T* costs) const {
  metric_kernels(grid).costs(series_of(grid, tile), costs);
  if (grid.group.band.everything()) return;
  const Windows& windows = scratch.windows.move_to(grid, tile.strip);
  if (windows.contain(tile)) return;
  kernels_.forbid(costs, static_cast<int>(tile.first), tile.ticks, windows.begin.data(),
                  windows.end.data());
}

template <class T>
void SeriesGradients<T>::open(const Grid& grid) {
  packed_.reset(grid, costs_.channels_, out_.x.given(), out_.y.given(), buffer_);
}

template <class T>
void SeriesGradients<T>::absorb(const Grid& grid, const Tile& tile, TileScratch<T>& /*scratch*/,
                                T* alignment) {
  costs_.metric_kernels(grid).gradients(costs_.series_of(grid, tile), alignment,
                                        packed_.x_of(grid, tile), packed_.y_of(grid, tile));
}

template <class T>
void SeriesGradients<T>::close(const Grid& grid, int member, Outcome outcome) {
  const Pair& pair = grid.group.members[member];
  const auto unpack = [&](const View<T, 3>& out, const Steps<const T>& series, T gain,
                          const auto& places) {
    if (!out.given()) return;
    if (outcome != Outcome::finite || series.count < out.shape[1]) {
      blank(out, pair.index, series.count, series.channels, outcome);
    }
    if (outcome != Outcome::finite) return;
    const Steps<T> gradient(out, pair.index, series.count);
    each_entry(gradient, places(), [=](T& entry, T sum) { entry = gain * sum + 0; });  // never -0
    if (costs_.metric_.scaling != kernel::Scaling::by_step) return;
    for (Index step = 0; step < series.count; ++step) {
      kernel::from_unit_length(&series(step, 0), series.channel_stride, series.channels,
                               &gradient(step, 0), gradient.channel_stride);
    }
  };
  const auto gain = static_cast<T>(costs_.metric_.gain);
  unpack(out_.x, {costs_.task_.x, pair.x, pair.n}, gain,
         [&] { return Rows<T>(packed_, grid, member); });
  unpack(out_.y, {costs_.task_.y, pair.y, pair.m}, -gain,
         [&] { return Columns<T>(packed_, grid, member); });
}

template class SeriesCosts<float>;
template class SeriesCosts<double>;
template class SeriesGradients<float>;
template class SeriesGradients<double>;

}  // namespace softwarp::cpu
