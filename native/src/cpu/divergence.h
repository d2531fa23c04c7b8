// A divergence on the CPU: its three terms in turn, and then their difference.
#pragma once

#include "core/divergence.h"

namespace softwarp::cpu {

/// The weights of a divergence whose gradients are summed. A series' self term counts for the total
/// weight of its pairs, less those that have no gradient.
template <class T>
class DivergenceWeights {
 public:
  explicit DivergenceWeights(const detail::Divergence<T>& divergence) : divergence_(divergence) {}

  void lay_out(detail::Arena& arena) {
    of_pairs_ = arena.take<T>(batch().size);
    of_x_ = arena.take<double>(batch().x_count);
    of_y_ = arena.take<double>(batch().y_count);
  }

  /// Those of the cross term, for when the self terms have run.
  [[nodiscard]] View<const T, 1> of_pairs() const {
    for (Index k = 0; k < batch().size; ++k) {
      of_pairs_[k] = divergence_.is_flat(batch()[k]) ? 0 : divergence_.task.weights(k);
    }
    return {of_pairs_, {batch().size}};
  }

  void subtract_self_terms() const {
    std::fill_n(of_x_, batch().x_count, 0);
    std::fill_n(of_y_, batch().y_count, 0);
    for (Index k = 0; k < batch().size; ++k) {
      const detail::Pair pair = batch()[k];
      if (divergence_.value_of(pair) == kernel::Format<double>::infinity) continue;
      of_x_[pair.x] += of_pairs_[k];
      of_y_[pair.y] += of_pairs_[k];
    }
    subtract(true, of_x_, batch().x_with_itself());
    subtract(false, of_y_, batch().y_with_itself());
  }

 private:
  [[nodiscard]] const detail::Batch& batch() const { return divergence_.task.batch; }

  void subtract(bool is_x, const double* weights, const detail::Batch& selves) const {
    for (Index series = 0; series < selves.size; ++series) {
      const auto weight = static_cast<T>(weights[series]);
      if (weight == 0) continue;
      const Index steps = selves[series].n;
      divergence_.each_slope(is_x, series, series, {0, steps}, [=](T& slope, T first, T second) {
        slope = kernel::minus_self_terms(slope, weight * first, weight * second);
      });
    }
  }

  const detail::Divergence<T>& divergence_;
  T* of_pairs_ = nullptr;
  double* of_x_ = nullptr;
  double* of_y_ = nullptr;
};

template <class T, class RunPlain>
void run_divergence(const detail::Task<T>& task, detail::Buffer& buffer,
                    const RunPlain& run_plain) {
  const bool sums = task.sums;
  detail::Divergence<T> divergence(task);
  DivergenceWeights<T> weights(divergence);
  buffer.allocate([&](detail::Arena& arena) {
    divergence.lay_out(arena);
    if (sums) weights.lay_out(arena);
  });

  auto [cross, of_x, of_y] = divergence.tasks();
  run_plain(of_x);
  run_plain(of_y);
  if (sums) cross.weights = weights.of_pairs();
  run_plain(cross);

  for (Index k = 0; k < task.batch.size; ++k) {
    const detail::Pair pair = task.batch[k];
    const double value = divergence.value_of(pair);
    divergence.write_numbers(pair, value);
    if (sums) continue;
    divergence.write_gradient(pair, value, true, {0, pair.n});
    divergence.write_gradient(pair, value, false, {0, pair.m});
  }
  if (sums) weights.subtract_self_terms();
}

}  // namespace softwarp::cpu
