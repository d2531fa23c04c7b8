// What the lanes of all SIMD instruction sets share, in the compiler's vector extensions.
#pragma once

#include <cstddef>
#include <utility>

#include "kernel/lanes.h"

namespace softwarp::cpu {

template <class T, int Bytes>
struct VectorLanes {
  using Real = T;
  using Word = typename kernel::Format<T>::Bits;
  // GCC drops the attribute from an alias of a dependent type.
  typedef T Vector __attribute__((vector_size(Bytes)));   // NOLINT(modernize-use-using)
  typedef Word Bits __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using)
  static constexpr int count = Bytes / static_cast<int>(sizeof(T));
  static constexpr T unit = 1;

  static SOFTWARP_INLINE Vector splat(T value) { return value - Vector{}; }

  /// Readies a user's numbers for `max`, which on some processors lets a signalling NaN through.
  static SOFTWARP_INLINE Vector quiet(Vector value) { return value; }

  static SOFTWARP_INLINE Vector load(const T* from) {
    return *reinterpret_cast<const Unaligned*>(from);
  }
  static SOFTWARP_INLINE void store(T* to, Vector value) {
    *reinterpret_cast<Unaligned*>(to) = value;
  }
  static SOFTWARP_INLINE void store_first(T* to, Vector value) { *to = value[0]; }
  static SOFTWARP_INLINE void store_last(T* to, Vector value) { *to = value[count - 1]; }

  static SOFTWARP_INLINE Vector descend(Vector value, T incoming) {
    return slide<1>(value, splat(incoming), Each{});
  }
  static SOFTWARP_INLINE Vector ascend(Vector value, T incoming) {
    return slide<count - 1>(splat(incoming), value, Each{});
  }

  static SOFTWARP_INLINE bool any(Vector value) {
    const auto either = [](Vector a, Vector b) SOFTWARP_LAMBDA {
      return kernel::bit_cast<Vector>(kernel::bit_cast<Bits>(a) | kernel::bit_cast<Bits>(b));
    };
    return kernel::bit_cast<Bits>(reduce(value, either))[0] << 1 != 0;
  }

  /// Gives each lane the result of all, for an operation that commutes.
  template <int By = count / 2, class Operation>
  static SOFTWARP_INLINE Vector reduce(Vector value, const Operation& operation) {
    value = operation(value, exchange<By>(value, Each{}));
    if constexpr (By > 1) return reduce<By / 2>(value, operation);
    else return value;
  }

  /// Lane k gets the sum of the lanes of vector k, of `count` vectors, which are overwritten.
  template <int Block = count / 2>
  static SOFTWARP_INLINE Vector sum_each(Vector* rows) {
    SOFTWARP_UNROLL
    for (int row = 0; row < Block; ++row) {
      swap_blocks<Block>(rows[row], rows[row + Block], Each{});
      rows[row] += rows[row + Block];
    }
    if constexpr (Block > 1) return sum_each<Block / 2>(rows);
    else return rows[0];
  }

  /// Transposes `count` vectors, by swapping ever smaller blocks.
  template <int Block = count / 2>
  static SOFTWARP_INLINE void transpose(Vector* rows) {
    SOFTWARP_UNROLL
    for (int row = 0; row < count; ++row) {
      if ((row & Block) == 0) swap_blocks<Block>(rows[row], rows[row + Block], Each{});
    }
    if constexpr (Block > 1) transpose<Block / 2>(rows);
  }

 private:
  // NOLINTNEXTLINE(modernize-use-using)
  typedef T Unaligned __attribute__((vector_size(Bytes), aligned(sizeof(T))));
  using Each = std::make_integer_sequence<int, count>;

  template <int... Sources>
  static SOFTWARP_INLINE Vector shuffle(Vector a, Vector b) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Sources...);
#else
    return __builtin_shuffle(a, b, Bits{Sources...});
#endif
  }

  template <int By, int... K>
  static SOFTWARP_INLINE Vector slide(Vector a, Vector b, std::integer_sequence<int, K...> /*k*/) {
    return shuffle<(K + By)...>(a, b);
  }

  template <int By, int... K>
  static SOFTWARP_INLINE Vector exchange(Vector a, std::integer_sequence<int, K...> /*k*/) {
    return shuffle<(K ^ By)...>(a, a);
  }

  template <int Block, int... K>
  static SOFTWARP_INLINE void swap_blocks(Vector& a, Vector& b,
                                          std::integer_sequence<int, K...> /*k*/) {
    const Vector low = shuffle<((K & Block) != 0 ? count + K - Block : K)...>(a, b);
    b = shuffle<((K & Block) != 0 ? count + K : K + Block)...>(a, b);
    a = low;
  }
};

}  // namespace softwarp::cpu
