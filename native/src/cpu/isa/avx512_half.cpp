// AVX-512 on 8 floats or 4 doubles. AVX2 would be about as quick, and differ in the last bits.
#include "cpu/isa/avx512.h"

namespace softwarp::cpu {
namespace {

template <class T>
struct Avx512Half : Avx512Lanes<T, 32> {};

}  // namespace

constexpr InstructionSet avx512_half = instruction_set<Avx512Half, false>("avx512");

}  // namespace softwarp::cpu
