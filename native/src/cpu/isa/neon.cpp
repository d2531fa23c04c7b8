// NEON on AArch64: 4 floats or 2 doubles.
#include <arm_neon.h>

#include "cpu/isa/instruction_set.h"
#include "cpu/isa/vector.h"

namespace softwarp::cpu {
namespace {

template <class T>
struct Instructions;

template <>
struct Instructions<float> : VectorLanes<float, 16> {
  using V = Vector;
  static SOFTWARP_INLINE V fma(V a, V b, V c) { return vfmaq_f32(c, a, b); }
  static SOFTWARP_INLINE V max(V a, V b) { return vmaxnmq_f32(a, b); }
  static SOFTWARP_INLINE V min(V a, V b) { return vminnmq_f32(a, b); }
  static SOFTWARP_INLINE V sqrt(V value) { return vsqrtq_f32(value); }
  static SOFTWARP_INLINE V nearest(V value) { return vrndnq_f32(value); }
};

template <>
struct Instructions<double> : VectorLanes<double, 16> {
  using V = Vector;
  static SOFTWARP_INLINE V fma(V a, V b, V c) { return vfmaq_f64(c, a, b); }
  static SOFTWARP_INLINE V max(V a, V b) { return vmaxnmq_f64(a, b); }
  static SOFTWARP_INLINE V min(V a, V b) { return vminnmq_f64(a, b); }
  static SOFTWARP_INLINE V sqrt(V value) { return vsqrtq_f64(value); }
  static SOFTWARP_INLINE V nearest(V value) { return vrndnq_f64(value); }
};

template <class T>
struct Neon : Instructions<T> {
  using V = typename Instructions<T>::Vector;
  static constexpr int registers = 32;

  static SOFTWARP_INLINE V quiet(V value) {
    return value == value ? value : Neon::splat(kernel::Format<T>::nan);
  }

  static SOFTWARP_INLINE kernel::Rounded<V> round(V value) {
    return kernel::rounded_to<Neon>(Neon::nearest(value), value);
  }

  static SOFTWARP_INLINE V align(V mantissa, V exponent, V top) {
    return kernel::align_by_bits<Neon>(mantissa, exponent, top);
  }
};

}  // namespace

constexpr InstructionSet neon = instruction_set<Neon>("neon");

}  // namespace softwarp::cpu
