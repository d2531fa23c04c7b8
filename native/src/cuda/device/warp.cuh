// A warp as a set of lanes; see kernel/lanes.h. A block that sweeps is exactly one warp.
#pragma once

#include <cuda_runtime.h>

#include "cuda/strip.h"
#include "kernel/lanes.h"

#define SOFTWARP_DEVICE __device__ __forceinline__

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the launch gives its size
extern __shared__ __align__(16) unsigned char block_memory[];

namespace softwarp::cuda {

inline constexpr unsigned all_lanes = 0xFFFFFFFF;

SOFTWARP_DEVICE int lane() { return static_cast<int>(threadIdx.x); }

/// The block's shared memory.
template <class Contents>
SOFTWARP_DEVICE Contents& shared() {
  return *reinterpret_cast<Contents*>(block_memory);
}

/// Does `store(k, load(k))` once for each k under `count`, in order, but with a batch of loads
/// before their stores. The compiler must assume that a store changes what is loaded next, and
/// would wait for each load.
template <int Batch, class Number, class Load, class Store>
SOFTWARP_DEVICE void load_then_store(Number count, const Load& load, const Store& store) {
  Number first = 0;
#pragma unroll 1
  for (; first + Batch <= count; first += Batch) {
    kernel::Pack<decltype(load(first)), Batch> loaded;
#pragma unroll
    for (int k = 0; k < Batch; ++k) loaded[k] = load(first + k);
#pragma unroll
    for (int k = 0; k < Batch; ++k) store(first + k, loaded[k]);
  }
#pragma unroll 1
  for (; first < count; ++first) store(first, load(first));
}

template <class T>
struct Warp : kernel::ScalarArithmetic<T> {
  static constexpr int count = warp_size;

  // A device has one instruction for these on floats, and none on doubles.
  static SOFTWARP_DEVICE T max(T a, T b) {
    if constexpr (kernel::is_single<T>) return ::fmaxf(a, b);
    else return greater(a, b);
  }

  static SOFTWARP_DEVICE T min(T a, T b) {
    if constexpr (kernel::is_single<T>) return ::fminf(a, b);
    else return lesser(a, b);
  }

  static SOFTWARP_DEVICE T load(const T* from) { return from[lane()]; }

  static SOFTWARP_DEVICE T descend(T value, T incoming) {
    const T next = __shfl_down_sync(all_lanes, value, 1);
    return lane() == skew ? incoming : next;
  }

  static SOFTWARP_DEVICE T ascend(T value, T incoming) {
    const T previous = __shfl_up_sync(all_lanes, value, 1);
    return lane() == 0 ? incoming : previous;
  }

  static SOFTWARP_DEVICE void store_first(T* to, T value) {
    if (lane() == 0) *to = value;
  }

  static SOFTWARP_DEVICE void store_last(T* to, T value) {
    if (lane() == skew) *to = value;
  }

  /// In any warp of a block, as a shuffle takes its source modulo the size of a warp.
  static SOFTWARP_DEVICE T least(T value) {
    for (int distance = 1; distance < warp_size; distance *= 2) {
      value = lesser(value, __shfl_sync(all_lanes, value, lane() ^ distance));
    }
    return value;
  }
};

}  // namespace softwarp::cuda
