// The backward kernel: recomputes the weights of each tile that has mass, and passes that mass on.
#pragma once

#include "cuda/device/sweeper.cuh"

namespace softwarp::cuda {

template <class T, int K>
class Returner {
 public:
  SOFTWARP_DEVICE explicit Returner(const Sweeper<T, K, true>& at) : at_(at) {}

  SOFTWARP_DEVICE void run(kernel::Window ticks) {
    at_.sit();
    const Task<T>& task = at_.job.task;
    const bool fresh = ticks.end == at_.strip.last;
    const T* const saved = saved_wake();
    const int corner = at_.last_strip() ? slot_of_row(at_.ledger.band.n - 1) : -1;
    const int seed = corner < 0 ? -1 : corner / warp_size * terms * warp_size + corner % warp_size;
    each_of_wake([&](T& mass, int place) { mass = fresh ? T(place == seed) : saved[place]; });
    Tally* const sums = task.tallies() ? at_.of_strip(at_.job.arrays.tallies, warp_size) : nullptr;
    if (sums != nullptr && !fresh) tally_ = sums[lane()];

    // The edge of mass is updated in place, as the forward one is.
    T* const edge = at_.job.at(at_.seat, at_.job.arrays.mass);
    const T* const checkpoints = at_.checkpoints();
    const kernel::Window fed = columns_fed();
    const T limit = negligible();
    for (auto first = static_cast<int>(ticks.end - 1) / tile_ticks<T> * tile_ticks<T>;
         first >= ticks.begin; first -= tile_ticks<T>) {
      const Tile<T> tile = at_.tile(first);
      const bool heavy = receive(tile, edge, fed, limit);
      if (heavy) take_back(tile, checkpoints + at_.checkpoint_offset(tile));
      else each_of_wake([](T& mass, int /*place*/) { mass = 0; });

      for (int k = lane(); k < tile.ticks * terms; k += warp_size) {
        const Index place = Index{first} * terms + k;
        if (place < at_.ledger.band.m * terms) edge[place] = heavy ? at_.desk.mass_above[k] : 0;
      }
    }

    save_wake();
    if (sums != nullptr) sums[lane()] = tally_;
  }

 private:
  static constexpr int terms = Sizes<T>(K).terms;
  using Mass = kernel::Pack<T, terms>;

  template <class Visit>
  SOFTWARP_DEVICE void each_of_wake(const Visit& visit) {
    each_number(wake_, visit);
    each_number(wake_.rising, lane_rows + 1, visit);
  }

  [[nodiscard]] SOFTWARP_DEVICE T* saved_wake() const {
    return at_.of_strip(at_.job.arrays.wakes, Sizes<T>(K).wake);
  }

  SOFTWARP_DEVICE void save_wake() {
    each_of_wake([saved = saved_wake()](T& mass, int place) { saved[place] = mass; });
  }

  /// The columns at which the strip below left mass.
  [[nodiscard]] SOFTWARP_DEVICE kernel::Window columns_fed() const {
    if (at_.last_strip()) return {0, 0};
    const Strip next = Strip::of<T>(at_.ledger.band, at_.strip.number + 1);
    return {next.first, lesser<Index>(next.last, at_.ledger.band.m)};
  }

  /// Mass that is dropped leaves along the two sides of the corridor that carries the rest, so all
  /// of it together is a small fraction of one rounding error. A matrix shows single cells.
  [[nodiscard]] SOFTWARP_DEVICE T negligible() const {
    const kernel::Band& band = at_.ledger.band;
    if (at_.job.task.matrix.data != nullptr || band.n * band.m <= strip_rows * strip_rows) return 0;
    return kernel::Format<T>::epsilon / static_cast<T>(64 * (band.n + band.m));
  }

  /// Puts the mass from below on the desk. Returns whether any that enters the tile is over
  /// `limit`.
  SOFTWARP_DEVICE bool receive(const Tile<T>& tile, const T* edge, kernel::Window fed, T limit) {
    bool heavy = false;
    const auto weigh = [&](T mass) { heavy |= !(kernel::magnitude<Warp<T>>(mass) <= limit); };
    each_of_wake([&](T& mass, int /*place*/) { weigh(mass); });
    for (int k = lane(); k < tile.ticks * terms; k += warp_size) {
      const int column = tile.first - skew + k / terms;
      const bool inside = column >= fed.begin && column < fed.end;
      const T mass = inside ? edge[Index{column} * terms + k % terms] : 0;
      at_.desk.mass_below[k] = mass;
      weigh(mass);
    }

    // Unlike a warp's vote, this one also orders the last tile's use of memory before this one's.
    return __syncthreads_or(heavy) != 0;
  }

  SOFTWARP_DEVICE void take_back(const Tile<T>& tile, const T* kept) {
    // The registers cannot hold both the wake and the front of a large jet.
    constexpr bool crowded = K > 2;
    if (crowded) save_wake();

    const Task<T>& task = at_.job.task;
    typename Sweeper<T, K, true>::Front front;
    each_number(front, [&](T& number, int place) { number = kept[place]; });
    for (int k = lane(); k < tile.ticks * at_.live_parts(); k += warp_size) {
      at_.desk.above[k] = kept[Sizes<T>(K).front + k];
    }
    static_cast<void>(at_.fill(tile));
    __syncwarp();
    at_.advance(front, tile.ticks);
    if (crowded) each_of_wake([saved = saved_wake()](T& mass, int place) { mass = saved[place]; });
    if (K == 0 && task.tallies()) sweep<K == 0>(tile.ticks);
    else sweep<false>(tile.ticks);
    __syncwarp();

    if (task.matrix.data != nullptr) matrix_alignment<K>(tile, at_.ledger.rule, at_.bench());
    if constexpr (K == 0) {
      if (task.slopes()) series_gradients(tile, at_.bench());
      if (task.path.data != nullptr) note_path(tile, at_.bench());
    }
  }

  /// Replaces the weights on the bench by the last term of the alignment.
  template <bool Tallies>
  SOFTWARP_DEVICE void sweep(int ticks) {
    using L = Warp<T>;
    auto& bench = at_.bench();
    const auto weights = [&](int tick, int row) {
      kernel::Moves<Mass> w;
#pragma unroll
      for (int term = 0; term < terms; ++term) {
        w.diagonal[term] = bench.own(tick, row, term);
        w.up[term] = bench.own(tick, row, terms + term);
        w.left[term] = bench.own(tick, row, 2 * terms + term);
      }
      return w;
    };
    T entropy = 0;
    T warps = 0;
    const auto absorb = [&](int tick, int row, const Mass& mass) {
      if (Tallies) {
        const kernel::Moves<Mass> w = weights(tick, row);
        const T choice = kernel::entropy<L, T>({w.diagonal[0], w.up[0], w.left[0]});
        entropy = L::fma(mass[0], choice, entropy);
        warps = L::fma(mass[0], w.up[0] + w.left[0], warps);
      }
      bench.own(tick, row) = mass[terms - 1];
    };
    kernel::sweep_backward<kernel::Skewed<L>, Mass, T>(wake_, ticks, at_.desk.mass_below,
                                                       at_.desk.mass_above, weights, absorb);
    if (Tallies) tally_ = {tally_.entropy + entropy, tally_.warps + warps};
  }

  const Sweeper<T, K, true>& at_;
  kernel::Wake<Mass> wake_;
  Tally tally_{0, 0};
};

/// Given no number of blocks, ptxas picks one of its own and spills to reach it.
template <class T, int K>
__global__ void __launch_bounds__(warp_size, 1)
    backward_kernel(const __grid_constant__ Job<T> job, const __grid_constant__ Wave wave) {
  const auto strips = static_cast<unsigned>(wave.strips);
  const Index seat = blockIdx.x / strips;
  const Index strip = wave.first_strip + blockIdx.x % strips;
  const Ledger<T>& ledger = job.ledger(seat);
  if (ledger.outcome != Outcome::finite || strip >= strips_of(ledger.band.n)) return;

  // Hard DTW is piecewise linear, so its derivatives past the first are 0.
  if (K > 0 && ledger.hard) return;

  const Sweeper<T, K, true> at(job, seat, ledger, strip);
  const kernel::Window ticks = wave.ticks(at.strip);
  if (ticks.begin < ticks.end) Returner<T, K>(at).run(ticks);
}

}  // namespace softwarp::cuda
