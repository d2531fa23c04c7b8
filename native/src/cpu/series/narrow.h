// The narrow form of packing.h.
#pragma once

#include "cpu/series/packing.h"

namespace softwarp::cpu {

/// Where a group's steps lie in planes, each of which has one number per step.
///
///   rows      [plane][strip][slot]
///   columns   [plane][column][pitch], with room for the lanes to overrun both ends
struct Planes {
  Index x_stride = 0;
  Index y_stride = 0;

  template <class T>
  static Planes of(const Grid& grid) {
    // An odd number of cache lines per plane spreads the planes over the cache's sets.
    constexpr Index line = detail::cache_line / sizeof(T);
    const auto odd_lines = [](Index size) { return ((size + line - 1) / line | 1) * line; };
    const Index columns = grid.m + Index{2} * grid.skew + lane_rows;
    return {odd_lines(grid.strips * grid.slots), odd_lines(columns * grid.pitch)};
  }

  template <class T>
  [[nodiscard]] Places<T> places(const Grid& grid, Both<T> planes, int member, bool of_rows) const {
    if (of_rows) return {planes.x + grid.lane(member, 0), x_stride, grid.lanes, grid.skew};
    return {planes.y + grid.skew + member, y_stride, grid.pitch};
  }

  /// A plane at the first cell of a tile.
  template <class T>
  [[nodiscard]] Both<T> at(const Grid& grid, const Tile& tile, Both<T> planes,
                           Index plane = 0) const {
    return {planes.x == nullptr ? nullptr : planes.x + plane * x_stride + tile.strip * grid.slots,
            planes.y == nullptr ? nullptr : planes.y + plane * y_stride + tile.first * grid.pitch};
  }

  template <class T>
  [[nodiscard]] NarrowTile<T> tile(const Grid& grid, const Tile& tile, Both<T> planes,
                                   Index channels) const {
    const auto [x, y] = at(grid, tile, planes);
    return {tile.ticks, channels, x_stride, y_stride, {x, y}};
  }

  template <class T>
  Both<T> take(detail::Arena& arena, Index count, Sides<bool> wanted = {true, true}) const {
    return {wanted.rows ? arena.take<T>(count, x_stride) : nullptr,
            wanted.columns ? arena.take<T>(count, y_stride) : nullptr};
  }

  template <class T>
  void clear(Both<T> planes, Index count) const {
    if (planes.x != nullptr) std::fill_n(planes.x, count * x_stride, T{0});
    if (planes.y != nullptr) std::fill_n(planes.y, count * y_stride, T{0});
  }
};

template <class T>
class Narrow final : public Packing<T> {
 public:
  Narrow(const PackingPlan& plan, const Kernels<T>& kernels, detail::Scratch& memory)
      : plan_(plan), kernels_(kernels), memory_(memory) {}

  void open(const Grid& grid, const Sides<Input<T>>* inputs, bool* valid) override;
  [[nodiscard]] Both<const T> tags(const Grid& grid, const Tile& tile) const override;
  void sums(const Grid& grid, const Tile& tile, TileScratch<T>& scratch, const LiveTicks<T>* live,
            T* sums, T* products) const override;
  void add_slopes(const Grid& grid, const Tile& tile, const LiveTicks<T>* live, const T* pull,
                  Layer from, Layer to) override;
  void open_gradients(const Grid& grid, Sides<bool> wanted) override;
  void finish_gradients(const Grid& grid) override;
  [[nodiscard]] Places<T> gradient(const Grid& grid, int member, bool of_rows) const override;

 private:
  [[nodiscard]] const NarrowKernels<T>& tile_kernels(const Grid& grid) const;
  [[nodiscard]] NarrowTile<T> tile_in(Layer layer, const Grid& grid, const Tile& tile) const;
  [[nodiscard]] StepBlocks blocks(Index plane_stride) const;

  const PackingPlan& plan_;
  const Kernels<T>& kernels_;
  detail::Scratch& memory_;
  Planes planes_;
  Layers<T> layers_{};
};

}  // namespace softwarp::cpu
