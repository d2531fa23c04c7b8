// AVX2 with FMA: 8 floats or 4 doubles.
#include <immintrin.h>

#include "cpu/isa/instruction_set.h"
#include "cpu/isa/vector.h"

namespace softwarp::cpu {
namespace {

constexpr int nearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

template <class T>
struct Avx2;

template <>
struct Avx2<float> : VectorLanes<float, 32> {
  using V = Vector;
  static constexpr int registers = 16;

  /// Stored at this scale, a difference of exponents converts to an integer that can be added
  /// straight to the bits of a float.
  static constexpr float unit = 0x1p23F;

  static SOFTWARP_INLINE V fma(V a, V b, V c) { return _mm256_fmadd_ps(a, b, c); }
  static SOFTWARP_INLINE V max(V a, V b) { return _mm256_max_ps(a, b); }
  static SOFTWARP_INLINE V min(V a, V b) { return _mm256_min_ps(a, b); }
  static SOFTWARP_INLINE V sqrt(V value) { return _mm256_sqrt_ps(value); }

  static SOFTWARP_INLINE kernel::Rounded<V> round(V value) {
    return kernel::rounded_to<Avx2, V>(_mm256_round_ps(value, nearest), value);
  }

  /// An underflow gives negative bits, and so do -inf and NaN, which convert to the least integer.
  static SOFTWARP_INLINE V align(V mantissa, V exponent, V top) {
    const __m256i bits =
        _mm256_add_epi32(_mm256_castps_si256(mantissa), _mm256_cvttps_epi32(exponent - top));
    return _mm256_castsi256_ps(_mm256_max_epi32(bits, _mm256_setzero_si256()));
  }
};

template <>
struct Avx2<double> : VectorLanes<double, 32> {
  using V = Vector;
  static constexpr int registers = 16;

  static SOFTWARP_INLINE V fma(V a, V b, V c) { return _mm256_fmadd_pd(a, b, c); }
  static SOFTWARP_INLINE V max(V a, V b) { return _mm256_max_pd(a, b); }
  static SOFTWARP_INLINE V min(V a, V b) { return _mm256_min_pd(a, b); }
  static SOFTWARP_INLINE V sqrt(V value) { return _mm256_sqrt_pd(value); }

  static SOFTWARP_INLINE kernel::Rounded<V> round(V value) {
    return kernel::rounded_to<Avx2, V>(_mm256_round_pd(value, nearest), value);
  }

  static SOFTWARP_INLINE V align(V mantissa, V exponent, V top) {
    return kernel::align_by_bits<Avx2>(mantissa, exponent, top);
  }
};

}  // namespace

constexpr InstructionSet avx2 = instruction_set<Avx2>("avx2");

}  // namespace softwarp::cpu
