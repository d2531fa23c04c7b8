// What the forward pass keeps for the backward pass, and where.
//
//   a value alone   only the edges between the strips under way: O(m)
//   a hard path     the same, and two bits for each cell, unless they would make it a huge pair
//   a small pair    all its weights, which stay in the cache. So do pairs that go across
//   a larger one    each edge, and the front at which each tile starts. The backward pass
//                   recomputes a tile's weights, if any mass reaches it, while they fit in L1
//   a huge one      the same for one panel of strips at a time, and the edge above each panel, from
//                   which the backward pass sweeps that panel again: O(m sqrt(n))
#pragma once

#include "core/storage.h"
#include "cpu/grid.h"

namespace softwarp::cpu {

enum class Retained : std::uint8_t { nothing, choices, weights, fronts };

/// What the backward pass needs.
enum class Way : std::uint8_t { none, along_path, by_mass };

struct Strip {
  Index first;  ///< its ticks are [first, last)
  Index last;
  Index origin;  ///< the edge above it has the columns [origin, end)
  Index end;
  Index edge;  ///< where that edge lies, in columns
  Index kept;  ///< where its weights lie, in ticks, or its fronts or choices, in tiles
  bool opens_panel;

  [[nodiscard]] Index tiles() const { return (last - first + tile_ticks - 1) / tile_ticks; }
  [[nodiscard]] Index columns() const { return end - origin; }
};

/// In bytes.
struct ByteSizes {
  Index edge_column;
  Index weights_tick;
  Index front;
  Index choices;  ///< of a tile
};

/// About how many ticks of a strip carry mass. The backward pass skips the others.
inline constexpr Index corridor_ticks = 128;

/// In bytes: the most that a table keeps of its choices, or of its edges and fronts, in one piece.
inline constexpr Index single_panel = Index{64} << 20;

/// How many of a table's weights the backward pass is likely to need.
enum class Needed : std::uint8_t { few, most, all };

/// In bytes. Weights that fit in the L2 cache are quicker to keep than to compute again. Keeping
/// pays even from L3 if the costs have many channels, or if all will be needed. Other cores use L3
/// too, so weights that are cheap, and partly wasted, get only a share of it.
constexpr Index most_kept_weights(Needed needed, Index channels) {
  constexpr Index in_l2 = Index{384} << 10;
  constexpr Index share_of_l3 = Index{12} << 20;
  constexpr Index in_l3 = Index{24} << 20;
  constexpr Index many_channels = 16;
  if (needed == Needed::few) return std::min(in_l3, in_l2 * (1 + channels / 4));
  return needed == Needed::most && channels < many_channels ? share_of_l3 : in_l3;
}

struct Plan {
  /// One more follows the last strip, to hold the edge below that.
  Strip* strips;
  Retained retained = Retained::nothing;
  Index widest_edge = 0;
  Index edge_columns = 0;
  Index kept = 0;  ///< ticks or tiles

  Plan(const Grid& grid, const ByteSizes& sizes, Way back, Index channels, int threads,
       detail::Buffer& buffer);

 private:
  void place_edges_in_ring(Index count, int threads);
  void place_in_panels(Index count, const ByteSizes& sizes);
};

}  // namespace softwarp::cpu
