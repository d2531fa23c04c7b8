// Lanes: the one thing that a back end supplies. A SIMD register is a set of lanes, a warp is
// another, and a plain number is a set of one.
//
//   Real, Vector, Bits   a number; one per lane, with + - * / < ?:; the same as unsigned integers
//   count                the number of lanes
//   unit                 what an exponent of 1 is stored as, a power of two
//   splat(r), load(p), store(p, v)
//   descend(v, r)        lane k takes lane k + 1, and the last lane takes r
//   ascend(v, r)         lane k takes lane k - 1, and lane 0 takes r
//   store_first(p, v), store_last(p, v)      write a single lane
//   fma, sqrt
//   max(a, b), min(a, b) b, where a is a quiet NaN
//   round(v)             {whole, fraction}; the fraction of an infinity is finite
//   align(m, e, top)     m * 2^((e - top) / unit) for e <= top; 0 where e is -inf
//
// This file has the operations that follow from those, and the arithmetic of a plain number.
#pragma once

#include "kernel/portable.h"

namespace softwarp::kernel {

template <class V>
struct Rounded {
  V whole;
  V fraction;
};

template <class V>
struct Split {
  V mantissa;
  V exponent;
};

/// The least T whose last bit is worth 1. Adding it leaves a small integer in the low bits.
template <class T>
inline constexpr T integer_shift = static_cast<T>(std::uint64_t{1} << Format<T>::fraction_bits);

/// `align`, for lanes with no instruction that scales by a power of two.
template <class L, class V>
SOFTWARP_INLINE V align_by_bits(V mantissa, V exponent, V top) {
  using T = typename L::Real;
  constexpr T bias = Format<T>::bias;
  const V biased = L::max(exponent - top, L::splat(-bias)) + L::splat(integer_shift<T> + bias);
  return mantissa * bit_cast<V>(bit_cast<typename L::Bits>(biased) << Format<T>::fraction_bits);
}

/// `round`, given the nearest integer.
template <class L, class V>
SOFTWARP_INLINE Rounded<V> rounded_to(V whole, V value) {
  return {whole, L::max(value - whole, L::splat(-1))};
}

/// A number that is not negative, as mantissa * 2^exponent with the mantissa in [1, 2).
template <class L, class V>
SOFTWARP_INLINE Split<V> split(V value) {
  using T = typename L::Real;
  using Word = typename Format<T>::Bits;
  constexpr Word fraction_mask = (Word{1} << Format<T>::fraction_bits) - 1;
  constexpr T shift = integer_shift<T>;
  const auto bits = bit_cast<typename L::Bits>(value);
  const V biased = bit_cast<V>((bits >> Format<T>::fraction_bits) | bit_cast<Word>(T{shift}));
  return {bit_cast<V>((bits & fraction_mask) | bit_cast<Word>(T{1})),
          biased - L::splat(shift + Format<T>::bias)};
}

template <class L, class V>
SOFTWARP_INLINE V magnitude(V value) {
  using Word = typename Format<typename L::Real>::Bits;
  return bit_cast<V>(bit_cast<typename L::Bits>(value) & (~Word{0} >> 1));
}

/// The arithmetic half of lanes that hold one number per thread.
template <class T>
struct ScalarArithmetic {
  using Real = T;
  using Vector = T;
  using Bits = typename Format<T>::Bits;
  static constexpr T unit = 1;

  static SOFTWARP_INLINE T splat(T value) { return value; }
  static SOFTWARP_INLINE T max(T a, T b) { return a > b ? a : b; }
  static SOFTWARP_INLINE T min(T a, T b) { return a < b ? a : b; }

  static SOFTWARP_INLINE T sqrt(T value) {
    if constexpr (is_single<T>) return ::sqrtf(value);
    else return ::sqrt(value);
  }

  static SOFTWARP_INLINE T fma(T a, T b, T c) {
#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMA)
    if constexpr (is_single<T>) return ::fmaf(a, b, c);
    else return ::fma(a, b, c);
#else
    return a * b + c;  // without the instruction, a fused result is a slow library call
#endif
  }

  static SOFTWARP_INLINE Rounded<T> round(T value) {
    if constexpr (is_single<T>) return rounded_to<ScalarArithmetic>(::rintf(value), value);
    else return rounded_to<ScalarArithmetic>(::rint(value), value);
  }

  static SOFTWARP_INLINE T align(T mantissa, T exponent, T top) {
    return align_by_bits<ScalarArithmetic>(mantissa, exponent, top);
  }
};

}  // namespace softwarp::kernel
