// The floating-point mode of a thread.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace softwarp::cpu {

/// Sets a mode for as long as it lives, and then restores the one before, status flags included.
class FloatMode {
 public:
#ifdef __x86_64__
  using Mode = unsigned;
  static Mode kernels() { return 0x9FC0; }
#elif defined(__aarch64__)
  struct Mode {
    std::uint64_t control;
    std::uint64_t status;
  };
  static Mode kernels() { return {std::uint64_t{1} << 24, 0}; }
#else
  using Mode = std::fenv_t;
  static Mode kernels() {
    const FloatMode unchanged(get());
    std::fesetenv(FE_DFL_ENV);
    return get();
  }
#endif

  /// The kernels' mode rounds to nearest, traps nothing, and flushes denormals, which are slow.
  explicit FloatMode(const Mode& mode = kernels()) : before_(get()) { set(mode); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { set(before_); }

  [[nodiscard]] const Mode& before() const { return before_; }

 private:
#ifdef __x86_64__
  static Mode get() { return _mm_getcsr(); }
  static void set(Mode mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static Mode get() {
    Mode mode{};
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(mode.control), "=r"(mode.status));
    return mode;
  }
  static void set(const Mode& mode) {
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1"
                     :
                     : "r"(mode.control), "r"(mode.status)
                     : "memory");
  }
#else
  static Mode get() {
    Mode mode;
    std::fegetenv(&mode);
    return mode;
  }
  static void set(const Mode& mode) { std::fesetenv(&mode); }
#endif

  Mode before_;
};

}  // namespace softwarp::cpu
