#include "cpu/schedule.h"

#include <new>
#include <tuple>

#include "softwarp/softwarp.h"

namespace softwarp::cpu {
namespace {

// See Workload::work.
constexpr double work_per_thread = 400e3;  // several times what it costs to start one
constexpr double work_worth_sharing = 16e6;

constexpr double columns_per_thread = 320;
constexpr Index narrow_band = 8;  // it reaches at most this part of the columns to either side
constexpr int max_threads = 1024;

/// A pair's place in the order of a ragged batch, which is descending.
struct Rank {
  std::uint64_t key;
  Index index;

  /// Near sizes come side by side: by the three leading bits of the strips, and then by columns.
  /// That also puts large pairs first, so that threads finish together. Narrow bands can share
  /// lanes only if they stay in the same columns, so they go by their slopes.
  static Rank of(const Member& member) {
    const kernel::Band& band = member.band;
    if (band.reach >= 0 && band.reach < band.n * band.m / narrow_band && band.m > tile_ticks) {
      const float slope = static_cast<float>(band.m) / static_cast<float>(band.n);
      const std::uint64_t order = kernel::bit_cast<std::uint32_t>(slope);  // over any strips
      return {order << 32 | static_cast<std::uint64_t>(band.n), member.pair.index};
    }
    const auto strips = static_cast<std::uint64_t>(member.band.n + lane_rows - 1) / lane_rows;
    const int dropped = std::max(61 - __builtin_clzll(strips), 0);
    const std::uint64_t near_strips = strips >> dropped << dropped;
    return {near_strips << 32 | static_cast<std::uint64_t>(member.band.m), member.pair.index};
  }

  bool operator<(const Rank& other) const {
    return std::tie(other.key, index) < std::tie(key, other.index);
  }
};

/// The size of a group, and its lanes.
struct Cut {
  int size;
  int lanes;
};

class Schedule {
 public:
  Schedule(const detail::Batch& batch, const Workload& workload, detail::Buffer& order)
      : batch_(batch), workload_(workload) {
    for (Index i = 0; i < batch.ranges.shape[0]; ++i) {
      ranges_area_ += static_cast<double>(batch.ranges(i, 1) - batch.ranges(i, 0));
    }
    if (!batch.ragged()) {
      first_ = oriented(batch[0]);
      total_ = work(first_) * static_cast<double>(batch.size);
      return;
    }

    order_ = order.array<Rank>(batch.size);
    for (Index index = 0; index < batch.size; ++index) {
      const Member member = oriented(batch[index]);
      const double own = work(member);
      total_ += own;
      order_[index] = Rank::of(member);
      // Those that threads may share go before all others.
      if (own > work_per_thread && pipeline_threads(member, 2) > 1) {
        order_[index].key = std::uint64_t{1} << 63 | kernel::bit_cast<std::uint64_t>(own);
      }
    }
    std::sort(order_, order_ + batch.size);
  }

  void run(int threads, Worker& worker, detail::Storage& storage, const Solve& solve) {
    if (total_ < 2 * work_per_thread) threads = 1;
    threads = threads_for(total_, threads == 0 ? available_threads() : threads);
    if (storage.threads.size() < static_cast<std::size_t>(threads)) storage.threads.resize(threads);

    // Pairs that are too large a part of what is left for one thread are shared, one by one.
    Index position = 0;
    for (; threads > 1 && position < batch_.size; ++position) {
      const Member member = at(position);
      const int sharing = pipeline_threads(member, threads);
      const bool lopsided = sharing * work(member) > 1.01 * total_;
      if (sharing == 1 || !(lopsided || (sharing == threads && work(member) > work_worth_sharing)))
        break;
      solve(Group::alone(member, workload_.lanes), {worker, storage.threads[0], sharing});
      total_ -= work(member);
    }
    if (position < batch_.size) deal(position, threads, worker, storage, solve);
  }

 private:
  /// Threads take the groups from `position` on, in order.
  void deal(Index position, int threads, Worker& worker, detail::Storage& storage,
            const Solve& solve) const {
    threads =
        static_cast<int>(std::min<Index>(threads_for(total_, threads), batch_.size - position));
    std::atomic<Index> cursor{position};
    std::atomic<Index> reported{position};
    const bool ordered = workload_.ordered && threads > 1;
    const Cut usual = best_cut(position, threads);
    worker.spread(threads, [&](Worker& taker, int thread) {
      for (Index first = cursor.load(); first < batch_.size;) {
        const bool as_usual = order_ == nullptr && first + workload_.lanes <= batch_.size;
        const Cut cut = as_usual ? usual : best_cut(first, threads);
        if (!cursor.compare_exchange_weak(first, first + cut.size)) continue;
        Group group(cut.size, cut.lanes);
        // In place, as a copy would stall on the stores that built each member.
        for (int member = 0; member < cut.size; ++member)
          new (&group.members[member]) Member(at(first + member));
        solve(group, {taker, storage.threads[thread], 1, first, ordered ? &reported : nullptr});
        if (ordered) reported.store(first + group.size, std::memory_order_release);
        taker.advance(Index{tile_ticks} * lane_rows * group.size);
        first = cursor.load();
      }
    });
  }

  [[nodiscard]] Member oriented(const Pair& pair) const {
    const kernel::Band band = batch_.band(pair);
    if (!workload_.swaps(band)) return {pair, band, false};
    return {pair, band.transposed(), true};
  }

  [[nodiscard]] Member at(Index position) const {
    if (order_ == nullptr) return {batch_[position], first_.band, first_.swapped};
    return oriented(batch_[order_[position].index]);
  }

  [[nodiscard]] Outline outline(const Member& member) const {
    const kernel::Band& band = member.band;
    const auto n = static_cast<double>(band.n);
    const auto m = static_cast<double>(band.m);
    if (band.everything()) return {n, m, m, 0, 0, 1.0 * band.y_slack.begin + band.y_slack.end};
    const double area = band.reach < 0 ? ranges_area_ : 2 * static_cast<double>(band.reach);
    return {n, m, area / n, m / n, m / n};
  }

  [[nodiscard]] double work(const Member& member) const { return workload_.work(outline(member)); }

  static int threads_for(double work, int threads) {
    return static_cast<int>(
        std::clamp(work / work_per_thread, 1.0, 1.0 * std::min(threads, max_threads)));
  }

  [[nodiscard]] int pipeline_threads(const Member& member, int threads) const {
    const Outline pair = outline(member);
    const double room =
        std::min(pair.columns(0) / columns_per_thread, pair.n / (2 * lane_rows * workload_.lanes));
    return static_cast<int>(std::clamp(room, 1.0, 1.0 * threads_for(work(member), threads)));
  }

  /// How many pairs from `first` on gain most by going across, or 1, and on how many lanes.
  [[nodiscard]] Cut best_cut(Index first, int threads) const {
    const Member leader = at(first);
    Outline all = outline(leader);
    const Option alone = workload_.skewed(all);
    Cut best{1, alone.lanes};
    double best_gain = 1;
    double one_by_one = alone.ticks;

    for (int size = 2; size <= workload_.lanes && first + size <= batch_.size; ++size) {
      const Member next = at(first + size - 1);
      if (next.band.single_path() != leader.band.single_path()) break;
      if (next.swapped != leader.swapped && !workload_.symmetric) break;
      all = all.with(outline(next));
      one_by_one += workload_.skewed(outline(next)).ticks;

      // Too few groups would leave threads idle.
      const Option across = workload_.across(all, size);
      const double busy =
          threads == 1 ? 1 : std::min(1.0, total_ / (threads * size * workload_.work(all)));
      const double gain = busy * one_by_one / across.ticks;
      if (gain <= best_gain) continue;
      best_gain = gain;
      best = {size, across.lanes};
    }
    return best;
  }

  const detail::Batch& batch_;
  const Workload& workload_;
  Member first_{};  ///< has the shape of all, unless they are ragged and so have an `order_`
  Rank* order_ = nullptr;
  double ranges_area_ = 0;
  double total_ = 0;
};

}  // namespace

void schedule(const detail::Batch& batch, const Workload& workload, int threads, Worker& worker,
              detail::Storage& storage, const Solve& solve) {
  if (batch.size > 0) Schedule(batch, workload, storage.order).run(threads, worker, storage, solve);
}

}  // namespace softwarp::cpu
