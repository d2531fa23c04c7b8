#include "cpu/dispatch.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace softwarp::cpu {
namespace {

/// The best one is last. Nothing here is ever destroyed, as a thread may still be making calls
/// while the process exits.
const std::vector<const InstructionSet*>& usable() {
  static const auto* const sets = [] {
    std::vector<const InstructionSet*> found{&scalar};
#if defined(__x86_64__) && !defined(SOFTWARP_SCALAR_ONLY)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      found.push_back(&avx2);
#ifndef SOFTWARP_NO_AVX512
      if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
          __builtin_cpu_supports("avx512vl")) {
        found.push_back(&avx512);
      }
#endif
    }
#elif defined(__aarch64__) && !defined(SOFTWARP_SCALAR_ONLY)
    found.push_back(&neon);
#endif
    return new std::vector(found);
  }();
  return *sets;
}

const char* named_by_environment() {
  static const auto name = [] {
    const char* value = std::getenv("SOFTWARP_ISA");  // NOLINT(concurrency-mt-unsafe): read once
    std::array<char, 64> copy{};
    std::snprintf(copy.data(), copy.size(), "%s", value == nullptr ? "" : value);
    return copy;
  }();
  return name.data();
}

}  // namespace

std::vector<std::string> usable_names() {
  std::vector<std::string> names;
  for (const InstructionSet* set : usable()) names.emplace_back(set->name);
  return names;
}

const InstructionSet& choose_instruction_set(const char* name) {
  if (name == nullptr) name = named_by_environment();
  if (*name == '\0') return *usable().back();
  for (const InstructionSet* set : usable()) {
    if (std::strcmp(set->name, name) == 0) return *set;
  }
  std::string choices;
  for (const std::string& choice : usable_names())
    choices += (choices.empty() ? "" : ", ") + choice;
  throw std::invalid_argument("softwarp: the instruction set (SOFTWARP_ISA) is \"" +
                              std::string(name) + "\", and this processor has " + choices);
}

}  // namespace softwarp::cpu
