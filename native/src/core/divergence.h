// A divergence as three plain tasks, whose values stay in double until they are subtracted.
#pragma once

#include <array>

#include "core/storage.h"
#include "core/task.h"
#include "kernel/divergence.h"

namespace softwarp::detail {

template <class T>
class Divergence {
 public:
  Task<T> task;

  explicit Divergence(const Task<T>& whole) : task(whole) {}

  /// Takes room for the results of the three terms. That of x with y writes its gradients in the
  /// series straight to the task's.
  void lay_out(Arena& arena) {
    const Gradients<T>& wanted = task.gradients;
    const auto lay_out_numbers = [&](Term& term, Index size) {
      const auto numbers = [&] { return View<double, 1>(arena.take<double>(size), {size}); };
      term.values = numbers();
      if (wanted.gamma.given()) term.gradients.gamma = numbers();
      if (wanted.warp_penalty.given()) term.gradients.warp_penalty = numbers();
    };
    xy_.gradients = wanted;
    lay_out_numbers(xy_, task.batch.size);
    lay_out_numbers(xx_, task.batch.x_count);
    lay_out_numbers(yy_, task.batch.y_count);

    const auto like = [&](const View<const T, 3>& all) {
      return View<T, 3>(arena.take<T>(all.shape[0], all.shape[1], all.shape[2]), all.shape);
    };
    const bool one_side = task.warp_penalty.address() == nullptr && symmetric();
    if (wanted.x.given()) xx_.gradients.x = like(task.x);
    if (wanted.y.given()) yy_.gradients.y = like(task.y);
    if (wanted.x.given() && !one_side) xx_.gradients.y = like(task.x);
    if (wanted.y.given() && !one_side) yy_.gradients.x = like(task.y);
  }

  [[nodiscard]] std::array<Task<T>, 3> tasks() const {
    return {task_of(xy_, task.batch, task.x, task.y),
            task_of(xx_, task.batch.x_with_itself(), task.x, task.x),
            task_of(yy_, task.batch.y_with_itself(), task.y, task.y)};
  }

  // The rest is for when the terms have run.

  [[nodiscard]] SOFTWARP_INLINE double value_of(const Pair& pair) const {
    return kernel::divergence_of<T>(xy_.values(pair.index), xx_.values(pair.x), yy_.values(pair.y),
                                    task.gamma.get(), static_cast<double>(pair.n + pair.m));
  }

  /// Writes a pair's value, and its gradients in gamma and the warp penalty.
  SOFTWARP_INLINE void write_numbers(const Pair& pair, double value) const {
    const auto write = [&](const Values& out, const Values& xy, const Values& xx,
                           const Values& yy) {
      if (!out.given()) return;
      const double slope =
          kernel::minus_self_terms(xy.doubles(pair.index), xx.doubles(pair.x), yy.doubles(pair.y));
      out.set(pair.index, value == kernel::Format<double>::infinity ? 0 : slope);
    };
    task.values.set(pair.index, value);
    write(task.gradients.gamma, xy_.gradients.gamma, xx_.gradients.gamma, yy_.gradients.gamma);
    write(task.gradients.warp_penalty, xy_.gradients.warp_penalty, xx_.gradients.warp_penalty,
          yy_.gradients.warp_penalty);
  }

  /// Finishes some steps of a pair's gradient in x, or in y.
  SOFTWARP_INLINE void write_gradient(const Pair& pair, double value, bool is_x,
                                      kernel::Window steps) const {
    const View<T, 3>& out = is_x ? task.gradients.x : task.gradients.y;
    if (out.data == nullptr) return;
    const Gradients<T>& self = is_x ? xx_.gradients : yy_.gradients;
    const Index series = is_x ? pair.x : pair.y;
    const T* first = &(is_x ? self.x : self.y)(series, steps.begin, 0);
    const T* second = &(symmetric() == is_x ? self.x : self.y)(series, steps.begin, 0);
    const bool zero = value == kernel::Format<double>::infinity ||
                      (!symmetric() && value == 0 && kernel::equal_series(task.x, task.y, pair));
    for (Index i = steps.begin; i < steps.end; ++i) {
      for (Index channel = 0; channel < out.shape[2]; ++channel, ++first, ++second) {
        T& slope = out(pair.index, i, channel);
        slope = zero ? 0 : kernel::minus_self_terms(slope, *first, *second);
      }
    }
  }

 private:
  struct Term {
    View<double, 1> values;
    Gradients<T> gradients;
  };

  [[nodiscard]] SOFTWARP_INLINE bool symmetric() const {
    return kernel::self_term_is_symmetric(task.warp_penalty.get());
  }

  [[nodiscard]] Task<T> task_of(const Term& term, const Batch& batch, const View<const T, 3>& x,
                                const View<const T, 3>& y) const {
    Task<T> plain = task;
    plain.divergence = false;
    plain.batch = batch;
    plain.x = x;
    plain.y = y;
    plain.values = term.values;
    plain.gradients = term.gradients;
    return plain;
  }

  Term xy_;
  Term xx_;
  Term yy_;
};

}  // namespace softwarp::detail
