#include "cuda/plan.h"

#include <algorithm>

namespace softwarp::cuda {
namespace {

/// Under the limit of a grid's first dimension.
constexpr Index most_blocks = Index{1} << 30;

/// What a launch costs, in the time of ticks.
constexpr double launch_ticks = 16;

/// The costs of about so many channels double the time of a sweep.
constexpr Index channels_per_sweep = 8;

/// For summed gradients, the members of a slice are sorted by comparing each with all others. So
/// many fill a device, and that still takes fewer instructions than sweeps of 24 steps.
constexpr Index most_sorted = 4096;

/// Partial sums are doubles, and are kept for a set of series with up to so many entries. A larger
/// set cannot have many pairs for each series.
constexpr double most_partial_entries = 1 << 21;

/// A smaller set gets more partial sums, until its entries are enough threads to fill a device.
constexpr double filling_entries = 1 << 17;
constexpr Index most_parts = 32;

template <class T>
Sums sums_of(const Task<T>& task, bool is_x, detail::Arena& arena) {
  const View<T, 3>& out = is_x ? task.gradients.x : task.gradients.y;
  if (!task.sums || !out.given()) return {};
  const auto [series, steps, channels] = out.shape;
  Sums sums{series, steps * channels + 1, task.batch.pairs.given() || series < task.batch.size};
  const double entries = static_cast<double>(series) * static_cast<double>(sums.entries);
  if (series >= task.batch.size || entries > most_partial_entries) return sums;
  while (sums.parts < most_parts && sums.keys() < task.batch.size &&
         entries * static_cast<double>(sums.parts) < filling_entries) {
    sums.parts *= 2;
  }
  sums.partial = arena.take<double>(sums.keys(), sums.entries);
  return sums;
}

/// Only the sweeps of Soft-DTW and its gradients can do without stored tiles.
template <class T>
int needed_planes(const Task<T>& task) {
  if (task.second_order()) return 1 + (task.directed() ? mass_plane : term_plane);
  return task.warped.given() ? 1 : 0;
}

/// The first number in the window for which `holds` does, as it does for all later ones.
template <class Predicate>
Index first_where(kernel::Window window, const Predicate& holds) {
  while (window.begin < window.end) {
    const Index middle = window.begin + (window.end - window.begin) / 2;
    if (holds(middle)) window.end = middle;
    else window.begin = middle + 1;
  }
  return window.begin;
}

}  // namespace

template <class T>
Plan<T>::Plan(const Task<T>& task, double budget)
    : task_(task),
      band_(kernel::Band::of_radius(
          task.batch.n, task.batch.m,
          task.batch.ragged() ? -1 : task.batch.radius.of(task.batch.n, task.batch.m))),
      strips_(strips_of(task.batch.n)),
      stored_planes_(needed_planes(task)) {
  detail::Arena head(nullptr);
  static_cast<void>(lay_out_head(head));
  head_bytes_ = head.used();
  budget -= head_bytes_;
  for (Index s = 0; s < (band_.everything() ? 1 : strips_); ++s) {
    const Strip strip = Strip::of<T>(band_, s);
    strip_ticks_ = std::max<Index>(strip_ticks_, strip.last - strip.first);
  }
  panel_strips_ = fitting_panel(budget);
  store_tiles_if_faster(budget);
  pair_bytes_ = pair_bytes(panel_strips_);
  members_ = divide_up(task.batch.size, slices(budget));
}

template <class T>
Index Plan<T>::slices(double budget) const {
  const Index strip_blocks =
      std::max({divide_up(strip_ticks_, tile_ticks<T>), task_.channels(), task_.warped.shape[2]});
  Index most =
      std::min(task_.batch.size, most_blocks / (strips_ * (stored_planes_ > 0 ? strip_blocks : 1)));
  if (task_.sums) most = std::min(most, most_sorted);
  const double room = std::min(budget / pair_bytes(panel_strips_), static_cast<double>(most));
  return divide_up(task_.batch.size, std::max<Index>(static_cast<Index>(room), 1));
}

/// Stored tiles make each slice of the batch faster, but may leave room for fewer pairs in one.
template <class T>
void Plan<T>::store_tiles_if_faster(double budget) {
  const Index channels = task_.channels();
  if (stored_planes_ > 0 || channels < channels_per_sweep || panel_strips_ < strips_) return;
  Plan storing = *this;
  storing.stored_planes_ = 1;
  if (storing.pair_bytes(strips_) <= budget &&
      storing.slices(budget) / slices(budget) <= channels / channels_per_sweep) {
    stored_planes_ = 1;
  }
}

/// The largest panel with which one pair fits, or else the one that needs least.
template <class T>
Index Plan<T>::fitting_panel(double budget) const {
  if (!task_.backward() || pair_bytes(strips_) <= budget) return strips_;

  // Edges fall as 1 / panel, and checkpoints and stored tiles grow with the panel.
  const Sizes<T> sizes(task_.direction_count);
  const auto edges = static_cast<double>(strips_ * band_.m) * sizes.parts;
  const int per_tile = sizes.checkpoint + stored_planes_ * tile_cells<T>;
  const auto kept = static_cast<double>(divide_up(strip_ticks_, tile_ticks<T>) * per_tile);
  const Index leanest = std::clamp<Index>(std::llround(std::sqrt(edges / kept)), 1, strips_);
  const auto too_large = [&](Index panel) { return pair_bytes(panel) > budget; };
  return too_large(leanest) ? leanest : first_where({leanest + 1, strips_}, too_large) - 1;
}

template <class T>
double Plan<T>::pair_bytes(Index panel_strips) const {
  detail::Arena measure(nullptr);
  static_cast<void>(lay_out(measure, panel_strips));
  return measure.used();
}

template <class T>
PerSeries<Sums> Plan<T>::lay_out_head(detail::Arena& arena) const {
  return {sums_of(task_, true, arena), sums_of(task_, false, arena)};
}

template <class T>
void Plan<T>::lay_out_series(detail::Arena& arena, Arrays<T>& arrays) const {
  const Index channels = task_.channels();
  const auto metric = kernel::MetricTraits::of(task_.metric);
  const bool unit = metric.scaling == kernel::Scaling::by_step;
  arrays.stride = {strips_ * strip_rows, divide_up(band_.m + y_margin, warp_size) * warp_size};
  arrays.direction_plane = channels + (unit ? step_planes : metric.tags());
  for (const bool is_x : {true, false}) {
    const auto planes = [&](Index count) { return arena.take<T>(count, arrays.stride.of(is_x)); };
    arrays.steps.of(is_x) = planes(arrays.direction_plane + (task_.directed() ? channels : 0));
    if (!(is_x ? task_.gradients.x : task_.gradients.y).given()) continue;
    arrays.gradients.of(is_x) = planes(channels);
    if (unit && task_.directed()) arrays.plain_gradients.of(is_x) = planes(channels);
    if (task_.sums)
      arrays.terms.of(is_x) = arena.take<T>((is_x ? band_.n : band_.m) * channels + 1);
  }
  if (task_.sums) arrays.sharing = arena.take<PerSeries<Sharing>>(1);

  arrays.stored_planes = stored_planes_;
  if (stored_planes_ == 0) return;
  arrays.tiles =
      arena.take<T>(arrays.panel_strips, arrays.strip_tiles, stored_planes_, tile_cells<T>);
  if (task_.wants_series_gradients() || task_.warped.given())
    arrays.has_mass = arena.take<bool>(arrays.panel_strips, arrays.strip_tiles);
}

template <class T>
Arrays<T> Plan<T>::lay_out(detail::Arena& arena, Index panel_strips) const {
  const Sizes<T> sizes(task_.direction_count);
  Arrays<T> arrays;
  arrays.panel_strips = panel_strips;
  arrays.strip_tiles = divide_up(strip_ticks_, tile_ticks<T>);

  arrays.info = arena.take<PairInfo<T>>(1);
  if (task_.on_series()) lay_out_series(arena, arrays);
  arrays.edges = arena.take<T>(divide_up(strips_, panel_strips), band_.m, sizes.parts);
  arrays.fronts = arena.take<T>(strips_, sizes.front);
  arrays.lowest = arena.take<T>(strips_);
  const detail::Batch& batch = task_.batch;
  arrays.most_ends =
      Index{1} + batch.x_slack.within(batch.n).end + batch.y_slack.within(batch.m).end;
  if (task_.general) arrays.end_states = arena.take<T>(arrays.most_ends, sizes.parts);
  if (!task_.backward()) return arrays;

  if (task_.general) arrays.end_masses = arena.take<T>(arrays.most_ends, sizes.terms);
  if (task_.needs_tally() || task_.second_order())
    arrays.totals = arena.take<Totals>(strips_, warp_size);
  if (task_.direction_count > 0) arrays.tile_buffers = arena.take<T>(strips_, sizes.buffer);
  if (task_.path.given()) arrays.visited = arena.take<kernel::Window>(band_.n);
  arrays.mass = arena.take<T>(band_.m, sizes.terms);
  arrays.carries = arena.take<T>(strips_, sizes.carry);
  arrays.checkpoints = arena.take<T>(panel_strips, arrays.strip_tiles, sizes.checkpoint);
  return arrays;
}

template <class T>
Job<T> Plan<T>::job(Index first_pair, std::byte* workspace) const {
  detail::Arena arena(workspace);
  const PerSeries<Sums> sums = lay_out_head(arena);
  return {task_,
          first_pair,
          std::min(members_, task_.batch.size - first_pair),
          lay_out(arena, panel_strips_),
          static_cast<Index>(pair_bytes_),
          sums};
}

template <class T>
void Plan<T>::poison_gaps(std::byte* workspace) const {
  if constexpr (detail::red_zone > 0) {
    detail::poison(workspace, static_cast<std::size_t>(bytes()));
    detail::Arena arena(workspace);
    static_cast<void>(lay_out_head(arena));
    for (Index member = 0; member < members_; ++member)
      static_cast<void>(lay_out(arena, panel_strips_));
  }
}

template <class T>
Index Plan<T>::whole_span() const {
  return (divide_up(band_.m, warp_size) + strips_) * warp_size;
}

template <class T>
Index Plan<T>::span(Index pairs, Index warps) const {
  if (strips_ == 1 || pairs >= warps) return whole_span();

  // A short span lets the last strip start early, and a long one takes few launches. Where the
  // pairs nearly fill the device by themselves, an early start gains nothing.
  const auto ticks = static_cast<double>(band_.m + strips_ * warp_size);
  const double soonest = std::sqrt(launch_ticks * ticks / static_cast<double>(strips_));
  const Index filling = strip_ticks_ / (4 * divide_up(warps, pairs));
  return divide_up(std::max<Index>(std::llround(soonest), filling), warp_size) * warp_size;
}

template <class T>
kernel::Window Plan<T>::waves(kernel::Window strips, Index span) const {
  const auto wave_at = [&](Index s, Index tick) { return (tick + s * (span + warp_size)) / span; };
  const Index last = strips.end - 1;
  return {wave_at(strips.begin, Strip::of<T>(band_, strips.begin).first),
          wave_at(last, Strip::of<T>(band_, last).last - 1) + 1};
}

template <class T>
Wave Plan<T>::wave(Index number, kernel::Window strips, Index span) const {
  const auto of_strip = [&](Index s) { return waves({s, s + 1}, span); };
  const Index begin = first_where(strips, [&](Index s) { return of_strip(s).end > number; });
  const Index end = first_where(strips, [&](Index s) { return of_strip(s).begin > number; });
  return {begin, static_cast<int>(end - begin), number * span, span};
}

template class Plan<float>;
template class Plan<double>;

}  // namespace softwarp::cuda
