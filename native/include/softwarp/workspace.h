// Working memory that outlives a call.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>

#include "softwarp/export.h"

namespace softwarp {

namespace detail {
struct Storage;
class Lease;
}  // namespace detail

/// Grows to what its calls need and keeps it, so that a single-threaded call which it has served
/// once allocates nothing. It serves one call at a time, and refuses a second.
class SOFTWARP_API Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  /// The memory held now.
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// Gives that memory back.
  void release();

 private:
  friend class detail::Lease;
  std::unique_ptr<detail::Storage> storage_;
};

/// The bytes of memory that the machine has, or the limit of the process's control group if that
/// is lower. The working memory of all calls together stays under it.
SOFTWARP_API std::size_t memory_limit();

/// Thrown when working memory cannot be had. The message gives the size that was needed.
class SOFTWARP_API OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(double bytes) noexcept;
  [[nodiscard]] const char* what() const noexcept override;

 private:
  std::array<char, 128> message_{};
};

}  // namespace softwarp
