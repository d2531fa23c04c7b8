// The exponential and the logarithm, on lanes.
#pragma once

#include "kernel/lanes.h"

namespace softwarp::kernel {

/// Horner's rule. The coefficients start at the highest power.
template <class L, class V, class... Rest>
SOFTWARP_INLINE V polynomial(V at, double leading, Rest... rest) {
  using T = typename L::Real;
  V sum = L::splat(static_cast<T>(leading));
  ((sum = L::fma(sum, at, L::splat(static_cast<T>(rest)))), ...);
  return sum;
}

/// 2^f on [-0.5, 0.5], and exactly 1 at 0. These are minimax fits of the relative error, which is
/// 9e-8 for float and 2e-16 for double.
template <class L, class V>
SOFTWARP_INLINE V exp2_fraction(V f) {
  if constexpr (is_single<typename L::Real>) {
    return polynomial<L>(f, 0.0013264708413597336, 0.009671513925974658, 0.055507338057126605,
                         0.24022242057326007, 0.6931469775556456, 1.0);
  } else {
    // Two chains of half the length: one of ten multiply-adds stalls the processor.
    const V square = f * f;
    const V odd = polynomial<L>(square, 1.0208324087284518e-07, 1.5252659418587304e-05,
                                0.0013333558225826078, 0.055504108664481536, 0.6931471805599492);
    const V even =
        polynomial<L>(square, 7.0382632026328094e-09, 1.3215653190383431e-06,
                      0.00015403529994770983, 0.009618129107983148, 0.24022650695909098, 1.0);
    return L::fma(odd, f, even);
  }
}

/// The natural logarithm, with a small relative error near 1 too. It is finite at 0.
template <class L, class V>
SOFTWARP_INLINE V logarithm(V value) {
  using T = typename L::Real;
  const V one = L::splat(1);
  const Split<V> parts = split<L>(value);
  const auto high = parts.mantissa > L::splat(static_cast<T>(M_SQRT2));
  const V mantissa = high ? parts.mantissa * L::splat(0.5) : parts.mantissa;
  const V exponent = high ? parts.exponent + one : parts.exponent;

  // log(m) = 2 atanh(s), and |s| < 0.172.
  const V s = (mantissa - one) / (mantissa + one);
  V series;
  if constexpr (is_single<T>) {
    series = polynomial<L>(s * s, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2.);
  } else {
    series = polynomial<L>(s * s, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11, 2. / 9, 2. / 7,
                           2. / 5, 2. / 3, 2.);
  }
  return L::fma(exponent, L::splat(static_cast<T>(M_LN2)), s * series);
}

/// log(1 + u) for u in [0, 1]. The last term is what rounding took from u.
template <class L, class V>
SOFTWARP_INLINE V log_one_plus(V u) {
  const V one = L::splat(1);
  return logarithm<L>(one + u) + (u - ((one + u) - one));
}

/// 1 - exp(-d) for d >= 0, with a small relative error near 0 too. A short series gives it for a
/// small fraction of d. Each u(2 - u) then doubles that fraction, and shrinks the error so far.
template <class L, class V>
SOFTWARP_INLINE V one_minus_exp(V d) {
  using T = typename L::Real;
  constexpr int doublings = 8;
  constexpr T saturated = 40;  // exp(-40) is lost beside 1, even in a double
  const V h = L::min(d, L::splat(saturated)) * L::splat(T{-1} / (1 << doublings));
  V u;
  if constexpr (is_single<T>) {
    u = -h * polynomial<L>(h, 1. / 24, 1. / 6, 1. / 2, 1.);
  } else {
    u = -h *
        polynomial<L>(h, 1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1.);
  }
  SOFTWARP_UNROLL
  for (int k = 0; k < doublings; ++k) u = L::fma(-u, u, u + u);
  return u;
}

}  // namespace softwarp::kernel
