// The C API as release 0.1.0 declared it, and as every program compiled then still sees it.
#pragma once

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-*, performance-enum-size): this header is C
typedef enum softwarp_status {
  SOFTWARP_OK = 0,
  SOFTWARP_INVALID_ARGUMENT = 1,
  SOFTWARP_OUT_OF_MEMORY = 2,
  SOFTWARP_INTERRUPTED = 3,
  SOFTWARP_SYSTEM_ERROR = 4
} softwarp_status;

const char* softwarp_last_error(void);

enum { SOFTWARP_FLOAT32 = 1, SOFTWARP_FLOAT64 = 2, SOFTWARP_INT64 = 3 };

typedef struct softwarp_array {
  const void* data;
  int32_t dtype;
  int32_t rank;
  int64_t shape[3];
  int64_t strides[3];
} softwarp_array;

softwarp_array softwarp_array1(const void* data, int32_t dtype, int64_t size);
softwarp_array softwarp_array2(const void* data, int32_t dtype, int64_t rows, int64_t columns);
softwarp_array softwarp_array3(const void* data, int32_t dtype, int64_t batch, int64_t rows,
                               int64_t columns);

typedef struct softwarp_workspace softwarp_workspace;

softwarp_workspace* softwarp_workspace_create(void);
void softwarp_workspace_destroy(softwarp_workspace* workspace);
size_t softwarp_workspace_bytes(const softwarp_workspace* workspace);

enum { SOFTWARP_SQEUCLIDEAN, SOFTWARP_EUCLIDEAN, SOFTWARP_MANHATTAN, SOFTWARP_COSINE };
enum { SOFTWARP_NO_BAND = -1 };

typedef struct softwarp_options {
  size_t size;
  double gamma;
  double warp_penalty;
  int64_t band;
  int32_t metric;
  int32_t threads;
  const softwarp_array* ranges;
  const softwarp_array* x_lengths;
  const softwarp_array* y_lengths;
  const softwarp_array* pairs;
  softwarp_workspace* workspace;
  int (*poll)(void* context);
  void* poll_context;
  const char* isa;
} softwarp_options;

softwarp_status softwarp_options_init(softwarp_options* options, size_t size);

softwarp_status softwarp_softmin(const softwarp_array* a, double gamma,
                                 const softwarp_array* values, const softwarp_array* weights);

softwarp_status softwarp_soft_dtw(const softwarp_array* x, const softwarp_array* y,
                                  const softwarp_array* values, const softwarp_options* options);

softwarp_status softwarp_soft_dtw_value_and_grad(
    const softwarp_array* x, const softwarp_array* y, const softwarp_array* values,
    const softwarp_array* grad_x, const softwarp_array* grad_y, const softwarp_array* grad_gamma,
    const softwarp_array* grad_warp_penalty, const softwarp_options* options);

softwarp_status softwarp_divergence(const softwarp_array* x, const softwarp_array* y,
                                    const softwarp_array* values, const softwarp_options* options);

softwarp_status softwarp_divergence_value_and_grad(
    const softwarp_array* x, const softwarp_array* y, const softwarp_array* values,
    const softwarp_array* grad_x, const softwarp_array* grad_y, const softwarp_array* grad_gamma,
    const softwarp_array* grad_warp_penalty, const softwarp_options* options);

softwarp_status softwarp_alignment(const softwarp_array* x, const softwarp_array* y,
                                   const softwarp_array* out, const softwarp_options* options);

softwarp_status softwarp_best_path(const softwarp_array* x, const softwarp_array* y,
                                   const softwarp_array* path, int64_t* steps,
                                   const softwarp_options* options);

softwarp_status softwarp_soft_dtw_from_cost(const softwarp_array* cost,
                                            const softwarp_array* values,
                                            const softwarp_options* options);

softwarp_status softwarp_soft_dtw_from_cost_value_and_grad(const softwarp_array* cost,
                                                           const softwarp_array* values,
                                                           const softwarp_array* grad_cost,
                                                           const softwarp_array* grad_gamma,
                                                           const softwarp_array* grad_warp_penalty,
                                                           const softwarp_options* options);

softwarp_status softwarp_alignment_from_cost(const softwarp_array* cost, const softwarp_array* out,
                                             const softwarp_options* options);

softwarp_status softwarp_derivative_from_cost(const softwarp_array* cost,
                                              const softwarp_array* directions, int32_t count,
                                              const softwarp_array* out,
                                              const softwarp_options* options);

// NOLINTEND(modernize-*, performance-enum-size)
