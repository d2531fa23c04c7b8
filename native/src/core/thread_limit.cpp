// How many threads a call takes unless it is told.
#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <thread>

#include "core/control_group.h"
#include "softwarp/softwarp.h"

namespace softwarp {
namespace {

int processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

/// joblib, Dask and batch systems tell a worker its share of the machine by OpenMP's variable. That
/// is a list, whose first number is for the outermost level.
double share_in_environment() {
  const char* text = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe): read once
  const auto share = text == nullptr ? 0 : std::strtol(text, nullptr, 10);
  return share > 0 ? static_cast<double>(share) : HUGE_VAL;
}

// Not a static local, whose lock a forked child could inherit while it is held.
std::atomic<int> known_limit{0};

}  // namespace

int available_threads() {
  if (known_limit == 0) {
    const double quota = std::ceil(detail::ControlGroups{}.processors());
    known_limit = static_cast<int>(std::min<double>({quota, share_in_environment(), INT_MAX}));
  }
  return std::min<int>(processors(), known_limit);
}

}  // namespace softwarp
