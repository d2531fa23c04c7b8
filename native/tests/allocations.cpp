#include "allocations.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

namespace softwarp::testing {

Allocations allocations;

namespace {

void* allocate(std::size_t size, std::size_t alignment) noexcept {
  void* block = nullptr;
  if (allocations.made++ == allocations.failing) return nullptr;
  if (posix_memalign(&block, alignment, std::max<std::size_t>(size, 1)) != 0) return nullptr;
  ++allocations.live;
  return block;
}

void release(void* block) noexcept {
  thread_local bool counted = false;
  if (!std::exchange(counted, true)) ++allocations.threads;
  if (block != nullptr) --allocations.live;
  std::free(block);
}

void* or_throw(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace
}  // namespace softwarp::testing

using softwarp::testing::allocate;
using softwarp::testing::or_throw;
using softwarp::testing::release;

// The forms that the library uses. The others are either made of these, or a sanitizer's own.
void* operator new(std::size_t size) { return or_throw(allocate(size, 16)); }
void* operator new(std::size_t size, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
