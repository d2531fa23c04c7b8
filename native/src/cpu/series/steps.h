// One series in the caller's memory, and the copying between that and its packed places.
#pragma once

#include "cpu/source_sink.h"

namespace softwarp::cpu {

template <class T>
struct Steps {
  T* data;  ///< null for a series that is left out
  Index count;
  Index channels;
  Index step_stride;
  Index channel_stride;

  Steps() = default;
  Steps(const View<T, 3>& view, Index series, Index length)
      : data(view.data == nullptr ? nullptr : &view(series, 0, 0)),
        count(length),
        channels(view.shape[2]),
        step_stride(view.strides[1]),
        channel_stride(view.strides[2]) {}

  T& operator()(Index step, Index channel) const {
    return data[step * step_stride + channel * channel_stride];
  }

  [[nodiscard]] Steps only(Index step) const {
    Steps one = *this;
    one.data += step * step_stride;
    one.count = 1;
    return one;
  }

  /// NaN counts as larger than infinity.
  [[nodiscard]] std::remove_const_t<T> largest_in(Index step) const {
    using Real = std::remove_const_t<T>;
    using Bits = std::make_signed_t<typename kernel::Format<Real>::Bits>;
    Bits most = 0;
    for (Index channel = 0; channel < channels; ++channel) {
      most = std::max(most, kernel::bit_cast<Bits>(std::fabs((*this)(step, channel))));
    }
    return kernel::bit_cast<Real>(most);
  }
};

/// Packed steps that lie evenly, or those of the rows of skewed lanes.
template <class T>
struct Places {
  T* first;
  Index channel_stride;
  Index step_stride;
  int skew = 0;  ///< if not 0, each `lane_rows` steps lie a lane lower, until a strip is full

  /// Calls `visit(step, place)`, with the place of the step's first channel.
  template <class Visit>
  SOFTWARP_INLINE void each(Index count, const Visit& visit) const {
    if (skew == 0) {
      for (Index step = 0; step < count; ++step) visit(step, first + step * step_stride);
      return;
    }
    Index step = 0;
    for (T* strip = first;; strip += lane_rows * step_stride) {
      for (int delay = 0; delay <= skew; ++delay) {
        for (Index row = 0; row < lane_rows; ++row) {
          visit(step, strip + row * step_stride - delay);
          if (++step == count) return;
        }
      }
    }
  }
};

/// Calls `visit(entry, packed)` for each number of a series and its packed copy.
template <class Entry, class T, class Visit>
SOFTWARP_INLINE void each_entry(const Steps<Entry> series, const Places<T> places,
                                const Visit& visit) {
  if (series.channels == 1) {
    places.each(series.count, [&](Index step, T* place) { visit(series(step, 0), *place); });
  } else if (series.channel_stride == 1 && places.channel_stride == 1) {
    places.each(series.count, [&](Index step, T* __restrict place) {
      Entry* __restrict entries = &series(step, 0);
      for (Index channel = 0; channel < series.channels; ++channel) {
        visit(entries[channel], place[channel]);
      }
    });
  } else {
    places.each(series.count, [&](Index step, T* place) {
      for (Index channel = 0; channel < series.channels; ++channel) {
        visit(series(step, channel), place[channel * places.channel_stride]);
      }
    });
  }
}

/// Copies a series, times `scale`, and returns whether it is finite.
template <class T>
SOFTWARP_INLINE bool pack(const Steps<const T>& series, const Places<T>& places, T scale) {
  using Format = kernel::Format<T>;
  using Bits = typename Format::Bits;
  // Only an exponent of all ones, as NaN and infinity have, carries into the sign.
  constexpr Bits lowest_exponent_bit = Bits{1} << Format::fraction_bits;
  Bits carries = 0;
  each_entry(series, places, [&](T entry, T& packed) {
    carries |= kernel::bit_cast<Bits>(std::fabs(entry)) + lowest_exponent_bit;
    packed = entry * scale;
  });
  return carries >> (8 * sizeof(Bits) - 1) == 0;
}

}  // namespace softwarp::cpu
