// Builds an instruction set's table of kernels from its lanes.
//
// Besides what kernel/lanes.h lists, the lanes of a CPU have `registers`, their number, and `any`,
// `quiet`, `reduce`, `sum_each` and `transpose`, as in vector.h. They are declared in an unnamed
// namespace, which keeps each instantiation inside its translation unit.
#pragma once

#include <utility>

#include "cpu/isa/alignment_tiles.h"
#include "cpu/isa/end_cells.h"
#include "cpu/isa/forward_tiles.h"
#include "cpu/isa/matrix_tiles.h"
#include "cpu/isa/metric_tiles.h"
#include "cpu/isa/narrow_tiles.h"
#include "cpu/isa/unit_steps.h"
#include "cpu/isa/wide_tiles.h"

namespace softwarp::cpu {

template <class Layout, class Doubles, kernel::CellKind Kind, bool AllJets,
          class T = typename Layout::T>
constexpr CellKernels<T> cell_kernels() {
  using L = typename Layout::Lanes;
  using Cell = kernel::CellOf<L, Kind, kernel::Weights::terms>;
  constexpr int terms = Cell::Weight::size;
  constexpr bool common = has_every_layout(__builtin_ctz(terms));
  CellKernels<T> kernels{};
  if constexpr (common || AllJets) {
    kernels.forward = forward_tile<Layout, Kind, T>;
    kernels.backward = backward_tile<Layout, terms, !Cell::divided, Cell::general, T>;
    if constexpr (Cell::general) kernels.choose_ends = choose_ends<Doubles, terms, T>;
  }
  if constexpr (common && !Cell::general) kernels.tally = tally_tile<L, terms, !Cell::divided, T>;
  return kernels;
}

template <class L, class Metric, bool Whole, class T = typename L::Real>
constexpr MetricKernels<T> metric_kernels() {
  using Sum = typename Metric::Sum;
  using Skewed = kernel::Skewed<L>;
  using Across = kernel::Across<L>;
  MetricKernels<T> kernels{{narrow_sums<Skewed, Sum, T>, narrow_slopes<Skewed, Sum, T>},
                           {},
                           {},
                           cost_tile<L, Metric, T>,
                           change_tile<L, Metric, T>,
                           pull_tile<L, Metric, T>,
                           curved_pull_tile<L, Metric, T>};
  if constexpr (L::count > 1) {
    kernels.across = {narrow_sums<Across, Sum, T>, narrow_slopes<Across, Sum, T>};
  }
  if constexpr (Whole) kernels.wide = {wide_sums<L, Sum, T>, wide_slopes<L, Sum, T>};
  return kernels;
}

template <class Units>
constexpr UnitKernels<typename Units::T> unit_kernels() {
  return {Units::steps, Units::direction, Units::gradient, Units::gradient_change};
}

/// The half of an instruction set leaves the rare jets to the `Whole`, and wide series too, as the
/// order of their sums depends on the number of lanes.
template <class L, class Doubles, bool Whole, int... Kinds, class T = typename L::Real>
constexpr Kernels<T> kernels_of(std::integer_sequence<int, Kinds...> /*kinds*/) {
  static_assert(L::count <= max_lanes && tile_ticks % L::count == 0);
  using kernel::CellKind;
  Kernels<T> kernels{};
  kernels.lanes = L::count;
  kernels.unit = L::unit;
  ((kernels.skewed[Kinds] = cell_kernels<kernel::Skewed<L>, Doubles, CellKind{Kinds}, Whole>()),
   ...);
  if constexpr (L::count > 1) {
    ((kernels.across[Kinds] = cell_kernels<kernel::Across<L>, Doubles, CellKind{Kinds}, false>()),
     ...);
  }
  for (int k = 0; k < kernel::metric_count; ++k) {
    kernel::with_metric<L>(static_cast<Metric>(k), [&](auto metric) {
      kernels.metrics[k] = metric_kernels<L, decltype(metric), Whole>();
    });
  }
  kernels.narrow_units = unit_kernels<UnitSteps<L, false>>();
  if constexpr (Whole) kernels.wide_units = unit_kernels<UnitSteps<L, true>>();
  kernels.with_mass = entries_with_mass<L, T>;
  kernels.forbid = forbid_tile<L, T>;
  kernels.gather = gather_tile<L, T>;
  kernels.scatter = scatter_tile<L, T>;
  kernels.add_scaled = add_scaled<L, T>;
  kernels.interleave = interleave<L, T>;
  kernels.lags = lag_tile<L, T>;
  kernels.blend = blend_tile<L, T>;
  kernels.weigh = weigh_tile<L, T>;
  kernels.prune = prune_tile<L, T>;
  return kernels;
}

template <template <class> class Lanes, bool Whole = true>
constexpr InstructionSet instruction_set(const char* name, const InstructionSet* half = nullptr) {
  constexpr std::make_integer_sequence<int, kernel::cell_kinds> kinds;
  return {name, kernels_of<Lanes<float>, Lanes<double>, Whole>(kinds),
          kernels_of<Lanes<double>, Lanes<double>, Whole>(kinds), half};
}

}  // namespace softwarp::cpu
