// AVX-512 F and DQ: 16 floats or 8 doubles.
#ifndef __clang__
// GCC 12 warns about the operands that its own intrinsics leave undefined.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "cpu/isa/instruction_set.h"
#include "cpu/isa/vector.h"

namespace softwarp::cpu {
namespace {

constexpr int nearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

template <class T>
struct Instructions;

template <>
struct Instructions<float> : VectorLanes<float, 64> {
  using V = Vector;
  static SOFTWARP_INLINE V fma(V a, V b, V c) { return _mm512_fmadd_ps(a, b, c); }
  static SOFTWARP_INLINE V max(V a, V b) { return _mm512_max_ps(a, b); }
  static SOFTWARP_INLINE V min(V a, V b) { return _mm512_min_ps(a, b); }
  static SOFTWARP_INLINE V sqrt(V value) { return _mm512_sqrt_ps(value); }
  static SOFTWARP_INLINE V fraction(V value) { return _mm512_reduce_ps(value, nearest); }
  static SOFTWARP_INLINE V scale(V value, V bits) { return _mm512_scalef_ps(value, bits); }
};

template <>
struct Instructions<double> : VectorLanes<double, 64> {
  using V = Vector;
  static SOFTWARP_INLINE V fma(V a, V b, V c) { return _mm512_fmadd_pd(a, b, c); }
  static SOFTWARP_INLINE V max(V a, V b) { return _mm512_max_pd(a, b); }
  static SOFTWARP_INLINE V min(V a, V b) { return _mm512_min_pd(a, b); }
  static SOFTWARP_INLINE V sqrt(V value) { return _mm512_sqrt_pd(value); }
  static SOFTWARP_INLINE V fraction(V value) { return _mm512_reduce_pd(value, nearest); }
  static SOFTWARP_INLINE V scale(V value, V bits) { return _mm512_scalef_pd(value, bits); }
};

template <class T>
struct Avx512 : Instructions<T> {
  using L = Instructions<T>;
  using V = typename L::Vector;
  static constexpr int registers = 32;

  /// The instruction defines the fraction of an infinity as 0.
  static SOFTWARP_INLINE kernel::Rounded<V> round(V value) {
    const V fraction = L::fraction(value);
    return {value - fraction, fraction};
  }

  /// A finite `top` keeps -inf - -inf from being NaN.
  static SOFTWARP_INLINE V align(V mantissa, V exponent, V top) {
    return L::scale(mantissa, exponent - L::max(top, L::splat(-kernel::Format<T>::largest)));
  }
};

}  // namespace

constexpr InstructionSet avx512 = instruction_set<Avx512>("avx512");

}  // namespace softwarp::cpu
