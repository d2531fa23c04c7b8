#ifdef __linux__
#include <sys/mman.h>
#endif

#include <cstdint>
#include <cstdio>
#include <stdexcept>

#include "core/storage.h"

namespace softwarp {
namespace detail {
namespace {

/// By all buffers of the process.
std::atomic<std::size_t> held{0};

/// Touching a new block in small pages can take half as long as the sweep that fills it.
void prefer_huge_pages([[maybe_unused]] std::byte* block, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{2} << 20;
  if (size < 2 * page) return;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(block) % page;
  madvise(block + lead, (size - lead) / page * page, MADV_HUGEPAGE);
#endif
}

}  // namespace

void Buffer::Free::operator()(std::byte* block) const {
  ::operator delete(block, std::align_val_t{cache_line});
  held.fetch_sub(bytes, std::memory_order_relaxed);
}

void Buffer::grow(double bytes) {
  // The system may promise more than it has, and kill the process when that is touched.
  const std::size_t limit = memory_limit();
  if (bytes > static_cast<double>(limit)) throw OutOfMemory(bytes);
  block_.reset();

  const auto size = static_cast<std::size_t>(bytes);
  const std::size_t total = held.fetch_add(size, std::memory_order_relaxed) + size;
  void* block = nullptr;
  if (total <= limit) block = ::operator new(size, std::align_val_t{cache_line}, std::nothrow);
  if (block == nullptr) {
    held.fetch_sub(size, std::memory_order_relaxed);
    throw OutOfMemory(static_cast<double>(total > limit ? total : size));
  }
  block_ = {static_cast<std::byte*>(block), Free{size}};
  prefer_huge_pages(block_.get(), size);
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
  std::size_t total = storage_->order.bytes() + storage_->terms.bytes() + storage_->shared.bytes() +
                      storage_->sums.bytes();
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
  storage_->shared = {};
  storage_->sums = {};
  storage_->threads.clear();
}

OutOfMemory::OutOfMemory(double bytes) noexcept {
  std::snprintf(message_.data(), message_.size(),
                "softwarp: cannot allocate a workspace of %.0f bytes (%.3g GiB)", bytes,
                bytes / 0x1p30);
}

const char* OutOfMemory::what() const noexcept { return message_.data(); }

}  // namespace softwarp
