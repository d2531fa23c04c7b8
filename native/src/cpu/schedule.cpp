#include "cpu/schedule.h"

#include <numeric>
#include <tuple>

#include "softwarp/softwarp.h"

namespace softwarp::cpu {
namespace {

// In univariate cells of the forward pass, which take about half a nanosecond each.
constexpr double work_per_pair = 500;
constexpr double work_per_thread = 400e3;  // several times what it costs to start one
constexpr double work_worth_sharing = 16e6;

// In ticks.
constexpr double strip_overhead = 3;
constexpr double group_overhead = 20;
constexpr double columns_per_thread = 320;

constexpr Index cached_columns = Index{256} << 10;  // bytes
constexpr int max_threads = 1024;

class Schedule {
 public:
  Schedule(const detail::Batch& batch, const Workload& workload, detail::Buffer& order)
      : batch_(batch), workload_(workload) {
    for (Index i = 0; i < batch.ranges.shape[0]; ++i) {
      ranges_area_ += static_cast<double>(batch.ranges(i, 1) - batch.ranges(i, 0));
    }
    if (!batch.ragged()) {
      total_ = work(batch[0]) * static_cast<double>(batch.size);
      return;
    }

    // Largest first, so that threads finish together, and with equal sizes side by side.
    order_ = order.array<Index>(batch.size);
    std::iota(order_, order_ + batch.size, Index{0});
    const auto key = [&](Index index) {
      const Pair pair = batch[index];
      return std::tuple(-pair.n * pair.m, pair.n, index);
    };
    std::sort(order_, order_ + batch.size, [&](Index a, Index b) { return key(a) < key(b); });
    for (Index index = 0; index < batch.size; ++index) total_ += work(batch[index]);
  }

  void run(int threads, Worker& worker, detail::Storage& storage, const Solve& solve) {
    if (total_ < 2 * work_per_thread) threads = 1;
    threads = threads_for(total_, threads == 0 ? available_threads() : threads);
    if (storage.threads.size() < static_cast<std::size_t>(threads)) storage.threads.resize(threads);

    // Pairs that are too large a part of what is left for one thread are shared, one by one.
    Index position = 0;
    for (; threads > 1 && position < batch_.size; ++position) {
      const Pair pair = at(position);
      const int sharing = pipeline_threads(pair, threads);
      const bool lopsided = sharing * work(pair) > 1.01 * total_;
      if (sharing == 1 || !(lopsided || (sharing == threads && work(pair) > work_worth_sharing)))
        break;
      solve(group(position, 1), {worker, storage.threads[0], sharing});
      total_ -= work(pair);
    }
    if (position == batch_.size) return;

    threads =
        static_cast<int>(std::min<Index>(threads_for(total_, threads), batch_.size - position));
    std::atomic<Index> cursor{position};
    worker.spread(threads, [&](Worker& taker, int thread) {
      for (Index first = cursor.load(); first < batch_.size;) {
        const int size = group_size(first, threads);
        if (!cursor.compare_exchange_weak(first, first + size)) continue;
        solve(group(first, size), {taker, storage.threads[thread], 1});
        taker.advance(static_cast<Index>(work_per_pair) * size);
        first = cursor.load();
      }
    });
  }

 private:
  [[nodiscard]] Pair at(Index position) const {
    return batch_[order_ == nullptr ? position : order_[position]];
  }

  [[nodiscard]] Group group(Index first, int size) const {
    Group group;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled as far as it is read
    for (int member = 0; member < size; ++member) group.members[member] = at(first + member);
    group.size = size;
    group.band = batch_.band(group.members[0]);
    return group;
  }

  /// About how many columns a strip of `rows` rows has inside the band.
  [[nodiscard]] double width(const Pair& pair, int rows) const {
    const kernel::Band band = batch_.band(pair);
    const auto n = static_cast<double>(pair.n);
    const auto m = static_cast<double>(pair.m);
    if (band.everything()) return m;
    const double area = band.reach < 0 ? ranges_area_ : 2 * static_cast<double>(band.reach);
    return std::min(m, (area + rows * m) / n);
  }

  [[nodiscard]] double ticks(const Pair& pair, int depth) const {
    const int rows = lane_rows * depth;
    const Index strips = (pair.n + rows - 1) / rows;
    return static_cast<double>(strips) * (width(pair, rows) + depth - 1 + strip_overhead);
  }

  [[nodiscard]] double work(const Pair& pair) const {
    const double cells = static_cast<double>(pair.n) * width(pair, lane_rows * workload_.lanes);
    return work_per_pair +
           cells * static_cast<double>(workload_.cell_work * (workload_.backward ? 2 : 1));
  }

  static int threads_for(double work, int threads) {
    return static_cast<int>(
        std::clamp(work / work_per_thread, 1.0, 1.0 * std::min(threads, max_threads)));
  }

  [[nodiscard]] int pipeline_threads(const Pair& pair, int threads) const {
    const int rows = lane_rows * workload_.lanes;
    const double room =
        std::min(width(pair, 0) / columns_per_thread, static_cast<double>(pair.n) / (2 * rows));
    return static_cast<int>(std::clamp(room, 1.0, 1.0 * threads_for(work(pair), threads)));
  }

  /// How many pairs from `first` on are best swept across, or 1.
  [[nodiscard]] int group_size(Index first, int threads) const {
    if (!workload_.may_go_across || first + 1 == batch_.size) return 1;
    const Pair pair = at(first);
    const Index column_bytes = (workload_.channels + 4) * workload_.lanes * workload_.real_bytes;
    if (pair.m > cached_columns / column_bytes) return 1;
    if (workload_.backward && !kernel::is_small(pair.n, pair.m)) return 1;

    int size = 1;
    for (; size < workload_.lanes && first + size < batch_.size; ++size) {
      const Pair next = at(first + size);
      if (next.n != pair.n || next.m != pair.m) break;
    }
    if (threads > 1 && 2 * threads * size * work(pair) > total_) return 1;
    const double skewed = size * (ticks(pair, workload_.lanes) + group_overhead);
    return ticks(pair, 1) + group_overhead < skewed ? size : 1;
  }

  const detail::Batch& batch_;
  const Workload& workload_;
  Index* order_ = nullptr;
  double ranges_area_ = 0;
  double total_ = 0;
};

}  // namespace

void schedule(const detail::Batch& batch, const Workload& workload, int threads, Worker& worker,
              detail::Storage& storage, const Solve& solve) {
  if (batch.size > 0) Schedule(batch, workload, storage.order).run(threads, worker, storage, solve);
}

}  // namespace softwarp::cpu
