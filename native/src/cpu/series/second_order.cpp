#include "cpu/series/second_order.h"

namespace softwarp::cpu {

using detail::Measure;

namespace {

template <class T>
double entry_or_zero(const View<const T, 1>& view, const Pair& pair) {
  return view.given() ? view(pair.index) : 0;
}

}  // namespace

template <class T>
typename SecondOrder<T>::Shares SecondOrder<T>::shares_of(const Pair& pair) const {
  if (task_.measure == Measure::slope) return {0, 1};
  if (task_.measure != Measure::dilate) return {1, 1};
  const double alpha = task_.alpha(pair.index);
  return {alpha, (1 - alpha) / static_cast<double>(pair.n * pair.m)};
}

/// To the alignment, gamma moves as all costs and penalties would by -dgamma / gamma of themselves.
template <class T>
typename SecondOrder<T>::Stretch SecondOrder<T>::stretch_of(const Pair& pair) const {
  if (task_.measure != Measure::slope) return {task_.measure == Measure::dilate ? 0.0 : 1.0, 0};
  const double gamma = task_.gamma.given;
  return {gamma > 0 ? -entry_or_zero(task_.along.gamma, pair) / gamma : 0,
          entry_or_zero(task_.along.warp_penalty, pair)};
}

template <class T>
kernel::PerMove<T> SecondOrder<T>::penalty_direction(const Grid& grid, int member,
                                                     int /*k*/) const {
  const Stretch stretch = stretch_of(grid.group.members[member].pair);
  const double sideways = stretch.warp_penalty + stretch.scale * task_.warp_penalty.given;
  return kernel::per_move(
      [&](double own, double warp) {
        return static_cast<T>(scales_[member] * (stretch.scale * own + warp));
      },
      task_.moves.finite_penalties(), kernel::PerMove<double>{0, sideways, sideways});
}

/// Those that the sum of A * V leaves out. As this is a divergence's term, up and left are alike.
template <class T>
double SecondOrder<T>::penalties_paid(const Tally& tally) const {
  if (!task_.general) return 0;
  const kernel::PerMove<double> own = task_.moves.finite_penalties();
  return own.diagonal * tally.moves.diagonal +
         (own.up + task_.warp_penalty.given) * tally.side_moves;
}

/// A direction that reaches the root of the largest number is divided by that, so that the parts of
/// its product do not overflow before the whole does. Series that are scaled up by about that root
/// would make parts of a tiny one underflow, so it is scaled with them. Returns NaN for a direction
/// that is not finite.
template <class T>
T SecondOrder<T>::direction_scale(const Pair& pair) const {
  const T root = std::ldexp(T{1}, (kernel::Format<T>::bias + 1) / 2);
  bool finite = std::isfinite(entry_or_zero(task_.along.gamma, pair)) &&
                std::isfinite(entry_or_zero(task_.along.warp_penalty, pair));
  bool large = false;
  double most = std::max(std::fabs(entry_or_zero(task_.along.gamma, pair)),
                         std::fabs(entry_or_zero(task_.along.warp_penalty, pair)));
  const auto look_at = [&](const Steps<const T>& series, const Steps<const T>& direction) {
    for (Index step = 0; direction.data != nullptr && step < series.count; ++step) {
      const T size = direction.largest_in(step);
      const T length = plan_.unit_steps() ? series.largest_in(step) : 1;
      finite = finite && std::isfinite(size);
      most = std::max<double>(most, size);
      large = large || (length > 0 && size >= root * length);
    }
  };
  look_at({task_.x, pair.x, pair.n}, {task_.along.x, pair.x, pair.n});
  look_at({task_.y, pair.y, pair.m}, {task_.along.y, pair.y, pair.m});
  if (!finite) return kernel::Format<T>::nan;
  if (large) return 1 / root;
  const bool tiny = plan_.metric.scaling == kernel::Scaling::by_pair && most > 0 &&
                    most * std::sqrt(root) < std::min(task_.gamma.given, 1.0);
  return tiny ? root : 1;
}

template <class T>
void SecondOrder<T>::open(const Grid& grid, bool* valid) {
  for (int member = 0; member < grid.group.size; ++member) {
    scales_[member] = direction_scale(grid.group.members[member].pair);
  }
  series_.open(grid, scales_.data(), valid);

  for (int lane = 0; lane < grid.lanes; ++lane) {
    const int member = std::min(grid.member(lane), grid.group.size - 1);
    const Pair& pair = grid.group.members[member].pair;
    const Shares shares = shares_of(pair);
    valid[member] = valid[member] && scales_[member] > 0 && shares.mass >= 0 && shares.mass <= 1;
    gradient_.first_share[lane] = static_cast<T>(shares.mass);
    gradient_.second_share[lane] = static_cast<T>(shares.change * jet_factor_);
    gradient_.offset[lane] = 0;

    const Stretch stretch = stretch_of(pair);
    const double per_cost = task_.measure == Measure::slope ? stretch.scale : 0;
    const double sideways = stretch.warp_penalty + stretch.scale * task_.warp_penalty.given;
    const double offset = task_.general ? 0 : 2 * sideways;
    direction_.first_share[lane] = 1;
    direction_.second_share[lane] = static_cast<T>(scales_[member] * per_cost);
    direction_.offset[lane] = static_cast<T>(scales_[member] * offset);
  }
}

template <class T>
void SecondOrder<T>::lags(const Grid& grid, const Tile& tile, T* lags) const {
  std::array<T, max_lanes> first;
  for (int lane = 0; lane < grid.lanes; ++lane) {
    first[lane] =
        static_cast<T>(grid.row(tile.strip, lane, 0) - tile.first + grid.lane_delay(lane));
  }
  kernels_.lags(first.data(), tile.ticks, lags);
}

template <class T>
void SecondOrder<T>::sums_and_changes(const Grid& grid, const Tile& tile, TileScratch<T>& scratch,
                                      const LiveTicks<T>* live, T* sums, T* changes) const {
  packing_.sums(grid, tile, scratch, live, sums, plan_.directed ? changes : nullptr);
  if (plan_.directed) series_.metric().changes(series_.with_tags(grid, tile, sums), changes);
  else std::fill_n(changes, tile.ticks * grid.slots, T{0});
}

template <class T>
void SecondOrder<T>::fill(const Grid& grid, const Tile& tile, TileScratch<T>& scratch,
                          T* costs) const {
  if (task_.measure == Measure::mean_cost) {
    std::fill_n(costs, tile.ticks * grid.slots, T{0});
    return series_.forbid(grid, tile, scratch, costs);
  }
  if (task_.direction_count == 0) return series_.fill(grid, tile, scratch, costs);

  T* direction = costs + tile_ticks * grid.slots;
  if (task_.measure != Measure::slope) {
    series_.fill(grid, tile, scratch, costs);
    if (task_.measure == Measure::dilate) lags(grid, tile, direction);
    else kernels_.blend(direction_, costs, costs, tile.ticks, direction);
    return;
  }
  sums_and_changes(grid, tile, scratch, nullptr, costs, direction);
  if (!plan_.metric.plain_sum) series_.metric().costs(series_.with_tags(grid, tile, costs), costs);
  if (task_.along.gamma.given() || task_.along.warp_penalty.given()) {
    kernels_.blend(direction_, direction, costs, tile.ticks, direction);
  }
  series_.forbid(grid, tile, scratch, costs);
}

template <class T>
void SecondOrder<T>::open(const Grid& grid) {
  if (task_.wants_series_gradients()) series_.open(grid);
}

template <class T>
void SecondOrder<T>::absorb(const Grid& grid, const Tile& tile, TileScratch<T>& scratch,
                            const Alignment<T>& alignment) {
  LiveTicks<T> room;
  const LiveTicks<T>* live = packing_.prune(tile, scratch, alignment, room);
  const bool gradients = task_.wants_series_gradients();
  T* sums = scratch.spare;
  T* values = sums + tile_ticks * grid.slots;

  if (task_.measure == Measure::slope) {
    const bool weighs = task_.slopes.given();
    if (weighs || plan_.metric.bends) sums_and_changes(grid, tile, scratch, live, sums, values);
    if (weighs) kernels_.weigh(alignment.mass, values, tile.ticks, scratch.totals);
    if (!gradients) return;
    T* mass_change = values + tile_ticks * grid.slots;
    blend_gradient(grid, tile, alignment, mass_change);
    return add_hessian_product(grid, tile, live, sums, values, mass_change, alignment.mass);
  }

  if (task_.measure == Measure::dilate) {
    lags(grid, tile, values);
    if (gradients && plan_.metric.bends) packing_.sums(grid, tile, scratch, live, sums, nullptr);
  } else {
    packing_.sums(grid, tile, scratch, live, sums, nullptr);
    series_.metric().costs(series_.with_tags(grid, tile, sums), values);
    if (task_.warp_penalty.given != 0)
      kernels_.blend(direction_, values, values, tile.ticks, values);
  }
  kernels_.weigh(alignment.mass, values, tile.ticks, scratch.totals);
  if (!gradients) return;
  blend_gradient(grid, tile, alignment, alignment.mass);
  series_.add_gradients(grid, tile, live, sums, alignment.mass);
}

/// A cell without jets, which is hard or is blind to the costs, has no change.
template <class T>
void SecondOrder<T>::blend_gradient(const Grid& grid, const Tile& tile,
                                    const Alignment<T>& alignment, T* gradient) const {
  if (alignment.change != nullptr) {
    return kernels_.blend(gradient_, alignment.mass, alignment.change, tile.ticks, gradient);
  }
  Blend<T> mass_alone = gradient_;
  std::fill_n(mass_alone.second_share, grid.lanes, T{0});
  kernels_.blend(mass_alone, alignment.mass, alignment.mass, tile.ticks, gradient);
}

/// The change of A * slope(d) is A' * slope(d), and A times the change of the slope.
template <class T>
void SecondOrder<T>::add_hessian_product(const Grid& grid, const Tile& tile,
                                         const LiveTicks<T>* live, const T* sums, const T* changes,
                                         T* mass_change, T* mass) {
  if (!plan_.directed) return series_.add_gradients(grid, tile, live, sums, mass_change);
  if (!plan_.metric.plain_sum) {
    series_.metric().curved_pulls(series_.with_tags(grid, tile, sums), changes, mass_change, mass);
  }
  packing_.add_slopes(grid, tile, live, mass_change, steps_layer, gradient_layer);
  if (plan_.metric.linear)
    packing_.add_slopes(grid, tile, live, mass, direction_layer, curvature_layer);
  if (plan_.unit_steps())
    packing_.add_slopes(grid, tile, live, mass, steps_layer, plain_gradient_layer);
}

template <class T>
void SecondOrder<T>::settle(const Grid& grid) {
  if (task_.wants_series_gradients()) series_.settle(grid);
}

template <class T>
void SecondOrder<T>::close(const Grid& grid, int member, Findings& findings) {
  const Pair& pair = grid.group.members[member].pair;
  kernel::Result& result = findings.result;
  const Shares shares = shares_of(pair);
  const Tally tally = findings.tally;
  const double unscale = 1 / static_cast<double>(scales_[member]);
  const double factor = shares.change * jet_factor_ * unscale;
  Tally gradients{factor * findings.tally_change.entropy,
                  factor * findings.tally_change.side_moves};
  const bool finite = result.outcome == Outcome::finite;
  double other_number = 0;  // the slope, or the gradient in alpha

  switch (task_.measure) {
    case Measure::soft_dtw: break;
    case Measure::dilate: {
      const double shape = result.value;
      other_number = shape - findings.weighed / static_cast<double>(pair.n * pair.m);
      if (finite)
        result.value =
            (shares.mass == 0 ? 0 : shares.mass * shape) + shares.change * findings.weighed;
      gradients.add({shares.mass * tally.entropy, shares.mass * tally.side_moves});
      break;
    }
    case Measure::path_cost:
    case Measure::mean_cost:
      if (finite) result.value = infinity_for_nan(findings.weighed + penalties_paid(tally));
      if (result.value == kernel::Format<double>::infinity) result.outcome = Outcome::no_path;
      gradients.side_moves +=
          tally.side_moves + static_cast<double>(task_.general ? 0 : pair.n + pair.m);
      break;
    case Measure::slope:
      other_number = findings.weighed * unscale -
                     entry_or_zero(task_.along.gamma, pair) * tally.entropy +
                     entry_or_zero(task_.along.warp_penalty, pair) * tally.side_moves;
      break;
  }

  if (finite) other_number = infinity_for_nan(other_number);
  else other_number = result.outcome == Outcome::invalid ? kernel::Format<double>::nan : 0;
  task_.slopes.set(pair.index, other_number);
  task_.alpha_gradient.set(pair.index, other_number);
  findings.tally = {-infinity_for_nan(-gradients.entropy), infinity_for_nan(gradients.side_moves)};
  series_.deliver(grid, member, result.outcome, static_cast<T>(unscale));
}

template class SecondOrder<float>;
template class SecondOrder<double>;

}  // namespace softwarp::cpu
