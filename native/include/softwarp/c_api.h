// Soft-DTW for C99, and for whatever can call C.
//
// Each function mirrors the one of softwarp.h that has its name, where the shapes and the rules
// are. Arrays carry their type, so one function serves float and double: inputs, gradients and
// alignments share one of the two, and a number per pair may be written as either. A null array
// is an argument that is left out, and null options are the defaults.
#pragma once

// NOLINTBEGIN(modernize-*, performance-enum-size): this header is C
#include <stddef.h>
#include <stdint.h>

#include "softwarp/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/// After any status but SOFTWARP_OK the outputs are unspecified, and softwarp_last_error says why.
typedef enum softwarp_status {
  SOFTWARP_OK = 0,
  SOFTWARP_INVALID_ARGUMENT = 1,
  SOFTWARP_OUT_OF_MEMORY = 2,
  SOFTWARP_INTERRUPTED = 3,  ///< by softwarp_options::poll
  SOFTWARP_SYSTEM_ERROR = 4
} softwarp_status;

/// The message of this thread's last failure, or "". The thread's next failure overwrites it.
SOFTWARP_API const char* softwarp_last_error(void);

enum { SOFTWARP_FLOAT32 = 1, SOFTWARP_FLOAT64 = 2, SOFTWARP_INT64 = 3 };

/// A window on memory that the caller owns.
typedef struct softwarp_array {
  const void* data;  ///< written through only where the array is an output
  int32_t dtype;
  int32_t rank;  ///< the entries of `shape` and `strides` that count
  int64_t shape[3];
  int64_t strides[3];  ///< in elements; those of an input may be zero or negative
} softwarp_array;

/// Contiguous, row-major arrays.
SOFTWARP_API softwarp_array softwarp_array1(const void* data, int32_t dtype, int64_t size);
SOFTWARP_API softwarp_array softwarp_array2(const void* data, int32_t dtype, int64_t rows,
                                            int64_t columns);
SOFTWARP_API softwarp_array softwarp_array3(const void* data, int32_t dtype, int64_t batch,
                                            int64_t rows, int64_t columns);

/// Memory that calls reuse, one call at a time.
typedef struct softwarp_workspace softwarp_workspace;

/// Null if there is no memory for it.
SOFTWARP_API softwarp_workspace* softwarp_workspace_create(void);
SOFTWARP_API void softwarp_workspace_destroy(softwarp_workspace* workspace);
SOFTWARP_API size_t softwarp_workspace_bytes(const softwarp_workspace* workspace);

enum {
  SOFTWARP_SQEUCLIDEAN,
  SOFTWARP_EUCLIDEAN,
  SOFTWARP_MANHATTAN,
  SOFTWARP_COSINE,
  SOFTWARP_GAK
};
enum { SOFTWARP_NO_BAND = -1 };

/// In the order diagonal, x alone, y alone. A penalty of INFINITY forbids its move.
typedef struct softwarp_moves {
  double weights[3];
  double penalties[3];
} softwarp_moves;

/// The steps that a path may leave out, at each end of a series.
typedef struct softwarp_slack {
  int64_t begin;
  int64_t end;
} softwarp_slack;

#define SOFTWARP_ANY_SLACK INT64_MAX

/// The fields of softwarp::Options. Later versions add theirs at the end, with 0 as the default.
typedef struct softwarp_options {
  size_t size;  ///< of this struct as the caller was compiled
  double gamma;
  double warp_penalty;
  int64_t band;
  int32_t metric;
  int32_t threads;
  const softwarp_array* ranges;  ///< these four hold SOFTWARP_INT64
  const softwarp_array* x_lengths;
  const softwarp_array* y_lengths;
  const softwarp_array* pairs;
  softwarp_workspace* workspace;
  int (*poll)(void* context);  ///< returns 0 to go on
  void* poll_context;
  const char* isa;
  const softwarp_moves* moves;
  softwarp_slack x_slack;
  softwarp_slack y_slack;
  double band_fraction;
} softwarp_options;

/// Sets the defaults: `softwarp_options_init(&options, sizeof options)`.
SOFTWARP_API softwarp_status softwarp_options_init(softwarp_options* options, size_t size);

SOFTWARP_API softwarp_status softwarp_softmin(const softwarp_array* a, double gamma,
                                              const softwarp_array* values,
                                              const softwarp_array* weights);

SOFTWARP_API softwarp_status softwarp_soft_dtw(const softwarp_array* x, const softwarp_array* y,
                                               const softwarp_array* values,
                                               const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_soft_dtw_value_and_grad(
    const softwarp_array* x, const softwarp_array* y, const softwarp_array* values,
    const softwarp_array* grad_x, const softwarp_array* grad_y, const softwarp_array* grad_gamma,
    const softwarp_array* grad_warp_penalty, const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_divergence(const softwarp_array* x, const softwarp_array* y,
                                                 const softwarp_array* values,
                                                 const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_divergence_value_and_grad(
    const softwarp_array* x, const softwarp_array* y, const softwarp_array* values,
    const softwarp_array* grad_x, const softwarp_array* grad_y, const softwarp_array* grad_gamma,
    const softwarp_array* grad_warp_penalty, const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_soft_dtw_vjp(const softwarp_array* x, const softwarp_array* y,
                                                   const softwarp_array* weights,
                                                   const softwarp_array* values,
                                                   const softwarp_array* grad_x,
                                                   const softwarp_array* grad_y,
                                                   const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_divergence_vjp(
    const softwarp_array* x, const softwarp_array* y, const softwarp_array* weights,
    const softwarp_array* values, const softwarp_array* grad_x, const softwarp_array* grad_y,
    const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_soft_dtw_hvp(const softwarp_array* x, const softwarp_array* y,
                                                   const softwarp_array* vx,
                                                   const softwarp_array* vy,
                                                   const softwarp_array* hx,
                                                   const softwarp_array* hy,
                                                   const softwarp_options* options);

SOFTWARP_API softwarp_status
softwarp_divergence_hvp(const softwarp_array* x, const softwarp_array* y, const softwarp_array* vx,
                        const softwarp_array* vy, const softwarp_array* hx,
                        const softwarp_array* hy, const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_dilate(
    const softwarp_array* x, const softwarp_array* y, double alpha, const softwarp_array* values,
    const softwarp_array* grad_x, const softwarp_array* grad_y, const softwarp_array* grad_gamma,
    const softwarp_array* grad_warp_penalty, const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_sharp_divergence(
    const softwarp_array* x, const softwarp_array* y, const softwarp_array* values,
    const softwarp_array* grad_x, const softwarp_array* grad_y, const softwarp_array* grad_gamma,
    const softwarp_array* grad_warp_penalty, const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_mean_cost_divergence(
    const softwarp_array* x, const softwarp_array* y, const softwarp_array* values,
    const softwarp_array* grad_x, const softwarp_array* grad_y, const softwarp_array* grad_gamma,
    const softwarp_array* grad_warp_penalty, const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_alignment(const softwarp_array* x, const softwarp_array* y,
                                                const softwarp_array* out,
                                                const softwarp_options* options);

/// `steps` gets the number of rows of `path` that were written.
SOFTWARP_API softwarp_status softwarp_best_path(const softwarp_array* x, const softwarp_array* y,
                                                const softwarp_array* path, int64_t* steps,
                                                const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_best_path_from_cost(const softwarp_array* cost,
                                                          const softwarp_array* path,
                                                          int64_t* steps,
                                                          const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_soft_dtw_from_cost(const softwarp_array* cost,
                                                         const softwarp_array* values,
                                                         const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_soft_dtw_from_cost_value_and_grad(
    const softwarp_array* cost, const softwarp_array* values, const softwarp_array* grad_cost,
    const softwarp_array* grad_gamma, const softwarp_array* grad_warp_penalty,
    const softwarp_options* options);

SOFTWARP_API softwarp_status softwarp_alignment_from_cost(const softwarp_array* cost,
                                                          const softwarp_array* out,
                                                          const softwarp_options* options);

/// `directions` points to `count` arrays.
SOFTWARP_API softwarp_status softwarp_derivative_from_cost(const softwarp_array* cost,
                                                           const softwarp_array* directions,
                                                           int32_t count, const softwarp_array* out,
                                                           const softwarp_options* options);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size)
