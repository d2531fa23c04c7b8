#include "cpu/series/wide.h"

namespace softwarp::cpu {
namespace {

/// Against a partner of more steps than this, packing a series is a small part of the work.
constexpr Index short_partner = 128;
constexpr double most_shared_bytes = 256 << 20;

/// With one tile to a strip, a row is in one patch. It is in no fewer if it has mass, as every row
/// has unless slack may leave it out.
bool has_whole_rows(const Grid& grid) {
  return grid.m + grid.skew <= tile_ticks && !grid.spare_rows;
}

template <class T>
Both<const T> for_reading(Both<T> both) {
  return {both.x, both.y};
}

}  // namespace

template <class T>
WideSteps<T>::WideSteps(const PackingPlan& plan, const Kernels<T>& whole)
    : kernels(whole), vectors((plan.channels + whole.lanes - 1) / whole.lanes), plan_(plan) {
  // An odd number of cache lines per step spreads the steps over the cache's sets.
  constexpr Index line = detail::cache_line / sizeof(T);
  const Index size = (vectors + (plan.unit_steps() ? unit_planes : 0)) * kernels.lanes;
  stride = ((size + line - 1) / line | 1) * line;
}

template <class T>
bool WideSteps<T>::copy(const Steps<const T>& series, T scale, T* steps) const {
  const Index spare = vectors * kernels.lanes - plan_.channels;
  for (Index step = 0; spare > 0 && step < series.count; ++step) {
    std::fill_n(steps + step * stride + plan_.channels, spare, T{0});
  }
  return cpu::pack(series, places(steps), scale);
}

template <class T>
bool WideSteps<T>::pack(const Steps<const T>& series, T scale, T* steps) const {
  if (!plan_.unit_steps()) return copy(series, scale, steps);
  const auto to_unit = kernels.wide_units.steps;
  if (series.channel_stride == 1 && series.channels == vectors * kernels.lanes) {
    return to_unit(blocks(series.count), series.data, series.step_stride, steps);
  }
  copy(series, 1, steps);
  return to_unit(blocks(series.count), steps, stride, steps);
}

template <class T>
void WideSteps<T>::pack_direction(const Steps<const T>& direction, T scale, const T* steps,
                                  T* packed) const {
  std::fill_n(packed, direction.count * stride, T{0});
  if (direction.data == nullptr) return;
  cpu::pack(direction, places(packed), scale);
  if (plan_.unit_steps()) kernels.wide_units.direction(blocks(direction.count), steps, packed);
}

template <class T>
SharedSteps<T>::SharedSteps(const detail::Task<T>& task, const PackingPlan& plan,
                            const Kernels<T>& kernels, detail::Buffer& buffer, Worker& worker) {
  if (!task.on_series() || !has_wide_gradients(plan.channels, kernels.lanes)) return;
  if (plan.metric.scaling == kernel::Scaling::by_pair) return;
  const WideSteps<T> form(plan, kernels);
  const detail::Batch& batch = task.batch;
  const auto is_shared = [&](const View<const T, 3>& all, Index partner_steps) {
    const double bytes = static_cast<double>(all.shape[0]) * static_cast<double>(all.shape[1]) *
                         static_cast<double>(form.stride * Index{sizeof(T)});
    return all.shape[0] <= batch.size / 2 && partner_steps <= short_partner &&
           bytes <= most_shared_bytes;
  };

  Both<T> steps{};
  buffer.allocate([&](detail::Arena& arena) {
    if (is_shared(task.x, batch.m)) {
      x_ = arena.take<const T*>(batch.x_count);
      steps.x = arena.take<T>(batch.x_count, batch.n, form.stride);
    }
    if (is_shared(task.y, batch.n)) {
      y_ = arena.take<const T*>(batch.y_count);
      steps.y = arena.take<T>(batch.y_count, batch.m, form.stride);
    }
  });

  const auto pack_all = [&](const View<const T, 3>& all, const View<const Index, 1>& lengths,
                            T* next, const T** packed) {
    for (Index k = 0; packed != nullptr && k < all.shape[0]; ++k) {
      const Index length = lengths.given() ? lengths(k) : all.shape[1];
      packed[k] = form.pack({all, k, length}, 1, next) ? next : nullptr;
      next += length * form.stride;
      worker.advance(length * form.vectors);
    }
  };
  pack_all(task.x, batch.x_lengths, steps.x, x_);
  pack_all(task.y, batch.y_lengths, steps.y, y_);
}

template <class T>
void Wide<T>::lay_out(const Grid& grid, const Sides<Input<T>>* inputs, detail::Arena& arena) {
  if (plan_.metric.tags() > 0) tags_ = planes_.take<T>(arena, 1);
  if (narrow_sums_) narrow_steps_ = planes_.take<T>(arena, plan_.channels);
  if (narrow_sums_ && plan_.directed) narrow_direction_ = planes_.take<T>(arena, plan_.channels);
  const auto take = [&](const Input<T>& input) {
    return arena.take<T>(input.steps.count, form_.stride);
  };
  const auto own = [&](const Input<T>& input) {
    return input.shared == nullptr ? take(input) : const_cast<T*>(input.shared);  // to be read
  };
  for (int member = 0; member < grid.group.size; ++member) {
    const auto& [rows, columns] = inputs[member];
    layers_[member] = {Both<T>{own(rows), own(columns)}};
    if (plan_.directed) layers_[member][direction_layer] = {take(rows), take(columns)};
  }
}

template <class T>
void Wide<T>::open(const Grid& grid, const Sides<Input<T>>* inputs, bool* valid) {
  planes_ = Planes::of<T>(grid);
  memory_.source.allocate([&](detail::Arena& arena) { lay_out(grid, inputs, arena); });
  planes_.clear(tags_, 1);

  for (int member = 0; member < grid.group.size; ++member) {
    const auto pack_side = [&](const Input<T>& input, T* steps, T* direction, bool of_rows) {
      if (input.shared == nullptr && !form_.pack(input.steps, input.scale, steps))
        valid[member] = false;
      if (plan_.directed)
        form_.pack_direction(input.direction, input.direction_scale, steps, direction);
      if (plan_.metric.tags() > 0) copy_tags(grid, member, input, of_rows);
    };
    const Both<T> steps = layers_[member][steps_layer];
    const Both<T> direction = layers_[member][direction_layer];
    valid[member] = true;
    pack_side(inputs[member].rows, steps.x, direction.x, true);
    pack_side(inputs[member].columns, steps.y, direction.y, false);
  }
  transpose(grid, steps_layer, narrow_steps_);
  transpose(grid, direction_layer, narrow_direction_);
}

/// Places past a member's steps get the nearest of them.
template <class T>
void Wide<T>::transpose(const Grid& grid, Layer layer, Both<T> planes) const {
  if (planes.x == nullptr) return;
  std::array<const T*, max_lanes> runs;
  for (Index vector = 0; vector < grid.strips * lane_rows; ++vector) {
    for (int lane = 0; lane < grid.lanes; ++lane) {
      const int member = std::min(grid.member(lane), grid.group.size - 1);
      const Index row = grid.row(vector / lane_rows, lane, static_cast<int>(vector % lane_rows));
      runs[lane] = layers_[member][layer].x + std::min(row, grid.band(member).n - 1) * form_.stride;
    }
    kernels_.interleave(runs.data(), plan_.channels, planes.x + vector * grid.lanes,
                        planes_.x_stride);
  }
  for (Index place = 0, first = 0; place < planes_.y_stride;
       place += grid.lanes, first += grid.across ? 1 : grid.lanes) {
    for (int lane = 0; lane < grid.lanes; ++lane) {
      const int member = std::min(grid.member(lane), grid.group.size - 1);
      const Index column = first - grid.lane_delay(lane);
      runs[lane] = layers_[member][layer].y +
                   std::clamp<Index>(column, 0, grid.band(member).m - 1) * form_.stride;
    }
    kernels_.interleave(runs.data(), plan_.channels, planes.y + place, planes_.y_stride);
  }
}

template <class T>
void Wide<T>::copy_tags(const Grid& grid, int member, const Input<T>& input, bool of_rows) {
  const Both<T> steps = layers_[member][steps_layer];
  const Index own_tag = (form_.vectors + tag_plane) * form_.kernels.lanes;
  planes_.places(grid, tags_, member, of_rows).each(input.steps.count, [&](Index step, T* tag) {
    *tag = plan_.unit_steps() ? (of_rows ? steps.x : steps.y)[step * form_.stride + own_tag]
                              : 1 / input.scale;
  });
}

template <class T>
Both<const T> Wide<T>::tags(const Grid& grid, const Tile& tile) const {
  return for_reading(planes_.at(grid, tile, tags_));
}

template <class T>
const LiveTicks<T>* Wide<T>::prune(const Tile& tile, const TileScratch<T>& scratch,
                                   const Alignment<T>& alignment, LiveTicks<T>& room) const {
  kernels_.prune(alignment, scratch.negligible, tile.ticks, room.begin, room.end);
  return &room;
}

/// Calls `visit(cells)` for the real cells of each lane in `ticks(lane)`, from the bottom lane up.
template <class T>
template <class Ticks, class Visit>
void Wide<T>::each_lane(const Grid& grid, const Tile& tile, const Ticks& ticks,
                        const Visit& visit) const {
  for (int lane = 0; lane < grid.lanes && grid.member(lane) < grid.group.size; ++lane) {
    const kernel::Band& band = grid.band(grid.member(lane));
    const Index row = grid.row(tile.strip, lane, 0);
    const Index column = tile.first - grid.lane_delay(lane);
    const kernel::Window wanted = ticks(lane);
    const Index begin = std::max({wanted.begin, -column, Index{0}});
    const Index end = std::min({wanted.end, band.m - column, Index{tile.ticks}});
    if (row >= band.n || begin >= end) continue;
    const auto rows = static_cast<int>(std::min<Index>(lane_rows, band.n - row));
    Cells cells{grid.member(lane),
                row,
                column + begin,
                begin * grid.slots + lane,
                {rows,
                 static_cast<int>(end - begin),
                 grid.lanes,
                 form_.vectors,
                 form_.stride,
                 {},
                 has_whole_rows(grid)}};
    visit(cells);
  }
}

template <class T>
Both<T> Wide<T>::corner(const Cells& cells, Layer layer) const {
  const auto [x, y] = layers_[cells.member][layer];
  return {x == nullptr ? nullptr : x + cells.row * form_.stride,
          y == nullptr ? nullptr : y + cells.column * form_.stride};
}

template <class T>
void Wide<T>::sums(const Grid& grid, const Tile& tile, TileScratch<T>& scratch,
                   const LiveTicks<T>* live, T* sums, T* products) const {
  // Under an alignment most cells of a tile have no mass, which only the wide form can skip.
  constexpr Index few_vectors = 3;
  if (narrow_sums_ && (live == nullptr || form_.vectors <= few_vectors)) {
    const MetricKernels<T>& metric = kernels_.metrics[static_cast<int>(plan_.metric_number)];
    return (grid.across ? metric.across : metric.skewed)
        .sums(planes_.tile(grid, tile, narrow_steps_, plan_.channels),
              for_reading(planes_.at(grid, tile, narrow_direction_)), sums, products);
  }
  std::fill_n(sums, tile.ticks * grid.slots, T{0});
  if (products != nullptr) std::fill_n(products, tile.ticks * grid.slots, T{0});
  const auto ticks = [&](int lane) -> kernel::Window {
    if (live != nullptr) return live->of(lane);
    if (!grid.banded) return {0, tile.ticks};
    const kernel::Window inside = scratch.windows.move_to(grid, tile.strip).of_lane(grid, lane);
    return {inside.begin - tile.first, inside.end - tile.first};
  };
  each_lane(grid, tile, ticks, [&](Cells& cells) {
    cells.patch.steps = for_reading(corner(cells, steps_layer));
    tile_kernels_.sums(cells.patch, for_reading(corner(cells, direction_layer)), sums + cells.place,
                       products == nullptr ? nullptr : products + cells.place);
  });
}

template <class T>
void Wide<T>::add_slopes(const Grid& grid, const Tile& tile, const LiveTicks<T>* live,
                         const T* pull, Layer from, Layer to) {
  const auto ticks = [&](int lane) { return live->of(lane); };
  each_lane(grid, tile, ticks, [&](Cells& cells) {
    cells.patch.steps = for_reading(corner(cells, from));
    tile_kernels_.add_slopes(cells.patch, pull + cells.place, corner(cells, to));
  });
}

template <class T>
void Wide<T>::open_gradients(const Grid& grid, Sides<bool> wanted) {
  memory_.sink.allocate([&](detail::Arena& arena) {
    const auto take = [&](bool is_wanted, Index count, bool as_zeros) -> T* {
      T* steps = is_wanted ? arena.take<T>(count, form_.stride) : nullptr;
      if (steps != nullptr && as_zeros) std::fill_n(steps, count * form_.stride, T{0});
      return steps;
    };
    for (int member = 0; member < grid.group.size; ++member) {
      for (int k = 0; k < plan_.gradient_layers(); ++k) {
        layers_[member][gradient_layer + k] = {
            take(wanted.rows, grid.band(member).n, !has_whole_rows(grid)),
            take(wanted.columns, grid.band(member).m, true)};
      }
    }
  });
}

template <class T>
void Wide<T>::finish_gradients(const Grid& grid) {
  for (int member = 0; member < grid.group.size; ++member) {
    const auto finish = [&](Index count, T* Both<T>::* side) {
      finish_gradient(plan_, form_.kernels.wide_units, form_.blocks(count), count * form_.stride,
                      layers_[member], side);
    };
    finish(grid.band(member).n, &Both<T>::x);
    finish(grid.band(member).m, &Both<T>::y);
  }
}

template <class T>
Places<T> Wide<T>::gradient(const Grid& /*grid*/, int member, bool of_rows) const {
  const Both<T> gradient = layers_[member][gradient_layer];
  return form_.places(of_rows ? gradient.x : gradient.y);
}

template class WideSteps<float>;
template class WideSteps<double>;
template class SharedSteps<float>;
template class SharedSteps<double>;
template class Wide<float>;
template class Wide<double>;

}  // namespace softwarp::cpu
