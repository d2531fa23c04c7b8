// The choice of an instruction set, at run time.
#pragma once

#include <string>
#include <vector>

#include "cpu/kernels.h"

namespace softwarp::cpu {

/// The best one is last.
std::vector<std::string> usable_names();

/// See Options::isa. Throws if this build or this processor lacks the one that is named.
const InstructionSet& choose_instruction_set(const char* name);

/// The kernels of one instruction set, for one float type.
template <class T>
struct KernelChoice {
  const Kernels<T>& whole;
  const Kernels<T>* half;  ///< may be null

  static KernelChoice of(const char* name) {
    const InstructionSet& set = choose_instruction_set(name);
    const auto typed = [](const InstructionSet& one) {
      if constexpr (kernel::is_single<T>) return &one.float32;
      else return &one.float64;
    };
    return {*typed(set), set.half == nullptr ? nullptr : typed(*set.half)};
  }

  [[nodiscard]] const Kernels<T>& with_lanes(int lanes) const {
    return lanes == whole.lanes ? whole : *half;
  }
};

}  // namespace softwarp::cpu
