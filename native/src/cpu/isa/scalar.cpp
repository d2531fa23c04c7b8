// One lane, for any processor.
#include "cpu/isa/instruction_set.h"

namespace softwarp::cpu {
namespace {

template <class T>
struct Scalar : kernel::ScalarArithmetic<T> {
  static constexpr int count = 1;
  static constexpr int registers = 16;

  static SOFTWARP_INLINE T quiet(T value) { return value; }
  static SOFTWARP_INLINE T load(const T* from) { return *from; }
  static SOFTWARP_INLINE void store(T* to, T value) { *to = value; }
  static SOFTWARP_INLINE void store_first(T* to, T value) { *to = value; }
  static SOFTWARP_INLINE void store_last(T* to, T value) { *to = value; }
  static SOFTWARP_INLINE T descend(T /*value*/, T incoming) { return incoming; }
  static SOFTWARP_INLINE T ascend(T /*value*/, T incoming) { return incoming; }
  static SOFTWARP_INLINE bool any(T value) { return value != 0; }
  static SOFTWARP_INLINE T sum_each(T* rows) { return *rows; }
  static SOFTWARP_INLINE void transpose(T* /*rows*/) {}

  template <class Operation>
  static SOFTWARP_INLINE T reduce(T value, const Operation& /*operation*/) {
    return value;
  }
};

}  // namespace

constexpr InstructionSet scalar = instruction_set<Scalar>("scalar");

}  // namespace softwarp::cpu
