# Soft-DTW for Cython and Numba, in the manner of scipy.linalg.cython_blas: there is no header to
# include and no library to link.
#
# Each function but the last works on one pair, on the calling thread, and returns a status. Arrays are
# contiguous and row-major: x is (n, channels), y is (m, channels), and a cost is (n, m). A band of
# NO_BAND keeps every cell. An output whose name starts with grad, and `weights`, may be NULL.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

cdef enum:
    OK = 0
    INVALID_ARGUMENT = 1
    OUT_OF_MEMORY = 2

cdef enum:
    SQEUCLIDEAN = 0
    EUCLIDEAN = 1
    MANHATTAN = 2
    COSINE = 3
    GAK = 4

cdef enum:
    NO_BAND = -1

# The message of this thread's last failure.
cdef const char* last_error() noexcept nogil

# -gamma * log(sum(exp(-a / gamma))), and its gradient.
cdef int softmin_f32(
    const float* a, int64_t size, double gamma, double* value, float* weights,
) noexcept nogil
cdef int softmin_f64(
    const double* a, int64_t size, double gamma, double* value, double* weights,
) noexcept nogil

# The value, and its gradients, which are shaped like x and y.
cdef int soft_dtw_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, float* grad_x, float* grad_y,
) noexcept nogil
cdef int soft_dtw_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, double* grad_x, double* grad_y,
) noexcept nogil

# The same for soft_dtw(x, y) - soft_dtw(x, x) / 2 - soft_dtw(y, y) / 2.
cdef int divergence_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, float* grad_x, float* grad_y,
) noexcept nogil
cdef int divergence_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, double* grad_x, double* grad_y,
) noexcept nogil

# The probability that a path visits each cell: (n, m).
cdef int alignment_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, float* out,
) noexcept nogil
cdef int alignment_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* out,
) noexcept nogil

# The hard DTW path, in the first `steps` rows of `path`, which is (n + m - 1, 2).
cdef int best_path_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, int metric,
    int64_t band, double warp_penalty, int64_t* path, int64_t* steps,
) noexcept nogil
cdef int best_path_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, int metric,
    int64_t band, double warp_penalty, int64_t* path, int64_t* steps,
) noexcept nogil

# The value of given costs, and its gradient, which is the alignment.
cdef int soft_dtw_from_cost_f32(
    const float* cost, int64_t n, int64_t m, double gamma, int64_t band, double warp_penalty,
    double* value, float* grad_cost,
) noexcept nogil
cdef int soft_dtw_from_cost_f64(
    const double* cost, int64_t n, int64_t m, double gamma, int64_t band, double warp_penalty,
    double* value, double* grad_cost,
) noexcept nogil

# Derivative count + 1 in the costs, contracted with `directions`, which is (count, n, m).
cdef int derivative_from_cost_f32(
    const float* cost, int64_t n, int64_t m, const float* directions, int count, double gamma,
    int64_t band, double warp_penalty, float* out,
) noexcept nogil
cdef int derivative_from_cost_f64(
    const double* cost, int64_t n, int64_t m, const double* directions, int count, double gamma,
    int64_t band, double warp_penalty, double* out,
) noexcept nogil


# Every other option, and batches, go through `run_with_options`. Its structs are those of
# softwarp/c_api.h, which describes their fields.

cdef enum:
    FLOAT32 = 1
    FLOAT64 = 2
    INT64 = 3

cdef struct softwarp_array:
    const void* data
    int32_t dtype
    int32_t rank
    int64_t shape[3]
    int64_t strides[3]

cdef struct softwarp_moves:
    double weights[3]
    double penalties[3]

# Any number past a series' length is any number of steps.
cdef struct softwarp_slack:
    int64_t begin
    int64_t end

cdef struct softwarp_options:
    size_t size
    double gamma
    double warp_penalty
    int64_t band
    int32_t metric
    int32_t threads
    const softwarp_array* ranges
    const softwarp_array* x_lengths
    const softwarp_array* y_lengths
    const softwarp_array* pairs
    void* workspace
    int (*poll)(void* context) noexcept nogil
    void* poll_context
    const char* isa
    const softwarp_moves* moves
    softwarp_slack x_slack
    softwarp_slack y_slack
    double band_fraction

# The defaults, on the calling thread alone.
cdef inline softwarp_options default_options() noexcept nogil:
    cdef softwarp_options options
    memset(&options, 0, sizeof(options))
    options.size = sizeof(options)
    options.gamma = 1
    options.band = NO_BAND
    options.threads = 1
    return options

# A contiguous array of up to three axes. An extent of -1 is no axis.
cdef inline softwarp_array contiguous_array(
    const void* data, int32_t dtype, int64_t first, int64_t second=-1, int64_t third=-1,
) noexcept nogil:
    cdef softwarp_array array
    array.data = data
    array.dtype = dtype
    array.rank = 1 if second < 0 else 2 if third < 0 else 3
    array.shape[0], array.shape[1], array.shape[2] = first, second, third
    array.strides[2] = 1
    array.strides[1] = 1 if third < 0 else third
    array.strides[0] = 1 if second < 0 else second * array.strides[1]
    return array

# Each function's arrays, in their order. Those in brackets may be left out.
cdef enum:
    SOFT_DTW = 0  # x, y, values, [grad_x, grad_y, grad_gamma, grad_warp_penalty]
    DIVERGENCE = 1  # the same
    ALIGNMENT = 2  # x, y, out
    BEST_PATH = 3  # x, y, path, steps; of one pair
    SOFT_DTW_FROM_COST = 4  # cost, values, [grad_cost, grad_gamma, grad_warp_penalty]
    DERIVATIVE_FROM_COST = 5  # cost, out, [up to four directions]
    BEST_PATH_FROM_COST = 6  # cost, path, steps; of one pair

# Runs one of those on `count` arrays. One whose data is NULL is left out, and one with no batch axis
# is a batch of one. Null options are the defaults.
cdef int run_with_options(
    int function, const softwarp_array* arrays, int count, const softwarp_options* options,
) noexcept nogil
