#include "cpu/plan.h"

#include <cmath>

namespace softwarp::cpu {
namespace {

// Weights that fit in the L2 cache are quicker to keep than to compute again. Pairs that go across
// are small, so mass reaches all of their tiles, and keeping pays even from L3.
constexpr Index cached_weights = Index{384} << 10;

constexpr double single_panel = 64 << 20;

}  // namespace

Plan::Plan(const Grid& grid, const ByteSizes& sizes, bool backward, int threads,
           detail::Buffer& buffer)
    : strips(buffer.array<Strip>(grid.strips + 1)) {
  const kernel::Band& band = grid.group.band;
  Index ticks = 0;
  Index origin = 0;
  for (Index s = 0; s < grid.strips; ++s) {
    // One tick before the band begins, the top lane picks up its first diagonal predecessor. The
    // last strip stops at the last cell, which leaves the value in its front.
    const Index bottom = std::min(grid.n, (s + 1) * grid.strip_rows) - 1;
    const Index first = std::max<Index>(band.row(s * grid.strip_rows).begin - 1, 0);
    const Index last = band.row(bottom).end + grid.row_delay(bottom);
    strips[s] = {first, last, origin, 0, ticks, s == 0, {}};
    widest_edge = std::max(widest_edge, last - origin);
    ticks += last - first;
    origin = first - grid.skew;
  }
  strips[grid.strips] = {grid.m, grid.m, origin, 0, 0, true, {}};
  widest_edge = std::max(widest_edge, grid.m - origin);

  if (backward && !grid.across && ticks > cached_weights / sizes.weights_tick) {
    retained = Retained::fronts;
    place_in_panels(grid.strips, sizes);
    return;
  }
  place_edges_in_ring(grid.strips, threads);
  if (backward) {
    retained = Retained::weights;
    kept = ticks;
  }
}

void Plan::place_edges_in_ring(Index count, int threads) {
  edge_columns = (threads + 1) * widest_edge;
  Index edge = 0;
  for (Index s = 0; s <= count; ++s) {
    strips[s].edge = edge;
    edge = edge + widest_edge == edge_columns ? 0 : edge + widest_edge;
  }
}

void Plan::place_in_panels(Index count, const ByteSizes& sizes) {
  const auto bytes = [&](const Strip& strip) {
    return static_cast<double>(strip.columns() * sizes.edge_column + strip.tiles() * sizes.front);
  };
  double total = 0;
  for (Index s = 0; s < count; ++s) total += bytes(strips[s]);

  // This budget spends as much on the edges above the panels as on one panel.
  const auto anchor = static_cast<double>(widest_edge * sizes.edge_column);
  const double budget = std::max(single_panel, std::sqrt(total * anchor));

  double used = 0;
  Index columns = 0;
  Index tiles = 0;
  for (Index s = 0; s < count; ++s) {
    Strip& strip = strips[s];
    if (used + bytes(strip) > budget) {
      strip.opens_panel = true;
      used = 0;
      columns = tiles = 0;
    }
    used += bytes(strip);
    strip.kept = tiles;
    tiles += strip.tiles();
    kept = std::max(kept, tiles);
    if (strip.opens_panel) continue;
    strip.edge = columns;
    columns += strip.columns();
    edge_columns = std::max(edge_columns, columns);
  }
  for (Index s = 0; s <= count; ++s) {
    if (!strips[s].opens_panel) continue;
    strips[s].edge = edge_columns;
    edge_columns += strips[s].columns();
  }
}

}  // namespace softwarp::cpu
