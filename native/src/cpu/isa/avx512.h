// AVX-512 F, DQ and VL, on registers of 64 bytes and of 32.
#pragma once

#ifndef __clang__
// GCC 12 warns about the operands that its own intrinsics leave undefined.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>

#include "cpu/isa/instruction_set.h"
#include "cpu/isa/vector.h"

namespace softwarp::cpu {

template <class T, int Bytes>
struct Avx512Instructions;

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define SOFTWARP_AVX512_INSTRUCTIONS(T, bits, suffix)                                           \
  template <>                                                                                   \
  struct Avx512Instructions<T, bits / 8> : VectorLanes<T, bits / 8> {                           \
    using V = Vector;                                                                           \
    static SOFTWARP_INLINE V fma(V a, V b, V c) { return _mm##bits##_fmadd_##suffix(a, b, c); } \
    static SOFTWARP_INLINE V max(V a, V b) { return _mm##bits##_max_##suffix(a, b); }           \
    static SOFTWARP_INLINE V min(V a, V b) { return _mm##bits##_min_##suffix(a, b); }           \
    static SOFTWARP_INLINE V sqrt(V value) { return _mm##bits##_sqrt_##suffix(value); }         \
    static SOFTWARP_INLINE V scale(V value, V by) {                                             \
      return _mm##bits##_scalef_##suffix(value, by);                                            \
    }                                                                                           \
    static SOFTWARP_INLINE V fraction(V value) {                                                \
      return _mm##bits##_reduce_##suffix(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); \
    }                                                                                           \
  };
// NOLINTEND(bugprone-macro-parentheses)

SOFTWARP_AVX512_INSTRUCTIONS(float, 512, ps)
SOFTWARP_AVX512_INSTRUCTIONS(double, 512, pd)
SOFTWARP_AVX512_INSTRUCTIONS(float, 256, ps)
SOFTWARP_AVX512_INSTRUCTIONS(double, 256, pd)

template <class T, int Bytes>
struct Avx512Lanes : Avx512Instructions<T, Bytes> {
  using L = Avx512Instructions<T, Bytes>;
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

}  // namespace softwarp::cpu
