// What lets the headers of this folder compile for every instruction set, and for a GPU.
//
// They use no std:: template and inline everything. A function that two instruction sets both
// emitted would leave the linker free to hand the wider one to a processor that lacks it.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define SOFTWARP_INLINE __host__ __device__ __forceinline__
#else
#define SOFTWARP_INLINE inline __attribute__((always_inline))
#endif

#define SOFTWARP_LAMBDA __attribute__((always_inline))

#if defined(__CUDA_ARCH__) || defined(__clang__)
#define SOFTWARP_UNROLL _Pragma("unroll")
#define SOFTWARP_NO_UNROLL _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define SOFTWARP_UNROLL
#define SOFTWARP_NO_UNROLL
#else
#define SOFTWARP_UNROLL _Pragma("GCC unroll 32")
#define SOFTWARP_NO_UNROLL _Pragma("GCC unroll 1")
#endif

namespace softwarp::kernel {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Bits = std::uint32_t;
  static constexpr int fraction_bits = 23;
  static constexpr int bias = 127;
  static constexpr float epsilon = FLT_EPSILON;
  static constexpr float smallest = FLT_MIN;
  static constexpr float largest = FLT_MAX;
  static constexpr float infinity = HUGE_VALF;
  static constexpr float nan = NAN;
};

template <>
struct Format<double> {
  using Bits = std::uint64_t;
  static constexpr int fraction_bits = 52;
  static constexpr int bias = 1023;
  static constexpr double epsilon = DBL_EPSILON;
  static constexpr double smallest = DBL_MIN;
  static constexpr double largest = DBL_MAX;
  static constexpr double infinity = HUGE_VAL;
  static constexpr double nan = NAN;
};

template <class T>
inline constexpr bool is_single = sizeof(T) == sizeof(float);

template <class To, class From>
SOFTWARP_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

/// A fixed number of values that travel together.
template <class Item, int Size>
struct Pack {
  static constexpr int size = Size;
  Item items[Size];

  SOFTWARP_INLINE Item& operator[](int k) { return items[k]; }
  SOFTWARP_INLINE const Item& operator[](int k) const { return items[k]; }
};

}  // namespace softwarp::kernel
