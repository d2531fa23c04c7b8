// Builds an instruction set's table of kernels from its lanes.
//
// Besides what kernel/lanes.h lists, the lanes of a CPU have `registers`, their number, and
// `transpose`. They are declared in an unnamed namespace, which keeps each instantiation inside
// its translation unit.
#pragma once

#include "cpu/isa/matrix_tiles.h"
#include "cpu/isa/series_tiles.h"

namespace softwarp::cpu {

template <class Layout, template <class> class Of, class T = typename Layout::T>
constexpr MetricKernels<T> metric_kernels() {
  using Metric = Of<typename Layout::Lanes>;
  return {cost_tile<Layout, Metric, T>, gradient_tile<Layout, Metric, T>, Metric::gain,
          Metric::tagged};
}

template <class Layout, class Cell, bool Divide, class T = typename Layout::T>
constexpr CellKernels<T> cell_kernels() {
  return {forward_tile<Layout, Cell, T>, backward_tile<Layout, Cell::Weight::size, Divide, T>};
}

template <class Layout, int Directions, class T = typename Layout::T>
constexpr LayoutKernels<T> layout_kernels() {
  using L = typename Layout::Lanes;
  if constexpr (Directions > 0) {
    LayoutKernels<T> kernels = layout_kernels<Layout, Directions - 1>();
    kernels.soft[Directions] = cell_kernels<Layout, kernel::JetCell<L, Directions>, false>();
    return kernels;
  } else {
    return {
        cell_kernels<Layout, kernel::HardCell<L>, false>(),
        cell_kernels<Layout, kernel::SinglePathCell<L>, false>(),
        cell_kernels<Layout, kernel::SoftCell<L, false, false>, true>(),
        {cell_kernels<Layout, kernel::SoftCell<L, true, false>, true>()},
        {metric_kernels<Layout, kernel::SquaredEuclidean>(),
         metric_kernels<Layout, kernel::Euclidean>(), metric_kernels<Layout, kernel::Manhattan>(),
         metric_kernels<Layout, kernel::Cosine>()}};
  }
}

template <class L, class T = typename L::Real>
constexpr Kernels<T> kernels_of() {
  static_assert(L::count <= max_lanes && tile_ticks % L::count == 0);
  Kernels<T> kernels{L::count,
                     L::unit,
                     layout_kernels<kernel::Skewed<L>, max_directions>(),
                     {},
                     forbid_tile<L, T>,
                     gather_tile<L, T>,
                     scatter_tile<L, T>,
                     tally_tile<L, T>};
  if constexpr (L::count > 1) kernels.across = layout_kernels<kernel::Across<L>, 0>();
  return kernels;
}

template <template <class> class Lanes>
constexpr InstructionSet instruction_set(const char* name) {
  return {name, kernels_of<Lanes<float>>(), kernels_of<Lanes<double>>()};
}

}  // namespace softwarp::cpu
