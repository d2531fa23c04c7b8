// Builds an instruction set's table of kernels from its lanes.
//
// Besides what kernel/lanes.h lists, the lanes of a CPU have `registers`, their number, and
// `transpose`. They are declared in an unnamed namespace, which keeps each instantiation inside
// its translation unit.
#pragma once

#include "cpu/isa/matrix_tiles.h"
#include "cpu/isa/series_tiles.h"

namespace softwarp::cpu {

template <class Layout, bool Jets, class T = typename Layout::T>
constexpr LayoutKernels<T> layout_kernels() {
  using L = typename Layout::Lanes;
  LayoutKernels<T> kernels{};
  for (int k = 0; k < kernel::cell_kinds; ++k) {
    kernel::with_cell<L, false>(static_cast<kernel::CellKind>(k), [&](auto cell) {
      using Cell = decltype(cell);
      constexpr int terms = Cell::Weight::size;
      if constexpr (Jets || terms == 1) {
        kernels.cells[k] = {forward_tile<Layout, Cell, T>,
                            backward_tile<Layout, terms, !Cell::divided, T>};
      }
    });
  }
  for (int k = 0; k < kernel::metric_count; ++k) {
    kernel::with_metric<L>(static_cast<Metric>(k), [&](auto metric) {
      using Type = decltype(metric);
      kernels.metrics[k] = {cost_tile<Layout, Type, T>, gradient_tile<Layout, Type, T>};
    });
  }
  return kernels;
}

template <class L, class T = typename L::Real>
constexpr Kernels<T> kernels_of() {
  static_assert(L::count <= max_lanes && tile_ticks % L::count == 0);
  Kernels<T> kernels{L::count,
                     L::unit,
                     layout_kernels<kernel::Skewed<L>, true>(),
                     {},
                     forbid_tile<L, T>,
                     gather_tile<L, T>,
                     scatter_tile<L, T>,
                     tally_tile<L, T>};
  if constexpr (L::count > 1) kernels.across = layout_kernels<kernel::Across<L>, false>();
  return kernels;
}

template <template <class> class Lanes>
constexpr InstructionSet instruction_set(const char* name) {
  return {name, kernels_of<Lanes<float>>(), kernels_of<Lanes<double>>()};
}

}  // namespace softwarp::cpu
