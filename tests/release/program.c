// Calls every C function of release 0.1.0, and prints each result as: name, type, numbers.
// Each struct ends where a page without access begins, so that to go past its end is a crash.
#define _DEFAULT_SOURCE  // NOLINT(bugprone-reserved-identifier): for MAP_ANONYMOUS

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef TODAYS_HEADER
#include <softwarp/c_api.h>
#else
#include "released.h"
#endif

#define CHECK(condition) check(condition, #condition)
#define SUCCEEDS(call) CHECK((call) == SOFTWARP_OK)

enum { BATCH = 2, N = 4, M = 5, CHANNELS = 2 };

typedef const softwarp_array* Array;

static void check(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "failed: %s\nlast error: %s\n", condition, softwarp_last_error());
  _Exit(1);
}

static void* before_guard_page(size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* first = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(first != MAP_FAILED && size <= page);
  CHECK(mprotect(first + page, page, PROT_NONE) == 0);
  return memset(first + page - size, 0x55, size);
}

static softwarp_array* guarded(softwarp_array array) {
  softwarp_array* copy = before_guard_page(sizeof array);
  *copy = array;
  return copy;
}

static softwarp_options* default_options(void) {
  softwarp_options* options = before_guard_page(sizeof *options);
  SUCCEEDS(softwarp_options_init(options, sizeof *options));
  return options;
}

static void* numbers(int32_t dtype, int64_t count, int phase) {
  void* data = before_guard_page((size_t)count * (dtype == SOFTWARP_FLOAT32 ? 4 : 8));
  for (int64_t k = 0; k < count; ++k) {
    const double number = (double)((7 * k * k + 11 * k + 29 * (int64_t)phase) % 61 - 30) / 32;
    if (dtype == SOFTWARP_FLOAT32) ((float*)data)[k] = (float)number;
    if (dtype == SOFTWARP_FLOAT64) ((double*)data)[k] = number;
  }
  return data;
}

static Array array1(int32_t dtype, int64_t size) {
  return guarded(softwarp_array1(numbers(dtype, size, 0), dtype, size));
}

static Array array2(int32_t dtype, int64_t rows, int64_t columns, int phase) {
  return guarded(softwarp_array2(numbers(dtype, rows * columns, phase), dtype, rows, columns));
}

static softwarp_array* array3(int32_t dtype, int64_t batch, int64_t rows, int64_t columns,
                              int phase) {
  const void* data = numbers(dtype, batch * rows * columns, phase);
  return guarded(softwarp_array3(data, dtype, batch, rows, columns));
}

static void print(const char* call, const char* name, Array array) {
  static const char* const types[] = {"", "float32", "float64", "int64"};
  printf("%s %s\t%s", call, name, types[array->dtype]);
  for (int64_t k = 0; k < array->shape[0] * array->strides[0]; ++k) {
    if (array->dtype == SOFTWARP_FLOAT32) printf("\t%.9g", ((const float*)array->data)[k]);
    if (array->dtype == SOFTWARP_FLOAT64) printf("\t%.17g", ((const double*)array->data)[k]);
    if (array->dtype == SOFTWARP_INT64) printf("\t%d", (int)((const int64_t*)array->data)[k]);
  }
  printf("\n");
}

/// With every field but `ranges`, which excludes `band` and the lengths, and the poll.
static void from_series(int32_t dtype) {
  static const int64_t x_lengths[] = {4, 3};
  static const int64_t y_lengths[] = {4, 5};
  static const int64_t pairs[] = {1, 0, 0, 1, 1, 1};
  softwarp_options* options = default_options();
  options->gamma = 0.5;
  options->warp_penalty = 0.25;
  options->band = 1;
  options->metric = SOFTWARP_EUCLIDEAN;
  options->threads = 1;
  options->x_lengths = guarded(softwarp_array1(x_lengths, SOFTWARP_INT64, BATCH));
  options->y_lengths = guarded(softwarp_array1(y_lengths, SOFTWARP_INT64, BATCH));
  options->pairs = guarded(softwarp_array2(pairs, SOFTWARP_INT64, 3, 2));
  options->workspace = softwarp_workspace_create();
  options->isa = "scalar";
  CHECK(softwarp_workspace_bytes(options->workspace) == 0);

  Array x = array3(dtype, BATCH, N, CHANNELS, 0);
  softwarp_array* y = array3(dtype, BATCH, M, CHANNELS, 1);
  y->strides[1] = 1;  // channels first
  y->strides[2] = M;
  Array values = array1(dtype, 3);
  SUCCEEDS(softwarp_soft_dtw(x, y, values, options));
  print("soft_dtw", "values", values);
  SUCCEEDS(softwarp_divergence(x, y, values, options));
  print("divergence", "values", values);

  Array gx = array3(dtype, 3, N, CHANNELS, 0);
  Array gy = array3(dtype, 3, M, CHANNELS, 0);
  Array gamma = array1(dtype, 3);
  Array penalty = array1(dtype, 3);
  for (int divergence = 0; divergence < 2; ++divergence) {
    const char* call = divergence ? "divergence_value_and_grad" : "soft_dtw_value_and_grad";
    SUCCEEDS((divergence ? softwarp_divergence_value_and_grad : softwarp_soft_dtw_value_and_grad)(
        x, y, values, gx, gy, gamma, penalty, options));
    print(call, "values", values);
    print(call, "x", gx);
    print(call, "y", gy);
    print(call, "gamma", gamma);
    print(call, "warp_penalty", penalty);
  }

  Array out = array3(dtype, 3, N, M, 0);
  SUCCEEDS(softwarp_alignment(x, y, out, options));
  print("alignment", "out", out);
  CHECK(softwarp_workspace_bytes(options->workspace) > 0);
  softwarp_workspace_destroy(options->workspace);
}

static void from_costs(int32_t dtype) {
  static const int64_t ranges[] = {0, 2, 0, 4, 2, 5, 3, 5};
  softwarp_options* options = default_options();
  options->gamma = 0.75;
  options->ranges = guarded(softwarp_array2(ranges, SOFTWARP_INT64, N, 2));

  Array cost = array3(dtype, BATCH, N, M, 2);
  Array values = array1(dtype, BATCH);
  SUCCEEDS(softwarp_soft_dtw_from_cost(cost, values, options));
  print("soft_dtw_from_cost", "values", values);

  Array out = array3(dtype, BATCH, N, M, 0);
  Array gamma = array1(dtype, BATCH);
  Array penalty = array1(dtype, BATCH);
  SUCCEEDS(softwarp_soft_dtw_from_cost_value_and_grad(cost, values, out, gamma, penalty, options));
  print("soft_dtw_from_cost_value_and_grad", "values", values);
  print("soft_dtw_from_cost_value_and_grad", "cost", out);
  print("soft_dtw_from_cost_value_and_grad", "gamma", gamma);
  print("soft_dtw_from_cost_value_and_grad", "warp_penalty", penalty);

  SUCCEEDS(softwarp_alignment_from_cost(cost, out, NULL));
  print("alignment_from_cost", "out", out);

  // The library steps from one to the next by its own idea of their size.
  softwarp_array* directions = before_guard_page(2 * sizeof *directions);
  directions[0] = *array3(dtype, BATCH, N, M, 3);
  directions[1] = *array3(dtype, BATCH, N, M, 4);
  SUCCEEDS(softwarp_derivative_from_cost(cost, directions, 2, out, options));
  print("derivative_from_cost", "out", out);
}

static void softmin(int32_t dtype) {
  Array values = array1(dtype, N);
  Array weights = array2(dtype, N, M, 0);
  SUCCEEDS(softwarp_softmin(array2(dtype, N, M, 5), 0.5, values, weights));
  print("softmin", "values", values);
  print("softmin", "weights", weights);
}

static void best_path(void) {
  Array x = array2(SOFTWARP_FLOAT64, N, CHANNELS, 0);
  Array y = array2(SOFTWARP_FLOAT64, M, CHANNELS, 1);
  Array path = array2(SOFTWARP_INT64, N + M - 1, 2, 0);
  int64_t steps = -1;
  SUCCEEDS(softwarp_best_path(x, y, path, &steps, default_options()));
  print("best_path", "path", guarded(softwarp_array2(path->data, SOFTWARP_INT64, steps, 2)));
}

static void metrics(void) {
  static const char* const names[] = {"sqeuclidean", "euclidean", "manhattan", "cosine"};
  static const int32_t codes[] = {SOFTWARP_SQEUCLIDEAN, SOFTWARP_EUCLIDEAN, SOFTWARP_MANHATTAN,
                                  SOFTWARP_COSINE};
  Array x = array3(SOFTWARP_FLOAT64, BATCH, N, CHANNELS, 0);
  Array y = array3(SOFTWARP_FLOAT64, BATCH, M, CHANNELS, 1);
  Array values = array1(SOFTWARP_FLOAT64, BATCH);
  softwarp_options* options = default_options();
  for (int k = 0; k < 4; ++k) {
    options->metric = codes[k];
    SUCCEEDS(softwarp_soft_dtw(x, y, values, options));
    print("soft_dtw", names[k], values);
  }
}

static void defaults(void) {
  const softwarp_options* options = default_options();
  CHECK(options->size == sizeof *options && options->gamma == 1 && options->warp_penalty == 0);
  CHECK(options->band == SOFTWARP_NO_BAND && options->metric == SOFTWARP_SQEUCLIDEAN);
  CHECK(options->threads == 0 && !options->ranges && !options->x_lengths && !options->y_lengths);
  CHECK(!options->pairs && !options->workspace && !options->poll && !options->poll_context);
  CHECK(!options->isa);
}

/// One number, seen as a series of any length.
static softwarp_status on_constant(int64_t steps, const softwarp_options* options) {
  static const double zero = 0;
  const softwarp_array series = {&zero, SOFTWARP_FLOAT64, 3, {1, steps, 1}, {0, 0, 0}};
  return softwarp_soft_dtw(guarded(series), guarded(series), array1(SOFTWARP_FLOAT64, 1), options);
}

static int stop(void* polls) { return ++*(int*)polls; }

/// These fields change no number, so a failure shows that they are read.
static void failures(void) {
  softwarp_options* options = default_options();
  options->threads = -1;
  CHECK(on_constant(2, options) == SOFTWARP_INVALID_ARGUMENT);
  CHECK(strstr(softwarp_last_error(), "threads") != NULL);

  options->threads = 1;
  options->isa = "abacus";
  CHECK(on_constant(2, options) == SOFTWARP_INVALID_ARGUMENT);
  CHECK(strstr(softwarp_last_error(), "abacus") != NULL);

  int polls = 0;
  options->isa = NULL;
  options->poll = stop;
  options->poll_context = &polls;
  CHECK(on_constant(100000, options) == SOFTWARP_INTERRUPTED);
  CHECK(polls == 1);
}

int main(void) {
  static const int64_t statuses[] = {SOFTWARP_OK, SOFTWARP_INVALID_ARGUMENT, SOFTWARP_OUT_OF_MEMORY,
                                     SOFTWARP_INTERRUPTED, SOFTWARP_SYSTEM_ERROR};
  print("softwarp_status", "values", guarded(softwarp_array1(statuses, SOFTWARP_INT64, 5)));
  defaults();
  for (int32_t dtype = SOFTWARP_FLOAT32; dtype <= SOFTWARP_FLOAT64; ++dtype) {
    from_series(dtype);
    from_costs(dtype);
    softmin(dtype);
  }
  best_path();
  metrics();
  failures();
  return 0;
}
