// The backward kernel: recomputes the weights of each tile that has mass, and passes that mass on.
#pragma once

#include "cuda/device/sweeper.cuh"
#include "kernel/arrival.h"

namespace softwarp::cuda {

template <class T, int K, bool General>
class BackwardSweep {
 public:
  using TileBorders = typename Sweeper<T, K, General, true>::TileBorders;

  SOFTWARP_DEVICE explicit BackwardSweep(const Sweeper<T, K, General, true>& sweeper)
      : sweeper_(sweeper) {}

  SOFTWARP_DEVICE void run(kernel::Window ticks) {
    sweeper_.begin_strip();
    const Task<T>& task = sweeper_.job.task;
    const bool fresh = ticks.end == sweeper_.strip.last;
    const T* const saved = saved_carry();
    const int corner =
        !General && sweeper_.last_strip() ? slot_of_row(sweeper_.info.band.n - 1) : -1;
    const int seed = corner < 0 ? -1 : corner / warp_size * terms * warp_size + corner % warp_size;
    each_of_carry([&](T& mass, int place) { mass = fresh ? T(place == seed) : saved[place]; });
    if (task.wants_tally() && fresh) tally() = {0, 0};

    // The edge of mass is updated in place, as the forward one is.
    T* const edge = sweeper_.job.at(sweeper_.member, sweeper_.job.arrays.mass);
    const T* const checkpoints = sweeper_.checkpoints();
    const kernel::Window fed = columns_fed();
    for (int first = last_tile<T>(ticks); first >= ticks.begin; first -= tile_ticks<T>) {
      const Tile<T> tile = sweeper_.tile(first);
      const TileBorders borders(tile, sweeper_.info.band);
      const bool has_mass = receive(tile, borders, edge, fed);
      if (sweeper_.job.arrays.has_mass != nullptr && lane() == 0) tile.has_mass() = has_mass;
      if (has_mass) sweep_tile(tile, borders, checkpoints + sweeper_.checkpoint_offset(tile));
      else each_of_carry([](T& mass, int /*place*/) { mass = 0; });

      for (int k = lane(); k < tile.ticks * terms; k += warp_size) {
        const Index place = Index{first} * terms + k;
        if (place < sweeper_.info.band.m * terms)
          edge[place] = has_mass ? sweeper_.shared_memory.mass_above[k] : 0;
      }
    }

    save_carry();
  }

 private:
  static constexpr int terms = Sizes<T>(K).terms;
  using Mass = kernel::Pack<T, terms>;

  /// A tile's share of the tally.
  struct Sums {
    T side_moves;
    kernel::Counts<T> first;
    kernel::Counts<T> last;  ///< of a jet
  };

  /// This lane's, for the strip.
  [[nodiscard]] SOFTWARP_DEVICE Tally& tally() const {
    return sweeper_.of_strip(sweeper_.job.arrays.tallies, warp_size)[lane()];
  }

  template <class Visit>
  SOFTWARP_DEVICE void each_of_carry(const Visit& visit) {
    each_number(carry_, visit);
    each_number(carry_.rising, lane_rows + 1, visit);
  }

  [[nodiscard]] SOFTWARP_DEVICE T* saved_carry() const {
    return sweeper_.of_strip(sweeper_.job.arrays.carries, Sizes<T>(K).carry);
  }

  SOFTWARP_DEVICE void save_carry() {
    each_of_carry([saved = saved_carry()](T& mass, int place) { saved[place] = mass; });
  }

  /// The columns at which the strip below left mass.
  [[nodiscard]] SOFTWARP_DEVICE kernel::Window columns_fed() const {
    if (sweeper_.last_strip()) return {0, 0};
    const Strip next = Strip::of<T>(sweeper_.info.band, sweeper_.strip.number + 1);
    return {next.first, lesser<Index>(next.last, sweeper_.info.band.m)};
  }

  /// Puts the mass from below in shared memory. Returns whether any that enters the tile counts.
  SOFTWARP_DEVICE bool receive(const Tile<T>& tile, [[maybe_unused]] const TileBorders& borders,
                               const T* edge, kernel::Window fed) {
    const T limit = negligible_mass(sweeper_.job, sweeper_.info);
    bool has_mass = false;
    if constexpr (General) has_mass = borders.feed_mass(terms);
    const auto weigh = [&](T mass) { has_mass |= !(kernel::magnitude<Warp<T>>(mass) <= limit); };
    each_of_carry([&](T& mass, int /*place*/) { weigh(mass); });
    for (int k = lane(); k < tile.ticks * terms; k += warp_size) {
      const int column = tile.first - skew + k / terms;
      const bool inside = column >= fed.begin && column < fed.end;
      const T mass = inside ? edge[Index{column} * terms + k % terms] : 0;
      sweeper_.shared_memory.mass_below[k] = mass;
      weigh(mass);
    }

    // Unlike a warp's vote, this one also orders the last tile's use of memory before this one's.
    return __syncthreads_or(has_mass) != 0;
  }

  SOFTWARP_DEVICE void sweep_tile(const Tile<T>& tile, const TileBorders& borders, const T* kept) {
    // The registers cannot hold both the carry and the front of a large jet.
    constexpr bool few_registers = K > 2;
    if (few_registers) save_carry();

    const Task<T>& task = sweeper_.job.task;
    typename Sweeper<T, K, General, true>::Front front;
    each_number(front, [&](T& number, int place) { number = kept[place]; });
    for (int k = lane(); k < tile.ticks * sweeper_.live_parts(); k += warp_size) {
      sweeper_.shared_memory.above[k] = kept[Sizes<T>(K).front + k];
    }
    static_cast<void>(sweeper_.fill(tile));
    __syncwarp();
    sweeper_.advance(front, tile.ticks, borders);
    if (few_registers)
      each_of_carry([saved = saved_carry()](T& mass, int place) { mass = saved[place]; });
    sweep(tile.ticks, borders);
    __syncwarp();

    if (task.matrix.data != nullptr)
      matrix_alignment<K>(tile, sweeper_.shared_memory.windows, sweeper_.info.recurrence.parameters,
                          sweeper_.buffer());
    if constexpr (K == 0) {
      if (task.wants_series_gradients()) pass_to_series(tile);
      if (task.path.data != nullptr) note_path(tile, sweeper_.buffer());
    }
  }

  SOFTWARP_DEVICE void pass_to_series(const Tile<T>& tile) const {
    if (tile.job.arrays.tiles != nullptr) return copy_cells(sweeper_.buffer(), tile.stored());
    pull_alignment<1>(tile, sweeper_.buffer());
    add_gradients(tile, sweeper_.buffer(), {0, tile.job.task.channels()});
  }

  /// Replaces the weights in the buffer by the last term of the alignment.
  SOFTWARP_DEVICE void sweep(int ticks, const TileBorders& borders) {
    constexpr int unrolled = unrolled_ticks<T, K, General>;
    constexpr bool may_tally = K == 0 || General;
    Sums sums{};
    if (may_tally && sweeper_.job.task.wants_tally()) {
#pragma unroll 1
      while (ticks > 0) sweep_ticks<1, may_tally>(--ticks, borders, sums);
      const auto [diagonal, up, left] = (K == 0 ? sums.first : sums.last).moves;
      const double side_moves = General ? double{up} + left : sums.side_moves;
      return tally().add({sums.first.entropy, side_moves, {diagonal, up, left}});
    }
#pragma unroll 1
    while (unrolled > 1 && ticks % unrolled != 0) sweep_ticks<1, false>(--ticks, borders, sums);
#pragma unroll 1
    while (ticks > 0) sweep_ticks<unrolled, false>(ticks -= unrolled, borders, sums);
  }

  /// Does a cell's part of kernel::sweep_backward, given the weights that the forward sweep left.
  template <bool Tallies>
  SOFTWARP_DEVICE kernel::PerMove<Mass> visit(int tick, int row, const kernel::PerMove<Mass>& kept,
                                              Mass& mass,
                                              [[maybe_unused]] const TileBorders& borders,
                                              Sums& sums) const {
    using L = Warp<T>;
    T& alignment = sweeper_.buffer().own(tick, row);
    if constexpr (General) {
      if (borders.is_end(tick, row)) {
        const T* fed = borders.of_end(sweeper_.job.arrays.end_masses, terms, tick, row);
#pragma unroll
        for (int term = 0; term < terms; ++term) mass[term] += fed[term];
      }
      const auto arrival = kernel::Arrival<L, terms>::template of<false>(kept, mass[0]);
      if (Tallies) arrival.count(mass, sums.first, sums.last);
      alignment = arrival.alignment(mass, sweeper_.info.recurrence.parameters)[1];
      return arrival.moves;
    } else {
      if constexpr (Tallies) {
        sums.first.entropy = L::fma(mass[0], kernel::entropy_jet<L>(kept)[0], sums.first.entropy);
        sums.side_moves = L::fma(mass[0], kept.up[0] + kept.left[0], sums.side_moves);
      }
      alignment = mass[terms - 1];
      return kernel::unless_dead_end<L>(kept, mass[0]);
    }
  }

  template <int Ticks, bool Tallies>
  SOFTWARP_DEVICE void sweep_ticks(int first, const TileBorders& borders, Sums& sums) {
    using L = Warp<T>;
    auto& buffer = sweeper_.buffer();
    T below[Ticks * terms];
#pragma unroll
    for (int k = 0; k < Ticks * terms; ++k)
      below[k] = sweeper_.shared_memory.mass_below[first * terms + k];
    const auto weights = [&](int tick, int row) {
      kernel::PerMove<Mass> w;
#pragma unroll
      for (int term = 0; term < terms; ++term) {
        w.diagonal[term] = buffer.own(first + tick, row, term);
        w.up[term] = buffer.own(first + tick, row, terms + term);
        w.left[term] = buffer.own(first + tick, row, 2 * terms + term);
      }
      return w;
    };
    Cells<kernel::PerMove<Mass>, Ticks> loaded;
    if constexpr (K == 0)
      each_cell<Ticks>([&](int tick, int row) { loaded[tick][row] = weights(tick, row); });
#pragma unroll
    for (int tick = Ticks - 1; tick >= 0; --tick) {
      kernel::sweep_backward<kernel::Skewed<L>, unrolled_rows<K, General>, Mass, T>(
          carry_, 1, below + tick * terms,
          sweeper_.shared_memory.mass_above + (first + tick) * terms,
          [&](int /*tick*/, int row, Mass& mass) {
            return visit<Tallies>(first + tick, row,
                                  K == 0 ? loaded[tick][row] : weights(tick, row), mass, borders,
                                  sums);
          },
          [](Mass& /*mass*/) {});
    }
  }

  const Sweeper<T, K, General, true>& sweeper_;
  kernel::Carry<Mass> carry_;
};

/// Given no number of blocks, ptxas picks one of its own and spills to reach it.
template <class T, int K, bool General>
__global__ void __launch_bounds__(warp_size, 1)
    backward_kernel(const __grid_constant__ Job<T> job, const __grid_constant__ Wave wave) {
  const auto strips = static_cast<unsigned>(wave.strips);
  const Index member = blockIdx.x / strips;
  const Index strip = wave.first_strip + blockIdx.x % strips;
  const PairInfo<T>& info = job.info(member);
  if (info.outcome != Outcome::finite || strip >= strips_of(info.band.n)) return;
  if (!info.recurrence.has_derivative(K)) return;

  const Sweeper<T, K, General, true> sweeper(job, member, info, strip);
  const kernel::Window ticks = wave.ticks(sweeper.strip);
  if (ticks.begin < ticks.end) BackwardSweep<T, K, General>(sweeper).run(ticks);
}

}  // namespace softwarp::cuda
