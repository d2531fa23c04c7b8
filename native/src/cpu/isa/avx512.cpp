// AVX-512: 16 floats or 8 doubles.
#include "cpu/isa/avx512.h"

namespace softwarp::cpu {
namespace {

template <class T>
struct Avx512 : Avx512Lanes<T, 64> {};

}  // namespace

constexpr InstructionSet avx512 = instruction_set<Avx512>("avx512", &avx512_half);

}  // namespace softwarp::cpu
