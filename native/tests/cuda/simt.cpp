// The scheduler. It is built without AddressSanitizer, which would only slow it.
#include "simt.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <utility>

#include "fibre.h"

#ifdef __x86_64__
// NOLINTNEXTLINE(portability-no-assembler): other processors take swapcontext
asm(R"(
  .pushsection .text
  .globl simt_switch
  .hidden simt_switch
simt_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
#endif

dim3 threadIdx;
dim3 blockIdx;
dim3 blockDim;
dim3 gridDim;
// NOLINTNEXTLINE(misc-use-internal-linkage): the kernels declare it
alignas(16) unsigned char block_memory[simt::most_shared_bytes + 4096];

namespace simt {
namespace {

constexpr unsigned warp_size = 32;

enum class State : std::uint8_t { ready, at_exchange, at_warp_barrier, at_block_barrier, done };

struct Thread {
  Fibre fibre;
  bool started = false;
  State state = State::done;
  Site site{};
  std::uint64_t offer = 0;
};

std::string name_of(const Site& site) {
  const std::string file = site.file;
  return file.substr(file.rfind('/') + 1) + ":" + std::to_string(site.line);
}

/// The sites of one kind that a launch has met. Comparing names at each visit would be slow.
class Sites {
 public:
  /// Notes a site in `seen`, and returns whether it is the one with the fault.
  bool visit(const Site& site, std::set<std::string>& seen, const std::string& faulty) {
    for (const auto& [known, verdict] : known_) {
      if (known.line == site.line && known.file == site.file) return verdict;
    }
    known_.emplace_back(site, *seen.insert(name_of(site)).first == faulty);
    return known_.back().second;
  }

 private:
  std::vector<std::pair<Site, bool>> known_;
};

class Grid {
 public:
  Grid(const cudaLaunchConfig_t& config, const std::function<void()>& body)
      : config_(config), body_(body), turns_(config.blockDim.x) {
    running = this;
  }

  std::string run() {
    blockDim = config_.blockDim;
    gridDim = config_.gridDim;
    std::vector<unsigned> blocks(gridDim.x);
    arrange(blocks);
    __asan_poison_memory_region(block_memory, sizeof(block_memory));
    __asan_unpoison_memory_region(block_memory, config_.dynamicSmemBytes);
    for (const unsigned block : blocks) {
      blockIdx.x = block;
      if (!run_block()) return abandon();
    }
    return {};
  }

  const std::uint64_t* exchange(unsigned mask, std::uint64_t offer, const Site& site) {
    const bool partial = exchanges_.visit(site, machine().exchanges, machine().partial_exchange);
    const std::uint64_t* warp = &offers_[threadIdx.x - threadIdx.x % warp_size];
    if (partial && threadIdx.x % 2 == 1) return warp;
    threads()[threadIdx.x].offer = offer;
    // No kernel has a use for a partial mask, so one is a fault that never ends its wait.
    wait(State::at_exchange, mask == ~0U ? site : Site{site.file, -static_cast<int>(threadIdx.x)});
    return warp;
  }

  void barrier(bool whole_block, const Site& site) {
    if (barriers_.visit(site, machine().barriers, machine().removed_barrier)) return;
    wait(whole_block ? State::at_block_barrier : State::at_warp_barrier, site);
  }

  static inline Grid* running = nullptr;

 private:
  static std::array<Thread, most_threads>& threads() {
    static std::array<Thread, most_threads> all;
    return all;
  }

  /// A fibre serves one thread after another.
  static void serve() {
    while (true) {
      running->body_();
      running->wait(State::done, {});
    }
  }

  void wait(State state, const Site& site) {
    Thread& thread = threads()[threadIdx.x];
    thread.state = state;
    thread.site = site;
    thread.fibre.switch_to(scheduler_);
  }

  void arrange(std::vector<unsigned>& numbers) {
    std::iota(numbers.begin(), numbers.end(), 0);
    if (machine().order == Order::descending) std::reverse(numbers.begin(), numbers.end());
    if (machine().order == Order::shuffled) std::shuffle(numbers.begin(), numbers.end(), random_);
  }

  /// Returns false if the block hangs.
  bool run_block() {
    std::fill_n(block_memory, config_.dynamicSmemBytes, 0xFF);  // NaN, as either float type
    const unsigned count = config_.blockDim.x;
    for (unsigned k = 0; k < count; ++k) {
      if (!std::exchange(threads()[k].started, true)) threads()[k].fibre.start(serve);
      threads()[k].state = State::ready;
    }
    arrange(turns_);
    for (bool released = true; released;) {
      for (const unsigned k : turns_) {
        if (threads()[k].state != State::ready) continue;
        threadIdx.x = k;
        scheduler_.switch_to(threads()[k].fibre);
      }
      released = release(0, count, true);
      for (unsigned k = 0; k + warp_size <= count; k += warp_size) {
        released |= release(k, k + warp_size, false);
      }
      if (machine().order == Order::shuffled) std::swap(turns_[0], turns_[random_() % count]);
    }
    return std::all_of(threads().begin(), threads().begin() + count,
                       [](const Thread& thread) { return thread.state == State::done; });
  }

  /// Lets a warp or the block go on, if all of it waits at one site.
  bool release(unsigned begin, unsigned end, bool whole_block) {
    const Thread& first = threads()[begin];
    if (first.state == State::ready || first.state == State::done) return false;
    if ((first.state == State::at_block_barrier) != whole_block) return false;
    for (unsigned k = begin; k < end; ++k) {
      if (threads()[k].state != first.state || threads()[k].site.line != first.site.line)
        return false;
    }
    for (unsigned k = begin; k < end; ++k) {
      offers_[k] = threads()[k].offer;
      threads()[k].state = State::ready;
    }
    return true;
  }

  static std::string abandon() {
    std::string fault;
    for (Thread& thread : threads()) {
      if (thread.state == State::done) continue;
      fault = "a thread waits at " + name_of(thread.site) + " for others that never come";
      thread.state = State::done;
      thread.started = false;
    }
    return fault;
  }

  const cudaLaunchConfig_t& config_;
  const std::function<void()>& body_;
  Fibre scheduler_;
  std::vector<unsigned> turns_;
  std::array<std::uint64_t, most_threads> offers_{};
  std::minstd_rand random_{static_cast<unsigned>(machine().launches.size()) * 7919 + 1};
  Sites barriers_;
  Sites exchanges_;
};

}  // namespace

Machine& machine() {
  static Machine only;
  return only;
}

std::string run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  return Grid(config, thread).run();
}

const std::uint64_t* exchange(unsigned mask, std::uint64_t offer, Site site) {
  return Grid::running->exchange(mask, offer, site);
}

void barrier(bool whole_block, Site site) { Grid::running->barrier(whole_block, site); }

}  // namespace simt
