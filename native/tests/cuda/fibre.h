// A stack of its own, and the switch from one to another.
#pragma once

#include <cstddef>
#include <memory>

// NOLINTBEGIN(bugprone-reserved-identifier): AddressSanitizer's, whose header clang-tidy may lack
extern "C" void __asan_poison_memory_region(const volatile void* first, std::size_t size);
extern "C" void __asan_unpoison_memory_region(const volatile void* first, std::size_t size);
// NOLINTEND(bugprone-reserved-identifier)

#ifdef __x86_64__
// swapcontext makes a system call, and a sweep switches twice for each lane and tick.
extern "C" void simt_switch(void** from, void* to);
#else
#include <ucontext.h>
#endif

namespace simt {

/// A new one stands for whatever is running, until it is started.
class Fibre {
 public:
  /// `entry` must not return.
  void start(void (*entry)()) {
    if (!stack_) stack_.reset(new Stack);  // NOLINT(modernize-make-unique): left uninitialised
    __asan_unpoison_memory_region(stack_.get(), sizeof(Stack));
#ifdef __x86_64__
    void** top = stack_->words + words;
    top[-2] = reinterpret_cast<void*>(entry);
    context_ = static_cast<void*>(top - 8);  // under six registers
#else
    getcontext(&context_);
    context_.uc_stack = {stack_.get(), 0, sizeof(Stack)};
    makecontext(&context_, entry, 0);
#endif
  }

  void switch_to(Fibre& other) {
#ifdef __x86_64__
    simt_switch(&context_, other.context_);
#else
    swapcontext(&context_, &other.context_);
#endif
  }

 private:
  /// Not a power of two, or the tops of all stacks would compete for one set of the cache.
  static constexpr std::size_t words = 32768 + 136;
  struct alignas(16) Stack {
    void* words[Fibre::words];
  };

  std::unique_ptr<Stack> stack_;
#ifdef __x86_64__
  void* context_ = nullptr;
#else
  ucontext_t context_{};
#endif
};

}  // namespace simt
