#include "api/checks.h"

#include <algorithm>
#include <cmath>

#include "kernel/metrics.h"

namespace softwarp::detail {
namespace {

std::string tuple(const Index* values, std::size_t size) {
  std::string joined;
  for (std::size_t k = 0; k < size; ++k) joined += text(k == 0 ? "" : ", ", values[k]);
  return text("(", joined, size == 1 ? ",)" : ")");
}

/// The entries along the first axis that can differ: a broadcast one may be of any length.
template <std::size_t Rank>
Index distinct(const View<const Index, Rank>& view) {
  return view.strides[0] == 0 && view.shape[0] > 1 ? 1 : view.shape[0];
}

const char* metric_name(int number) {
  return kernel::MetricTraits::of(static_cast<Metric>(number)).name;
}

std::string metric_names() {
  std::string names = metric_name(0);
  for (int k = 1; k < kernel::metric_count; ++k) {
    names += text(k + 1 < kernel::metric_count ? ", " : " or ", metric_name(k));
  }
  return names;
}

}  // namespace

void Checks::gamma(double value) const {
  if (!std::isfinite(value) || value < 0) {
    refuse("gamma must be finite and not negative, got ", value);
  }
}

void Checks::alpha(double value) const {
  if (!(value >= 0 && value <= 1)) refuse("alpha must be from 0 to 1, got ", value);
}

void Checks::metric(int number) const {
  if (number >= 0 && number < kernel::metric_count) return;
  refuse("metric must be ", metric_names(), ", got ", number);
}

Metric Checks::metric(std::string_view name) const {
  for (int k = 0; k < kernel::metric_count; ++k) {
    if (name == metric_name(k)) return static_cast<Metric>(k);
  }
  refuse("metric must be ", metric_names(), ", got ", name);
}

kernel::MoveCosts Checks::moves(const Moves& given) const {
  double usual = 0;  // the weight of the first move that is allowed
  for (int k = 0; k < 3; ++k) {
    if (!std::isfinite(given.weights[k]) || given.weights[k] <= 0) {
      refuse("moves.weights[", k, "] must be positive and finite, got ", given.weights[k],
             "; to forbid a move, give it a penalty of +inf");
    }
    if (given.weights[k] > max_weight || given.weights[k] < 1 / max_weight) {
      refuse("moves.weights[", k, "] must be from ", 1 / max_weight, " to ", max_weight, ", got ",
             given.weights[k], "; to forbid a move, give it a penalty of +inf");
    }
    if (!(given.penalties[k] > -HUGE_VAL)) {
      refuse("moves.penalties[", k, "] must be finite, or +inf to forbid its move, got ",
             given.penalties[k]);
    }
    if (usual == 0 && given.penalties[k] < HUGE_VAL) usual = given.weights[k];
  }
  if (usual == 0) refuse("moves forbids all three moves; give one a finite penalty");
  const auto weight = [&](int k) {
    return given.penalties[k] < HUGE_VAL ? given.weights[k] : usual;
  };
  return {{weight(0), weight(1), weight(2)},
          {given.penalties[0], given.penalties[1], given.penalties[2]}};
}

kernel::Margins Checks::slack(const char* name, const Slack& given) const {
  if (given.begin < 0 || given.end < 0) {
    refuse(name, " must be 0 or more steps at each end, got (", given.begin, ", ", given.end, ")");
  }
  return {static_cast<std::int32_t>(std::min(given.begin, max_length)),
          static_cast<std::int32_t>(std::min(given.end, max_length))};
}

Batch Checks::series(const Shape& x, const Shape& y, const Options& options) const {
  steps("x", "steps", x[1]);
  steps("y", "steps", y[1]);
  if (x[2] != y[2]) refuse("x has ", x[2], " channels and y has ", y[2]);
  steps("x", "channels", x[2]);
  metric(static_cast<int>(options.metric));

  Batch batch;
  batch.x_count = x[0];
  batch.y_count = y[0];
  batch.n = x[1];
  batch.m = y[1];
  if (options.pairs.given()) {
    required("pairs", options.pairs, {options.pairs.shape[0], 2});
    if (options.pairs.shape[0] > 0 && (x[0] == 0 || y[0] == 0)) {
      refuse("pairs chooses among series, and x or y has none");
    }
    batch.pairs = options.pairs;
    batch.size = options.pairs.shape[0];
  } else if (x[0] == y[0] || x[0] == 1 || y[0] == 1) {
    batch.size = x[0] == 1 ? y[0] : x[0];
  } else {
    refuse("x has ", x[0], " series and y has ", y[0], "; they must match, or one be 1");
  }
  return completed(batch, options);
}

Batch Checks::costs(const Shape& cost, const Options& options) const {
  steps("cost", "rows", cost[1]);
  steps("cost", "columns", cost[2]);
  if (options.pairs.given()) refuse("pairs chooses among series, and cannot be used with costs");
  Batch batch;
  batch.size = batch.x_count = batch.y_count = cost[0];
  batch.n = cost[1];
  batch.m = cost[2];
  return completed(batch, options);
}

Batch Checks::completed(Batch batch, const Options& options) const {
  gamma(options.gamma);
  if (!std::isfinite(options.warp_penalty)) {
    refuse("warp_penalty must be finite, got ", options.warp_penalty);
  }
  if (options.threads < 0) refuse("threads must not be negative, got ", options.threads);
  if (options.band && *options.band < 0) {
    refuse("band must not be negative, got ", *options.band);
  }
  const bool fraction = options.band_fraction != 0;
  if (fraction && !(options.band_fraction > 0 && options.band_fraction < 1)) {
    refuse("band_fraction must be between 0 and 1, got ", options.band_fraction);
  }
  if (fraction && (options.band || options.ranges.given())) {
    refuse("band_fraction takes the place of band and ranges; give one of the three");
  }
  optional("x_lengths", options.x_lengths, {batch.x_count});
  optional("y_lengths", options.y_lengths, {batch.y_count});
  optional("the band's ranges", options.ranges, {batch.n, 2});

  batch.x_lengths = options.x_lengths;
  batch.y_lengths = options.y_lengths;
  batch.radius = {options.band.value_or(-1), options.band_fraction};
  batch.ranges = options.ranges;
  batch.x_slack = slack("x_slack", options.x_slack);
  batch.y_slack = slack("y_slack", options.y_slack);
  if (batch.ranges.given() && options.band) refuse("give band a radius or ranges, not both");
  if (batch.ranges.given() && batch.ragged()) {
    refuse(
        "the band's ranges are for one pair of lengths, so they cannot go with x_lengths or "
        "y_lengths; give band a radius or a fraction");
  }
  return batch;
}

void Checks::steps(const char* name, const char* noun, Index count) const {
  if (count == 0) refuse(name, " has no ", noun);
  if (count > max_length) {
    refuse(name, " has ", count, " ", noun, ", and the limit is ", max_length);
  }
}

void Checks::indices(const Batch& batch) const {
  lengths("x_lengths", batch.x_lengths, batch.n);
  lengths("y_lengths", batch.y_lengths, batch.m);
  for (Index k = 0; k < distinct(batch.pairs); ++k) {
    const Index x = batch.pairs(k, 0);
    const Index y = batch.pairs(k, 1);
    if (x < 0 || x >= batch.x_count || y < 0 || y >= batch.y_count) {
      refuse("pairs[", k, "] is (", x, ", ", y, "), but x has ", batch.x_count,
             " series and y has ", batch.y_count);
    }
  }
  if (batch.ranges.given()) ranges(batch);
}

void Checks::lengths(const char* name, const View<const Index, 1>& lengths, Index most) const {
  for (Index k = 0; k < distinct(lengths); ++k) {
    if (lengths(k) < 1 || lengths(k) > most) {
      refuse(name, "[", k, "] is ", lengths(k), ", and must be from 1 to ", most);
    }
  }
}

void Checks::ranges(const Batch& batch) const {
  using kernel::RangeFault;
  const kernel::Band band = batch.band({0, 0, 0, batch.n, batch.m});
  for (Index i = 0; i < batch.n; ++i) {
    const kernel::Window row = band.row(i);
    const kernel::Window last = i == 0 ? kernel::Window{0, 0} : band.row(i - 1);
    const auto refuse_row = [&](const auto&... reason) {
      refuse("band[", i, "] is [", row.begin, ", ", row.end, "), which ", reason...);
    };
    switch (band.fault_in(i, batch.has_slack())) {
      case RangeFault::none: break;
      case RangeFault::outside: refuse_row("is not within [0, ", batch.m, ")"); break;
      case RangeFault::empty:
        refuse_row(batch.has_slack() ? "ends before it begins" : "is empty and leaves no path");
        break;
      case RangeFault::decreases:
        refuse_row("decreases from [", last.begin, ", ", last.end, ")");
        break;
      case RangeFault::unlinked: refuse_row("leaves no path: it must begin by ", last.end); break;
      case RangeFault::short_of_corner:
        refuse_row("leaves no path: it must end at ", batch.m);
        break;
    }
  }
}

void Checks::fits_self_terms(const Options& options) const {
  if (options.ranges.given()) {
    refuse(
        "the band's ranges are for x against y, and a divergence also compares each series with "
        "itself; give band a radius or a fraction");
  }
  if (!moves(options.moves).symmetric()) {
    refuse("a divergence must treat x and y alike; give moves the same weight and penalty for x ",
           "alone and y alone, or use soft_dtw");
  }
  const kernel::Margins x = slack("x_slack", options.x_slack);
  const kernel::Margins y = slack("y_slack", options.y_slack);
  if (x.begin != y.begin || x.end != y.end) {
    refuse(
        "a divergence must treat x and y alike; make x_slack and y_slack equal, or use soft_dtw");
  }
}

void Checks::fits_dilate(const Options& options) const {
  if (slack("x_slack", options.x_slack).any() || slack("y_slack", options.y_slack).any()) {
    refuse("x_slack and y_slack must be 0, as its timing term compares whole series");
  }
  if (moves(options.moves).weighting() != kernel::Weighting::ones) {
    refuse("moves must have weights of 1, as its timing term needs the probability of each match");
  }
}

void Checks::directions(const void* views, int count) const {
  if (count < 0 || count > max_directions) {
    refuse("got ", count, " directions, and the limit is ", max_directions,
           ", which gives derivative ", max_directions + 1);
  }
  if (count > 0 && views == nullptr) refuse("directions is null");
}

void Checks::workspace(const cuda::Launch& launch, std::size_t needed) const {
  const std::size_t given = launch.workspace == nullptr ? 0 : launch.workspace_bytes;
  if (needed > given) {
    refuse("the workspace has ", given, " bytes, and must have at least ", needed,
           "; cuda::sizing() gives its size");
  }
  if (reinterpret_cast<std::uintptr_t>(launch.workspace) % sizeof(double) != 0) {
    refuse("the workspace is not aligned to 8 bytes");
  }
}

void Checks::required_values(const char* name, const Values& values, Index size) const {
  if (values.given()) optional_values(name, values, size);
  else required(name, values.doubles, {size});
}

void Checks::optional_values(const char* name, const Values& values, Index size) const {
  optional(name, values.floats, {size});
  optional(name, values.doubles, {size});
}

void Checks::addressable(const char* name, const void* data, std::size_t item, const Index* shape,
                         const Index* strides, std::size_t rank) const {
  double elements = 1;
  double span = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0) refuse(name, " has a negative extent: ", tuple(shape, rank));
    const auto extent = static_cast<double>(shape[axis]);
    elements *= extent;
    span += (extent - 1) * std::fabs(static_cast<double>(strides[axis]));
  }
  if (elements == 0) return;
  if (std::fmax(elements, span) * static_cast<double>(item) >= 0x1p62) {
    refuse(name, " is too large to address: shape ", tuple(shape, rank), ", strides ",
           tuple(strides, rank));
  }
  if (data == nullptr) refuse(name, " has shape ", tuple(shape, rank), " and no data");
  if (reinterpret_cast<std::uintptr_t>(data) % item != 0) {
    refuse(name, " is not aligned to its ", item, "-byte elements");
  }
}

void Checks::writable(const char* name, const Index* shape, const Index* strides,
                      std::size_t rank) const {
  if (std::find(shape, shape + rank, 0) != shape + rank) return;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) {
      refuse(name, " is an output, and cannot repeat its elements: shape ", tuple(shape, rank),
             ", strides ", tuple(strides, rank));
    }
  }
}

void Checks::wrong_shape(const char* name, const Index* got, const Index* wanted,
                         std::size_t rank) const {
  refuse(name, " must have shape ", tuple(wanted, rank), ", got ", tuple(got, rank));
}

}  // namespace softwarp::detail
