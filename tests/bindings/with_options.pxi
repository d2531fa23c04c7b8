

# test_packaging.py adds this to a copy of the Cython example, so that one build serves both.
from libc.stdint cimport INT64_MAX, int64_t


cdef run(int function, sw.softwarp_array* arrays, int count, sw.softwarp_options* options):
    cdef int status
    with nogil:
        status = sw.run_with_options(function, arrays, count, options)
    if status != sw.OK:
        raise RuntimeError(sw.last_error().decode())


def with_options():
    # The second channel is 0, so it changes the strides and no cost.
    cdef double[6] x = [1, 0, 3, 0, 2, 0]
    cdef double[12] y = [0, 0, 1.5, 0, 2.5, 0, 3, 0, 1.5, 0, 4, 0]
    cdef double value = 0
    cdef sw.softwarp_array[4] arrays
    arrays[0] = sw.contiguous_array(x, sw.FLOAT64, 1, 3, 2)
    arrays[1] = sw.contiguous_array(y, sw.FLOAT64, 1, 6, 2)
    arrays[2] = sw.contiguous_array(&value, sw.FLOAT64, 1)

    cdef sw.softwarp_options options = sw.default_options()
    run(sw.SOFT_DTW, arrays, 3, &options)
    print(value)

    cdef sw.softwarp_moves moves
    moves.weights = [2, 1, 1]
    moves.penalties = [0, 0, 0]
    options.moves = &moves
    run(sw.SOFT_DTW, arrays, 3, &options)
    print(value)

    options = sw.default_options()
    options.y_slack.begin = options.y_slack.end = INT64_MAX
    run(sw.SOFT_DTW, arrays, 3, &options)
    print(value)

    cdef int64_t[16] path
    cdef int64_t steps = 0
    arrays[0] = sw.contiguous_array(x, sw.FLOAT64, 3, 2)
    arrays[1] = sw.contiguous_array(y, sw.FLOAT64, 6, 2)
    arrays[2] = sw.contiguous_array(path, sw.INT64, 8, 2)
    arrays[3] = sw.contiguous_array(&steps, sw.INT64, 1)
    run(sw.BEST_PATH, arrays, 4, &options)
    for step in range(steps):
        print(path[2 * step], path[2 * step + 1])
