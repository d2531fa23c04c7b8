// How much memory the process can touch without being killed for it.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <fstream>
#include <string>

#include "softwarp/workspace.h"

namespace softwarp {
namespace {

/// The lowest limit from a control group up to the root. A file that is missing, or that says
/// "max", sets none.
std::size_t lowest_limit(const std::string& root, std::string group, const char* file) {
  std::size_t lowest = SIZE_MAX;
  while (true) {
    std::size_t limit = 0;
    if (std::ifstream(root + group + '/' + file) >> limit) lowest = std::min(lowest, limit);
    const std::size_t parent = group.rfind('/');
    if (parent == std::string::npos) return lowest;
    group.resize(parent);
  }
}

/// Each line is "number:controllers:group", and version 2 names no controller.
std::size_t group_limit() {
  std::size_t limit = SIZE_MAX;
  std::ifstream groups("/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty()) {
      limit = std::min(limit, lowest_limit("/sys/fs/cgroup", group, "memory.max"));
    } else if (controllers == "memory") {
      limit =
          std::min(limit, lowest_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

std::size_t physical_memory() {
  const auto pages = sysconf(_SC_PHYS_PAGES);
  if (pages <= 0) return SIZE_MAX / 2;
  return static_cast<std::size_t>(pages) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

// Not a static local, whose lock a forked child could inherit while it is held.
std::atomic<std::size_t> known_limit{0};

}  // namespace

std::size_t memory_limit() {
  if (known_limit == 0) known_limit = std::min(physical_memory(), group_limit());
  return known_limit;
}

}  // namespace softwarp
