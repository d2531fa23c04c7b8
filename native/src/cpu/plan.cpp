#include "cpu/plan.h"

#include <cmath>

namespace softwarp::cpu {
namespace {

/// One tick before the band begins, the top lane picks up its first diagonal predecessor. The last
/// strip stops at the last cell.
kernel::Window ticks_of(const Grid& grid, Index s) {
  kernel::Window ticks{INT64_MAX, 0};
  const Index top = s * grid.strip_rows;
  for (int member = 0; member < grid.shapes(); ++member) {
    const kernel::Band& band = grid.band(member);
    if (top >= band.n) continue;
    const Index bottom = std::min(band.n, top + grid.strip_rows) - 1;
    ticks = {std::min(ticks.begin, std::max<Index>(band.row(top).begin - 1, 0)),
             std::max(ticks.end, band.row(bottom).end + grid.row_delay(bottom))};
  }
  return ticks;
}

}  // namespace

Plan::Plan(const Grid& grid, const ByteSizes& sizes, Way back, Index channels, int threads,
           detail::Buffer& buffer)
    : strips(buffer.array<Strip>(grid.strips + 1)) {
  Index ticks = 0;
  Index tiles = 0;
  kernel::Window written{0, 0};  // by the strip above
  for (Index s = 0; s <= grid.strips; ++s) {
    const bool past = s == grid.strips;
    const auto [first, last] = past ? kernel::Window{0, 0} : ticks_of(grid, s);
    strips[s] = {first, last, written.begin, std::max(last, written.end), 0, ticks, s == 0 || past};
    widest_edge = std::max(widest_edge, strips[s].columns());
    ticks += last - first;
    tiles += strips[s].tiles();
    written = {first - grid.skew, last - grid.skew};
  }

  if (back == Way::along_path && tiles <= single_panel / sizes.choices) {
    retained = Retained::choices;
    place_edges_in_ring(grid.strips, threads);
    for (Index s = 0; s < grid.strips; kept += strips[s++].tiles()) strips[s].kept = kept;
    return;
  }

  const bool backward = back != Way::none;
  // Across, the mass of one lane or another reaches most cells.
  const Needed of_wide_table = grid.across ? Needed::most : Needed::few;
  const Needed needed = ticks <= corridor_ticks * grid.strips ? Needed::all : of_wide_table;
  if (backward && ticks > most_kept_weights(needed, channels) / sizes.weights_tick) {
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
  const double budget = std::max(static_cast<double>(single_panel), std::sqrt(total * anchor));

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
