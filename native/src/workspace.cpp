#include <unistd.h>

#include <cstdio>
#include <stdexcept>

#include "storage.h"

namespace softwarp {
namespace detail {
namespace {

double physical_memory() {
  static const double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return bytes > 0 ? bytes : 0x1p48;
}

}  // namespace

void Buffer::Free::operator()(std::byte* block) const {
  ::operator delete(block, std::align_val_t{cache_line});
}

void Buffer::grow(double bytes) {
  // The system may promise more than it has, and kill the process when that is touched.
  if (bytes > physical_memory()) throw OutOfMemory(bytes);
  block_.reset();
  bytes_ = 0;
  const auto size = static_cast<std::size_t>(bytes);
  block_.reset(
      static_cast<std::byte*>(::operator new(size, std::align_val_t{cache_line}, std::nothrow)));
  if (!block_) throw OutOfMemory(bytes);
  bytes_ = size;
}

Lease::Lease(Workspace* workspace) : storage_(workspace == nullptr ? own_ : *workspace->storage_) {
  if (storage_.leased.exchange(true, std::memory_order_acquire)) {
    throw std::invalid_argument("softwarp: workspace is in use by another call");
  }
}

}  // namespace detail

Workspace::Workspace() : storage_(std::make_unique<detail::Storage>()) {}

Workspace::~Workspace() = default;

std::size_t Workspace::bytes() const noexcept {
  std::size_t total = storage_->order.bytes() + storage_->terms.bytes();
  for (const detail::Scratch& scratch : storage_->threads) {
    total += scratch.source.bytes() + scratch.sink.bytes() + scratch.strips.bytes() +
             scratch.table.bytes();
  }
  return total;
}

void Workspace::release() {
  const detail::Lease lease(this);
  storage_->order = {};
  storage_->terms = {};
  storage_->threads.clear();
}

OutOfMemory::OutOfMemory(double bytes) noexcept {
  std::snprintf(message_.data(), message_.size(),
                "softwarp: cannot allocate a workspace of %.0f bytes (%.3g GiB)", bytes,
                bytes / 0x1p30);
}

const char* OutOfMemory::what() const noexcept { return message_.data(); }

}  // namespace softwarp
