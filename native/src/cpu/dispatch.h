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

template <class T>
const Kernels<T>& choose_kernels(const char* name) {
  if constexpr (kernel::is_single<T>) return choose_instruction_set(name).float32;
  else return choose_instruction_set(name).float64;
}

}  // namespace softwarp::cpu
