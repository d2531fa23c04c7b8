// What a call computes, and how it may use the machine.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>

#include "softwarp/view.h"

namespace softwarp {

class Workspace;

/// The most steps that a series may have.
inline constexpr Index max_length = (Index{1} << 30) - 1;

/// The most directions that derivative_from_cost takes, which gives the fifth derivative.
inline constexpr int max_directions = 4;

/// The largest weight of a move. A float holds its product with the slope of any finite cost.
inline constexpr double max_weight = 1e18;

/// The cost of matching two steps. Where a metric has no derivative, its gradient is 0.
enum class Metric : std::uint8_t {
  sqeuclidean,  ///< not halved
  euclidean,
  manhattan,
  cosine,  ///< 1 - cos, and 1 if either step is zero
  gak,     ///< d + log(2 - exp(-d)) for d = sqeuclidean / 2: the global alignment kernel's
};

/// What each move costs as it enters (i, j): its weight times C(i, j), plus its penalty. They are
/// in the order diagonal, x alone, y alone. The cell in which a path starts costs C(i, j) once.
struct Moves {
  /// From 1 / max_weight to max_weight.
  std::array<double, 3> weights{1, 1, 1};

  /// +inf forbids a move.
  std::array<double, 3> penalties{0, 0, 0};

  /// The diagonal counts twice, so that all paths have one total weight.
  static constexpr Moves symmetric2() { return {{2, 1, 1}, {0, 0, 0}}; }

  /// x never moves alone: each step of y is matched with one step of x.
  static constexpr Moves monotonic() {
    return {{1, 1, 1}, {0, std::numeric_limits<double>::infinity(), 0}};
  }
};

/// How many steps of a series a path may leave out, at its beginning and at its end.
struct Slack {
  Index begin = 0;
  Index end = 0;

  /// Any number of steps.
  static constexpr Index any = std::numeric_limits<Index>::max();
};

/// The tag is the version in which it last grew. It is in the symbol of each function that takes
/// options, so a program that was compiled with fewer fields fails to load, and is not misread.
struct [[gnu::abi_tag("v0_2")]] Options {
  /// The smoothing: finite and not negative. 0 gives hard DTW.
  double gamma = 1.0;

  /// Ignored where the costs are given.
  Metric metric = Metric::sqeuclidean;

  /// Added for each move that is not diagonal.
  double warp_penalty = 0.0;

  /// Keeps the cells within this many steps of the diagonal, counted on the longer series. It is a
  /// whole number: for a part of the length, see `band_fraction`.
  std::optional<Index> band;

  /// Any other window, in place of `band`: (n, 2) non-decreasing [begin, end) columns per row. With
  /// slack it may miss the corners, and its first and last rows may be empty.
  View<const Index, 2> ranges;

  /// The steps in use, one entry per series (or per cost matrix). Padding is never read.
  View<const Index, 1> x_lengths;
  View<const Index, 1> y_lengths;

  /// (pairs, 2) indices into x and y. Without it series k meets series k, or the only one.
  View<const Index, 2> pairs;

  /// The most threads to use; 0 stands for available_threads().
  int threads = 0;

  /// Memory to reuse. Without it the call allocates its own.
  Workspace* workspace = nullptr;

  /// Called on the calling thread about 20 times a second, with `poll_context`. An exception
  /// that it throws ends the call, and reaches the caller.
  void (*poll)(void*) = nullptr;
  void* poll_context = nullptr;

  /// "scalar", "avx2", "avx512", "neon", or "" for the best that the processor has. Null follows
  /// the environment variable SOFTWARP_ISA as it stood at the first call.
  const char* isa = nullptr;

  // NOLINTBEGIN(readability-redundant-member-init): or -Wextra warns where they are left out
  /// If these leave no path, the value is +inf. A divergence needs them to treat x and y alike.
  Moves moves{};
  Slack x_slack{};
  Slack y_slack{};  ///< {Slack::any, Slack::any} finds x inside y
  // NOLINTEND(readability-redundant-member-init)

  /// In place of `band`, gives each pair the radius floor(band_fraction * max(n, m) + 0.5). It is
  /// below 1, and 0 is no band.
  double band_fraction = 0.0;
};

/// Where the derivatives of each pair's value go. Only those that are given are computed.
template <class T>
struct Gradients {
  View<T, 3> x;  ///< (pairs, n, channels)
  View<T, 3> y;  ///< (pairs, m, channels)
  Values gamma;
  Values warp_penalty;
};

/// The same, for a value computed from costs.
template <class T>
struct CostGradients {
  View<T, 3> cost;  ///< (pairs, n, m): the alignment
  Values gamma;
  Values warp_penalty;
};

namespace detail {

/// As many of the directions as a call can take.
template <class Element>
std::array<View<const Element, 3>, max_directions> read_only(const View<Element, 3>* directions,
                                                             int count) {
  std::array<View<const Element, 3>, max_directions> views;
  for (int k = 0; directions != nullptr && k < count && k < max_directions; ++k) {
    views[static_cast<std::size_t>(k)] = directions[k];
  }
  return views;
}

}  // namespace detail

}  // namespace softwarp
