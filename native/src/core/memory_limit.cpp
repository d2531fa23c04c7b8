// How much memory the process can touch without being killed for it.
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "core/control_group.h"
#include "softwarp/workspace.h"

namespace softwarp {
namespace {

std::size_t physical_memory() {
  const auto pages = sysconf(_SC_PHYS_PAGES);
  if (pages <= 0) return SIZE_MAX / 2;
  return static_cast<std::size_t>(pages) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

// Not a static local, whose lock a forked child could inherit while it is held.
std::atomic<std::size_t> known_limit{0};

}  // namespace

std::size_t memory_limit() {
  if (known_limit == 0) {
    const auto physical = static_cast<double>(physical_memory());
    known_limit = static_cast<std::size_t>(std::fmin(physical, detail::ControlGroups{}.bytes()));
  }
  return known_limit;
}

}  // namespace softwarp
