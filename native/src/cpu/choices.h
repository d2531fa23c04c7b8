// The moves that the hard cell chose, in two bits for each cell, and the way back along them.
//
// A tile has a word for each slot and each side move, [row][up or left][lane], with a bit for each
// tick. The words lie in numbers, as all that a table keeps does.
#pragma once

#include "cpu/plan.h"
#include "cpu/source_sink.h"

namespace softwarp::cpu {

template <class T>
class Choices {
 public:
  Choices(const Grid& grid, const Plan& plan, T* words) : grid_(grid), plan_(plan), words_(words) {}

  static constexpr int per_slot = 2;

  /// Of the tile in which a strip has a tick.
  [[nodiscard]] T* of_tile(Index s, Index tick) const {
    const Strip& strip = plan_.strips[s];
    return words_ + (strip.kept + (tick - strip.first) / tile_ticks) * per_slot * grid_.slots;
  }

  /// Hands a sink a member's path. A start is a diagonal move from outside the matrix.
  void follow(int member, kernel::Place end, const kernel::PerMove<T>& weights,
              Sink<T>& sink) const {
    sink.open_path(grid_, member);
    for (auto [i, j] = end; i >= 0 && j >= 0;) {
      const Index s = grid_.strip_of(i);
      const Index tick = j + grid_.row_delay(i);
      const Strip& strip = plan_.strips[s];
      if (tick < strip.first || tick >= strip.last) return;  // only after an overflow to -inf

      const T* words =
          of_tile(s, tick) + (i & (lane_rows - 1)) * per_slot * grid_.lanes + grid_.lane(member, i);
      const auto from_here = [&](T word) {  // this tick's bit first, and zeros after the tile's
        const auto bits = kernel::bit_cast<typename kernel::Format<T>::Bits>(word);
        return std::uint64_t{bits} << (63 - ((tick - strip.first) & (tile_ticks - 1)));
      };
      if (const Index lefts = std::min<Index>(__builtin_clzll(~from_here(words[grid_.lanes])), j);
          lefts > 0) {
        sink.absorb_cells(grid_, member, i, {j + 1 - lefts, j + 1}, weights.left);
        j -= lefts;
        continue;
      }
      const bool up = from_here(words[0]) >> 63 != 0;
      const T diagonal = i > 0 && j > 0 ? weights.diagonal : 1;
      sink.absorb_cells(grid_, member, i--, {j, j + 1}, up ? weights.up : diagonal);
      if (!up) --j;
    }
  }

 private:
  const Grid& grid_;
  const Plan& plan_;
  T* words_;
};

}  // namespace softwarp::cpu
