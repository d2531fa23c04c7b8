#include "cpu/series/narrow.h"

namespace softwarp::cpu {

template <class T>
const NarrowKernels<T>& Narrow<T>::tile_kernels(const Grid& grid) const {
  const MetricKernels<T>& metric = kernels_.metrics[static_cast<int>(plan_.metric_number)];
  return grid.across ? metric.across : metric.skewed;
}

template <class T>
NarrowTile<T> Narrow<T>::tile_in(Layer layer, const Grid& grid, const Tile& tile) const {
  return planes_.tile(grid, tile, layers_[layer], plan_.channels);
}

template <class T>
StepBlocks Narrow<T>::blocks(Index plane_stride) const {
  return {plane_stride / kernels_.lanes, kernels_.lanes, plan_.channels, plane_stride};
}

template <class T>
void Narrow<T>::open(const Grid& grid, const Sides<Input<T>>* inputs, bool* valid) {
  planes_ = Planes::of<T>(grid);
  const Index count = plan_.channels + (plan_.unit_steps() ? unit_planes : plan_.metric.tags());
  Both<T>& steps = layers_[steps_layer];
  Both<T>& direction = layers_[direction_layer];
  memory_.source.allocate([&](detail::Arena& arena) {
    steps = planes_.take<T>(arena, count);
    if (plan_.directed) direction = planes_.take<T>(arena, count);
  });
  planes_.clear(steps, count);
  planes_.clear(direction, count);

  for (int member = 0; member < grid.group.size; ++member) {
    const auto pack_side = [&](const Input<T>& input, bool of_rows) {
      const Places<T> places = planes_.places(grid, steps, member, of_rows);
      if (plan_.metric.scaling == kernel::Scaling::by_pair) {
        const Index tag = plan_.channels * places.channel_stride;
        places.each(input.steps.count,
                    [&](Index /*step*/, T* place) { place[tag] = 1 / input.scale; });
      }
      if (input.direction.data != nullptr) {
        pack(input.direction, planes_.places(grid, direction, member, of_rows),
             input.direction_scale);
      }
      return pack(input.steps, places, input.scale);
    };
    valid[member] =
        pack_side(inputs[member].rows, true) && pack_side(inputs[member].columns, false);
  }

  if (!plan_.unit_steps()) return;
  const UnitKernels<T>& units = kernels_.narrow_units;
  units.steps(blocks(planes_.x_stride), steps.x, grid.lanes, steps.x);
  units.steps(blocks(planes_.y_stride), steps.y, grid.lanes, steps.y);
  if (!plan_.directed) return;
  units.direction(blocks(planes_.x_stride), steps.x, direction.x);
  units.direction(blocks(planes_.y_stride), steps.y, direction.y);
}

template <class T>
Both<const T> Narrow<T>::tags(const Grid& grid, const Tile& tile) const {
  if (plan_.metric.tags() == 0) return {};
  const auto [x, y] = planes_.at(grid, tile, layers_[steps_layer], plan_.channels + tag_plane);
  return {x, y};
}

template <class T>
void Narrow<T>::sums(const Grid& grid, const Tile& tile, TileScratch<T>& /*scratch*/,
                     const LiveTicks<T>* /*live*/, T* sums, T* products) const {
  tile_kernels(grid).sums(tile_in(steps_layer, grid, tile),
                          tile_in(direction_layer, grid, tile).steps, sums, products);
}

template <class T>
void Narrow<T>::add_slopes(const Grid& grid, const Tile& tile, const LiveTicks<T>* /*live*/,
                           const T* pull, Layer from, Layer to) {
  tile_kernels(grid).add_slopes(tile_in(from, grid, tile), pull,
                                planes_.at(grid, tile, layers_[to]));
}

template <class T>
void Narrow<T>::open_gradients(const Grid& /*grid*/, Sides<bool> wanted) {
  Both<T>* gradients = &layers_[gradient_layer];
  memory_.sink.allocate([&](detail::Arena& arena) {
    for (int k = 0; k < plan_.gradient_layers(); ++k) {
      gradients[k] = planes_.take<T>(arena, plan_.channels, wanted);
    }
  });
  for (int k = 0; k < plan_.gradient_layers(); ++k) planes_.clear(gradients[k], plan_.channels);
}

template <class T>
void Narrow<T>::finish_gradients(const Grid& /*grid*/) {
  const auto finish = [&](Index stride, T* Both<T>::* side) {
    finish_gradient(plan_, kernels_.narrow_units, blocks(stride), plan_.channels * stride, layers_,
                    side);
  };
  finish(planes_.x_stride, &Both<T>::x);
  finish(planes_.y_stride, &Both<T>::y);
}

template <class T>
Places<T> Narrow<T>::gradient(const Grid& grid, int member, bool of_rows) const {
  return planes_.places(grid, layers_[gradient_layer], member, of_rows);
}

template class Narrow<float>;
template class Narrow<double>;

}  // namespace softwarp::cpu
