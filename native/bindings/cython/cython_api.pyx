"""Soft-DTW for Cython and Numba. cython_api.pxd declares the functions."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "softwarp/c_api.h" nogil:
    enum:
        SOFTWARP_FLOAT32
        SOFTWARP_FLOAT64
        SOFTWARP_INT64

    ctypedef struct Array "softwarp_array":
        const void* data

    ctypedef struct Options "softwarp_options":
        double gamma
        double warp_penalty
        int64_t band
        int32_t metric
        int32_t threads

    const char* softwarp_last_error()
    Array softwarp_array1(const void*, int32_t, int64_t)
    Array softwarp_array2(const void*, int32_t, int64_t, int64_t)
    Array softwarp_array3(const void*, int32_t, int64_t, int64_t, int64_t)
    int softwarp_options_init(Options*, size_t)
    int softwarp_softmin(Array*, double, Array*, Array*)
    int softwarp_soft_dtw_value_and_grad(
        Array*, Array*, Array*, Array*, Array*, Array*, Array*, Options*)
    int softwarp_divergence_value_and_grad(
        Array*, Array*, Array*, Array*, Array*, Array*, Array*, Options*)
    int softwarp_alignment(Array*, Array*, Array*, Options*)
    int softwarp_best_path(Array*, Array*, Array*, int64_t*, Options*)
    int softwarp_soft_dtw_from_cost_value_and_grad(Array*, Array*, Array*, Array*, Array*, Options*)
    int softwarp_derivative_from_cost(Array*, Array*, int32_t, Array*, Options*)


cdef extern from "softwarp/options.h" nogil:
    enum:
        MAX_DIRECTIONS "softwarp::max_directions"


cdef extern from "bindings/c/numbered.h" nogil:
    int run_numbered "softwarp::binding::run_numbered"(int, const Array*, int, const Options*)


cdef int run_with_options(
    int function, const softwarp_array* arrays, int count, const softwarp_options* options,
) noexcept nogil:
    return run_numbered(function, <const Array*>arrays, count, <const Options*>options)


cdef const char* last_error() noexcept nogil:
    return softwarp_last_error()


cdef Options options_of(
    double gamma, int metric, int64_t band, double warp_penalty,
) noexcept nogil:
    cdef Options options
    softwarp_options_init(&options, sizeof(Options))
    options.gamma = gamma
    options.metric = metric
    options.band = band
    options.warp_penalty = warp_penalty
    options.threads = 1
    return options


cdef Array* if_given(Array* array) noexcept nogil:
    if array.data == NULL:
        return NULL
    return array


cdef Array array2(const floating* data, int64_t n, int64_t m) noexcept nogil:
    return softwarp_array2(data, SOFTWARP_FLOAT32 if floating is float else SOFTWARP_FLOAT64, n, m)


cdef Array batch_of_one(const floating* data, int64_t n, int64_t m) noexcept nogil:
    return softwarp_array3(
        data, SOFTWARP_FLOAT32 if floating is float else SOFTWARP_FLOAT64, 1, n, m)


cdef int softmin(
    const floating* a, int64_t size, double gamma, double* value, floating* weights,
) noexcept nogil:
    cdef Array row = array2(a, 1, size)
    cdef Array values = softwarp_array1(value, SOFTWARP_FLOAT64, 1)
    cdef Array gradient = array2(weights, 1, size)
    return softwarp_softmin(&row, gamma, &values, if_given(&gradient))


cdef int from_series(
    bint divergence, const floating* x, int64_t n, const floating* y, int64_t m,
    int64_t channels, Options options, double* value, floating* grad_x, floating* grad_y,
) noexcept nogil:
    cdef Array first = batch_of_one(x, n, channels)
    cdef Array second = batch_of_one(y, m, channels)
    cdef Array values = softwarp_array1(value, SOFTWARP_FLOAT64, 1)
    cdef Array gx = batch_of_one(grad_x, n, channels)
    cdef Array gy = batch_of_one(grad_y, m, channels)
    if divergence:
        return softwarp_divergence_value_and_grad(
            &first, &second, &values, if_given(&gx), if_given(&gy), NULL, NULL, &options)
    return softwarp_soft_dtw_value_and_grad(
        &first, &second, &values, if_given(&gx), if_given(&gy), NULL, NULL, &options)


cdef int alignment(
    const floating* x, int64_t n, const floating* y, int64_t m, int64_t channels,
    Options options, floating* out,
) noexcept nogil:
    cdef Array first = batch_of_one(x, n, channels)
    cdef Array second = batch_of_one(y, m, channels)
    cdef Array matrix = batch_of_one(out, n, m)
    return softwarp_alignment(&first, &second, &matrix, &options)


cdef int best_path(
    const floating* x, int64_t n, const floating* y, int64_t m, int64_t channels,
    Options options, int64_t* path, int64_t* steps,
) noexcept nogil:
    cdef Array first = array2(x, n, channels)
    cdef Array second = array2(y, m, channels)
    # Unsigned, as lengths that are yet to be refused may overflow.
    cdef Array cells = softwarp_array2(path, SOFTWARP_INT64, <uint64_t>n + <uint64_t>m - 1, 2)
    return softwarp_best_path(&first, &second, &cells, steps, &options)


cdef int from_cost(
    const floating* cost, int64_t n, int64_t m, Options options, double* value,
    floating* grad_cost,
) noexcept nogil:
    cdef Array costs = batch_of_one(cost, n, m)
    cdef Array values = softwarp_array1(value, SOFTWARP_FLOAT64, 1)
    cdef Array gradient = batch_of_one(grad_cost, n, m)
    return softwarp_soft_dtw_from_cost_value_and_grad(
        &costs, &values, if_given(&gradient), NULL, NULL, &options)


cdef int derivative(
    const floating* cost, int64_t n, int64_t m, const floating* directions,
    int count, Options options, floating* out,
) noexcept nogil:
    cdef Array costs = batch_of_one(cost, n, m)
    cdef Array matrix = batch_of_one(out, n, m)
    cdef Array[MAX_DIRECTIONS] each
    cdef int k
    for k in range(min(count, <int>MAX_DIRECTIONS)):
        each[k] = batch_of_one(directions + k * n * m, n, m)
    return softwarp_derivative_from_cost(&costs, each, count, &matrix, &options)


cdef int softmin_f32(
    const float* a, int64_t size, double gamma, double* value, float* weights,
) noexcept nogil:
    return softmin(a, size, gamma, value, weights)


cdef int softmin_f64(
    const double* a, int64_t size, double gamma, double* value, double* weights,
) noexcept nogil:
    return softmin(a, size, gamma, value, weights)


cdef int soft_dtw_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, float* grad_x, float* grad_y,
) noexcept nogil:
    return from_series(
        False, x, n, y, m, channels, options_of(gamma, metric, band, warp_penalty),
        value, grad_x, grad_y)


cdef int soft_dtw_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, double* grad_x, double* grad_y,
) noexcept nogil:
    return from_series(
        False, x, n, y, m, channels, options_of(gamma, metric, band, warp_penalty),
        value, grad_x, grad_y)


cdef int divergence_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, float* grad_x, float* grad_y,
) noexcept nogil:
    return from_series(
        True, x, n, y, m, channels, options_of(gamma, metric, band, warp_penalty),
        value, grad_x, grad_y)


cdef int divergence_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* value, double* grad_x, double* grad_y,
) noexcept nogil:
    return from_series(
        True, x, n, y, m, channels, options_of(gamma, metric, band, warp_penalty),
        value, grad_x, grad_y)


cdef int alignment_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, float* out,
) noexcept nogil:
    return alignment(x, n, y, m, channels, options_of(gamma, metric, band, warp_penalty), out)


cdef int alignment_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, double gamma,
    int metric, int64_t band, double warp_penalty, double* out,
) noexcept nogil:
    return alignment(x, n, y, m, channels, options_of(gamma, metric, band, warp_penalty), out)


cdef int best_path_f32(
    const float* x, int64_t n, const float* y, int64_t m, int64_t channels, int metric,
    int64_t band, double warp_penalty, int64_t* path, int64_t* steps,
) noexcept nogil:
    return best_path(x, n, y, m, channels, options_of(0, metric, band, warp_penalty), path, steps)


cdef int best_path_f64(
    const double* x, int64_t n, const double* y, int64_t m, int64_t channels, int metric,
    int64_t band, double warp_penalty, int64_t* path, int64_t* steps,
) noexcept nogil:
    return best_path(x, n, y, m, channels, options_of(0, metric, band, warp_penalty), path, steps)


cdef int soft_dtw_from_cost_f32(
    const float* cost, int64_t n, int64_t m, double gamma, int64_t band, double warp_penalty,
    double* value, float* grad_cost,
) noexcept nogil:
    return from_cost(
        cost, n, m, options_of(gamma, SQEUCLIDEAN, band, warp_penalty), value, grad_cost)


cdef int soft_dtw_from_cost_f64(
    const double* cost, int64_t n, int64_t m, double gamma, int64_t band, double warp_penalty,
    double* value, double* grad_cost,
) noexcept nogil:
    return from_cost(
        cost, n, m, options_of(gamma, SQEUCLIDEAN, band, warp_penalty), value, grad_cost)


cdef int derivative_from_cost_f32(
    const float* cost, int64_t n, int64_t m, const float* directions, int count, double gamma,
    int64_t band, double warp_penalty, float* out,
) noexcept nogil:
    return derivative(
        cost, n, m, directions, count, options_of(gamma, SQEUCLIDEAN, band, warp_penalty), out)


cdef int derivative_from_cost_f64(
    const double* cost, int64_t n, int64_t m, const double* directions, int count, double gamma,
    int64_t band, double warp_penalty, double* out,
) noexcept nogil:
    return derivative(
        cost, n, m, directions, count, options_of(gamma, SQEUCLIDEAN, band, warp_penalty), out)
