// Series as a source of costs, and their gradients as a sink. The costs are never stored whole.
#pragma once

#include "core/storage.h"
#include "cpu/source_sink.h"

namespace softwarp::cpu {

/// Copies of a group's series, or their gradients, laid out as SeriesTile wants them.
template <class T>
struct Packed {
  T* x = nullptr;  ///< [strip][plane][slot]
  T* y = nullptr;  ///< [plane][column][pitch], with room for the lanes to overrun both ends
  Index planes = 0;
  Index y_stride = 0;

  /// Allocates and zeroes the sides that are wanted.
  void reset(const Grid& grid, Index plane_count, bool with_x, bool with_y, detail::Buffer& buffer);

  [[nodiscard]] T* x_of(const Grid& grid, const Tile& tile) const {
    return x == nullptr ? nullptr : x + tile.strip * planes * grid.slots;
  }
  [[nodiscard]] T* y_of(const Grid& grid, const Tile& tile) const {
    return y == nullptr ? nullptr : y + tile.first * grid.pitch;
  }
};

template <class T>
class SeriesCosts final : public Source<T> {
 public:
  SeriesCosts(const detail::Task<T>& task, const Kernels<T>& kernels, detail::Buffer& buffer)
      : task_(task),
        metric_(kernel::MetricTraits::of(task.metric)),
        kernels_(kernels),
        buffer_(buffer) {}

  void open(const Grid& grid, bool* valid) override;
  void fill(const Grid& grid, const Tile& tile, TileScratch<T>& scratch, T* costs) const override;

 private:
  template <class>
  friend class SeriesGradients;

  [[nodiscard]] const MetricKernels<T>& metric_kernels(const Grid& grid) const {
    return kernels_.layout(grid.across).metrics[static_cast<int>(task_.metric)];
  }
  [[nodiscard]] SeriesTile<T> series_of(const Grid& grid, const Tile& tile) const {
    return {tile.ticks, channels_, packed_.y_stride, packed_.x_of(grid, tile),
            packed_.y_of(grid, tile)};
  }

  const detail::Task<T>& task_;
  Index channels_ = task_.channels();
  kernel::MetricTraits metric_;
  const Kernels<T>& kernels_;
  detail::Buffer& buffer_;
  Packed<T> packed_;
};

template <class T>
class SeriesGradients final : public Sink<T> {
 public:
  SeriesGradients(const SeriesCosts<T>& costs, const Gradients<T>& out, detail::Buffer& buffer)
      : costs_(costs), out_(out), buffer_(buffer) {}

  void open(const Grid& grid) override;
  void absorb(const Grid& grid, const Tile& tile, TileScratch<T>& scratch, T* alignment) override;
  void close(const Grid& grid, int member, Outcome outcome) override;

 private:
  const SeriesCosts<T>& costs_;
  const Gradients<T>& out_;
  detail::Buffer& buffer_;
  Packed<T> packed_;
};

}  // namespace softwarp::cpu
