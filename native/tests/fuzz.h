// Any bytes, read as a call of the C API and held against the reference.
#pragma once

#include <cstddef>
#include <cstdint>

/// libFuzzer's entry. Throws if the library is wrong.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
