// The divergence, from three runs of soft_dtw whose values stay in double until they are
// subtracted.
#include "kernel/divergence.h"
#include "cpu/backend.h"

namespace softwarp::cpu {
namespace {

/// The results of one run.
template <class T>
struct Term {
  View<double, 1> value;
  Gradients<T> gradients;

  /// Makes room for the numbers per pair that `wanted` has.
  void lay_out(detail::Carver& carver, Index size, const Gradients<T>& wanted) {
    const auto numbers = [&] { return View<double, 1>(carver.take<double>(size), {size}); };
    value = numbers();
    if (wanted.gamma.given()) gradients.gamma = numbers();
    if (wanted.warp_penalty.given()) gradients.warp_penalty = numbers();
  }
};

template <class T>
View<T, 3> like(detail::Carver& carver, const View<const T, 3>& series) {
  return {carver.take<T>(series.shape[0], series.shape[1], series.shape[2]), series.shape};
}

/// Subtracts half the gradient of a self term, given in one argument of it or in both.
template <class T>
void subtract_self(const View<T, 3>& out, Index pair, Index steps, const Gradients<T>& self,
                   Index series, bool flat) {
  if (!out.given()) return;
  const Index channels = out.shape[2];
  const T* first = &(self.x.given() ? self.x : self.y)(series, 0, 0);
  const T* second = &(self.y.given() ? self.y : self.x)(series, 0, 0);
  for (Index i = 0, k = 0; i < steps; ++i) {
    for (Index channel = 0; channel < channels; ++channel, ++k) {
      T& slope = out(pair, i, channel);
      slope = flat ? 0 : kernel::less_selves(slope, first[k], second[k]);
    }
  }
}

}  // namespace

template <class T>
void Backend<T>::divergence(const Batch& batch, const Input& x, const Input& y,
                            const Values& values, const Gradients<T>& gradients) {
  if (batch.size == 0) return;
  const bool symmetric = kernel::self_term_is_symmetric(options_.warp_penalty);
  Term<T> xy{{}, gradients};
  Term<T> xx;
  Term<T> yy;
  lease_.storage().terms.carve([&](detail::Carver& carver) {
    xy.lay_out(carver, batch.size, gradients);
    xx.lay_out(carver, batch.x_count, gradients);
    yy.lay_out(carver, batch.y_count, gradients);
    if (gradients.x.given()) xx.gradients.x = like(carver, x);
    if (gradients.y.given()) yy.gradients.y = like(carver, y);
    if (gradients.x.given() && !symmetric) xx.gradients.y = like(carver, x);
    if (gradients.y.given() && !symmetric) yy.gradients.x = like(carver, y);
  });
  soft_dtw(batch, x, y, xy.value, xy.gradients);
  soft_dtw(batch.x_with_itself(), x, x, xx.value, xx.gradients);
  soft_dtw(batch.y_with_itself(), y, y, yy.value, yy.gradients);

  for (Index k = 0; k < batch.size; ++k) {
    const detail::Pair pair = batch[k];
    const double value =
        kernel::divergence_of<T>(xy.value(k), xx.value(pair.x), yy.value(pair.y), options_.gamma,
                                 static_cast<double>(pair.n + pair.m));
    const bool no_path = value == kernel::Format<double>::infinity;
    const bool flat = no_path || (!symmetric && value == 0 && kernel::equal_series(x, y, pair));
    values.set(k, value);
    subtract_self(gradients.x, k, pair.n, xx.gradients, pair.x, flat);
    subtract_self(gradients.y, k, pair.m, yy.gradients, pair.y, flat);
    for (const auto number : {&Gradients<T>::gamma, &Gradients<T>::warp_penalty}) {
      if (!(gradients.*number).given()) continue;
      const double slope = kernel::less_selves((xy.gradients.*number).doubles(k),
                                               (xx.gradients.*number).doubles(pair.x),
                                               (yy.gradients.*number).doubles(pair.y));
      (gradients.*number).set(k, no_path ? 0 : slope);
    }
  }
}

template void Backend<float>::divergence(const Batch&, const Input&, const Input&, const Values&,
                                         const Gradients<float>&);
template void Backend<double>::divergence(const Batch&, const Input&, const Input&, const Values&,
                                          const Gradients<double>&);

}  // namespace softwarp::cpu
