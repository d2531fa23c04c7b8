# Soft-DTW for Cython and Numba, in the manner of scipy.linalg.cython_blas: there is no header to
# include and no library to link.
#
# Each function works on one pair, on the calling thread, and returns a status. Arrays are
# contiguous and row-major: x is (n, channels), y is (m, channels), and a cost is (n, m). A band of
# NO_BAND keeps every cell. An output whose name starts with grad, and `weights`, may be NULL.

from libc.stdint cimport int64_t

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
