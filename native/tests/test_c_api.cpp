// What the C API adds: statuses, messages, dtypes, and options that can grow.
#include <cmath>
#include <cstring>
#include <thread>

#include "allocations.h"
#include "runner.h"
#include "softwarp/options.h"
#include "subject.h"

namespace softwarp::testing {
namespace {

/// One step against one step, which costs 9.
struct OneStep {
  double two = 2;
  double five = 5;
  mutable float value = 0;  ///< written through `values`
  softwarp_array x = softwarp_array3(&two, SOFTWARP_FLOAT64, 1, 1, 1);
  softwarp_array y = softwarp_array3(&five, SOFTWARP_FLOAT64, 1, 1, 1);
  softwarp_array values = softwarp_array1(&value, SOFTWARP_FLOAT32, 1);
  softwarp_options options{};

  OneStep() { check_ok(softwarp_options_init(&options, sizeof options)); }

  [[nodiscard]] softwarp_status run() const { return softwarp_soft_dtw(&x, &y, &values, &options); }

  void repeat_steps(Index steps, Index channels) {
    for (softwarp_array* series : {&x, &y}) {
      *series = {series->data, SOFTWARP_FLOAT64, 3, {1, steps, channels}, {0, 0, 0}};
    }
  }
};

void check_status(softwarp_status got, softwarp_status wanted, const char* message) {
  CHECK(got == wanted);
  check_contains(softwarp_last_error(), message);
}

void check_refused(const char* message, void (*spoil)(OneStep&)) {
  OneStep call;
  spoil(call);
  check_status(call.run(), SOFTWARP_INVALID_ARGUMENT, message);
}

// The binding casts one to the other.
static_assert(static_cast<int>(softwarp::Metric::sqeuclidean) == SOFTWARP_SQEUCLIDEAN);
static_assert(static_cast<int>(softwarp::Metric::euclidean) == SOFTWARP_EUCLIDEAN);
static_assert(static_cast<int>(softwarp::Metric::manhattan) == SOFTWARP_MANHATTAN);
static_assert(static_cast<int>(softwarp::Metric::cosine) == SOFTWARP_COSINE);
static_assert(static_cast<int>(softwarp::Metric::gak) == SOFTWARP_GAK);

TEST(null_options_are_the_defaults) {
  const OneStep call;
  check_ok(softwarp_soft_dtw(&call.x, &call.y, &call.values, nullptr));
  CHECK(call.value == 9);
}

TEST(a_bad_argument_gives_a_status_and_a_message) {
  check_refused("soft_dtw: y must hold SOFTWARP_FLOAT64, got SOFTWARP_FLOAT32",
                [](OneStep& c) { c.y.dtype = SOFTWARP_FLOAT32; });
  check_refused("x must hold SOFTWARP_FLOAT32 or SOFTWARP_FLOAT64, got dtype 0",
                [](OneStep& c) { c.x = {}; });
  check_refused("x must have rank 3, got 2", [](OneStep& c) { c.x.rank = 2; });
  check_refused("x is not aligned to its 8-byte elements",
                [](OneStep& c) { c.x.data = static_cast<const char*>(c.x.data) + 1; });
  check_refused("x_lengths must hold SOFTWARP_INT64",
                [](OneStep& c) { c.options.x_lengths = &c.values; });
  check_refused(", got 256", [](OneStep& c) { c.options.metric = 256; });
  check_refused("band must not be negative, got -2", [](OneStep& c) { c.options.band = -2; });
  check_refused("start with softwarp_options_init", [](OneStep& c) { c.options = {}; });

  const OneStep call;
  check_status(softwarp_alignment(&call.x, nullptr, nullptr, nullptr), SOFTWARP_INVALID_ARGUMENT,
               " is null");
  check_status(softwarp_derivative_from_cost(&call.x, nullptr, 1, &call.y, nullptr),
               SOFTWARP_INVALID_ARGUMENT, "derivative_from_cost: directions is null");
}

TEST(bad_weights_directions_and_alphas_give_a_status_and_a_message) {
  const OneStep c;
  const auto check_invalid = [](softwarp_status status, const char* message) {
    check_status(status, SOFTWARP_INVALID_ARGUMENT, message);
  };
  check_invalid(softwarp_soft_dtw_vjp(&c.x, &c.y, nullptr, &c.values, nullptr, nullptr, nullptr),
                "soft_dtw_vjp: weights is null");
  check_invalid(
      softwarp_divergence_vjp(&c.x, &c.y, &c.values, &c.values, nullptr, nullptr, nullptr),
      "divergence_vjp: weights must hold SOFTWARP_FLOAT64");
  check_invalid(softwarp_soft_dtw_hvp(&c.x, &c.y, &c.values, nullptr, nullptr, nullptr, nullptr),
                "soft_dtw_hvp: vx must");
  check_invalid(softwarp_divergence_hvp(&c.x, &c.y, nullptr, &c.values, nullptr, nullptr, nullptr),
                "divergence_hvp: vy must");
  check_invalid(
      softwarp_dilate(&c.x, &c.y, 2, &c.values, nullptr, nullptr, nullptr, nullptr, nullptr),
      "dilate: alpha must be from 0 to 1, got 2");
}

TEST(options_of_a_newer_caller_work_unless_they_set_a_new_field) {
  struct {
    softwarp_options known;
    std::int64_t added;
  } newer{{}, 1};
  const OneStep call;
  check_ok(softwarp_options_init(&newer.known, sizeof newer));
  check_ok(softwarp_soft_dtw(&call.x, &call.y, &call.values, &newer.known));
  CHECK(call.value == 9);
  newer.added = 1;
  check_status(softwarp_soft_dtw(&call.x, &call.y, &call.values, &newer.known),
               SOFTWARP_INVALID_ARGUMENT, "a newer softwarp");
}

TEST(a_lack_of_memory_gives_a_status_and_the_size) {
  OneStep call;
  call.repeat_steps(1 << 24, 1 << 24);
  check_status(call.run(), SOFTWARP_OUT_OF_MEMORY, " GiB");
  allocations.failing = allocations.made.load();
  CHECK(softwarp_workspace_create() == nullptr);
}

TEST(the_poll_interrupts_a_call) {
  OneStep call;
  call.repeat_steps(1 << 20, 1);
  int polls = 0;
  call.options.poll = [](void* count) { return ++*static_cast<int*>(count) == 2 ? 1 : 0; };
  call.options.poll_context = &polls;
  check_status(call.run(), SOFTWARP_INTERRUPTED, "soft_dtw: interrupted");
  CHECK(polls == 2);
}

TEST(each_thread_has_its_own_last_error) {
  check_refused("gamma", [](OneStep& c) { c.options.gamma = -1; });
  std::string elsewhere = "unset";
  std::thread([&] { elsewhere = softwarp_last_error(); }).join();
  CHECK(elsewhere.empty());
}

TEST(calls_that_succeed_or_fail_leave_no_allocation_behind) {
  const OneStep good;
  OneStep bad;
  OneStep huge;
  bad.options.gamma = -1;
  huge.repeat_steps(1 << 24, 1 << 24);
  check_ok(good.run());
  const int live = allocations.live;
  for (int k = 0; k < 100; ++k) {
    CHECK(good.run() == SOFTWARP_OK && bad.run() != SOFTWARP_OK && huge.run() != SOFTWARP_OK);
  }
  CHECK(allocations.live == live);
}

}  // namespace
}  // namespace softwarp::testing
