// The inside of a Workspace: buffers that grow, and are cut into arrays anew at each use.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "softwarp/view.h"
#include "softwarp/workspace.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif
#endif

namespace softwarp::detail {

inline constexpr std::size_t cache_line = 64;

// AddressSanitizer sees a block as one array, unless gaps are left in it and marked.
#ifdef ASAN_POISON_MEMORY_REGION
inline constexpr Index red_zone = 4 * cache_line;
inline void poison(const void* first, std::size_t size) { ASAN_POISON_MEMORY_REGION(first, size); }
inline void unpoison(const void* first, std::size_t size) {
  ASAN_UNPOISON_MEMORY_REGION(first, size);
}
#else
inline constexpr Index red_zone = 0;
inline void poison(const void* /*first*/, std::size_t /*size*/) {}
inline void unpoison(const void* /*first*/, std::size_t /*size*/) {}
#endif

/// Deals out aligned arrays from a block. With no block it only adds up their sizes, in a double,
/// which cannot overflow and is exact for any size that can be had.
class Arena {
 public:
  explicit Arena(std::byte* block) : block_(block) {}

  /// An uninitialised array, whose length is the product of the extents.
  template <class T, class... Extents>
  T* take(Extents... extents) {
    const double bytes = (static_cast<double>(sizeof(T)) * ... * static_cast<double>(extents));
    T* array =
        block_ == nullptr ? nullptr : reinterpret_cast<T*>(block_ + static_cast<Index>(used_));
    constexpr auto slack = static_cast<Index>(cache_line) - 1;
    if (array != nullptr)
      unpoison(static_cast<const void*>(array), static_cast<std::size_t>(bytes));
    used_ += bytes < 0x1p52
                 ? static_cast<double>((static_cast<Index>(bytes) + red_zone + slack) & ~slack)
                 : bytes;
    return array;
  }

  [[nodiscard]] double used() const { return used_; }

 private:
  std::byte* block_;
  double used_ = 0;
};

class Buffer {
 public:
  /// Calls `lay_out(Arena&)` twice: to measure, and then on memory. What the buffer held is lost.
  template <class LayOut>
  void allocate(const LayOut& lay_out) {
    Arena measure(nullptr);
    lay_out(measure);
    if (measure.used() > static_cast<double>(bytes())) grow(measure.used());
    poison(block_.get(), static_cast<std::size_t>(measure.used()));
    Arena arena(block_.get());
    lay_out(arena);
  }

  template <class T>
  T* array(Index length) {
    T* first = nullptr;
    allocate([&](Arena& arena) { first = arena.take<T>(length); });
    return first;
  }

  [[nodiscard]] std::size_t bytes() const { return block_ ? block_.get_deleter().bytes : 0; }

 private:
  struct Free {
    std::size_t bytes;
    void operator()(std::byte* block) const;
  };

  void grow(double bytes);

  std::unique_ptr<std::byte, Free> block_;
};

/// What one thread needs for the pairs that it leads.
struct Scratch {
  Buffer source;
  Buffer sink;
  Buffer strips;
  Buffer table;
};

struct Storage {
  Buffer order;   ///< of a ragged batch, and free once its last pair is done
  Buffer terms;   ///< of a divergence
  Buffer shared;  ///< series that are packed once for all their pairs
  Buffer sums;    ///< of their gradients
  std::vector<Scratch> threads;
  std::atomic<bool> leased{false};
};

/// The storage of the caller's workspace, or else a temporary one, for the length of a call.
class Lease {
 public:
  explicit Lease(Workspace* workspace);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { storage_.leased.store(false, std::memory_order_release); }

  [[nodiscard]] Storage& storage() const { return storage_; }

 private:
  Storage own_;
  Storage& storage_;
};

}  // namespace softwarp::detail
