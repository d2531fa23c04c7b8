"""The custom call, from JAX and from TensorFlow."""

import functools
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from adapters.libraries import LIBRARIES
from adapters.problems import COVER, A, B, problem, share_of

FRAMEWORKS = ["jax", "tensorflow"]


@pytest.fixture(params=FRAMEWORKS)
def xla(request):
    """A library whose ``compile`` is XLA. TensorFlow's knows no extent."""
    library = LIBRARIES[request.param]()
    library.name = request.param
    if library.name == "jax":
        request.getfixturevalue("jax_in_float64")
        return library
    tf = library.module

    def compiled(f):
        @functools.cache
        def traced(*kinds):
            specs = [tf.TensorSpec([None] * rank, dtype) for rank, dtype in kinds]
            return tf.function(f, input_signature=specs, autograph=False, jit_compile=True)

        return lambda *arrays: traced(*[(len(a.shape), a.dtype) for a in arrays])(*arrays)

    library.compile = compiled
    return library


# A gradient or a Hessian product has used up orders already, and a softmin has no kernel here.
ORDERS = {case: 2 if case.startswith(("gradient", "hvp")) else 3 for case in COVER}
CASES = [case for case in share_of("handler") if "softmin" not in case]


@pytest.mark.parametrize("case", CASES)
def test_the_checker_passes_through_the_handler(xla, handler_alone, case):
    f, args = problem(case, xla)
    handler_alone(xla.name)
    sw.assert_grad(xla.compile(f), *args, order=ORDERS[case])


SHAPES = {
    "one pair": ((5, 2), (4, 2), ()),
    "batch": ((3, 5, 2), (3, 4, 2), (3,)),
    "all pairs": ((2, 1, 5, 2), (3, 4, 2), (2, 1)),
    "lengths for each pair": ((2, 1, 5, 2), (3, 4, 2), (2, 3)),
    "a first extent of 1": ((1, 5, 2), (3, 4, 2), (1,)),
    "no pairs": ((0, 5, 2), (4, 2), (0,)),
}


@pytest.mark.parametrize("shapes", SHAPES)
def test_the_handler_gives_the_bits_of_numpy(xla, handler_alone, rng, dtype, shapes):
    x, y = (rng.normal(size=shape).astype(dtype) for shape in SHAPES[shapes][:2])
    arrays = x, y, rng.integers(1, 6, SHAPES[shapes][2], np.int32)

    def f(x, y, lengths):
        options = {"gamma": 0.1, "warp_penalty": 0.3, "band": 2, "x_lengths": lengths}
        return [g(x, y, metric="euclidean", **options) for g in (sw.divergence, sw.alignment)]

    expected = f(*arrays)
    handler_alone(xla.name)
    for got, wanted in zip(xla.compile(f)(*map(xla.tensor, arrays)), expected, strict=True):
        np.testing.assert_array_equal(xla.numpy(got), wanted, strict=True)


def test_a_bad_gamma_gives_nan_in_every_output(xla):
    f = xla.compile(lambda x, gamma: sw.soft_dtw_value_and_grad(x, x, gamma=gamma))
    for gamma in -1.0, np.inf, np.nan:
        value, gradients = f(xla.tensor(A), xla.tensor(gamma))
        assert all(np.isnan(xla.numpy(a)).all() for a in (value, *gradients))


def test_a_workspace_that_cannot_be_had_is_an_error_with_our_message(xla):
    f = xla.compile(lambda x: sw.soft_dtw_hvp(x, x, (x, x))[0])
    with pytest.raises(Exception, match="softwarp: cannot allocate a workspace of"):
        xla.numpy(f(xla.tensor(np.zeros((2**26, 1), np.float32))))


def test_guessed_lengths_of_what_is_differentiated_earn_a_warning(xla):
    def gradient(x):
        result = xla.numpy(compiled(xla.tensor(x))[0])
        time.sleep(0)  # the main thread warns when it next takes the GIL
        return result

    x = np.array([A, B])[..., None]
    compiled = xla.compile(xla.grad(lambda x: sw.cdist(x, np.array([B]))))
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        gradient(x)
    x[0, 3] = np.nan
    with pytest.warns(RuntimeWarning, match="cdist: trailing NaN steps .* pass x_lengths"):
        got = gradient(x)
    reference.assert_gradient(got[0, :3, 0], reference.textbook(A[:3], B).gx)


REFUSED = """
import ctypes, sys, warnings
import softwarp as sw
from softwarp._core import targets

@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def from_the_future(frame):
    extension = ctypes.c_void_p.from_address(frame + 8).value
    metadata = ctypes.c_void_p.from_address(extension + 24).value
    (ctypes.c_int * 2).from_address(metadata + 24)[:] = 99, 0

kind = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
new = kind(("PyCapsule_New", ctypes.pythonapi))
capsule = new(ctypes.cast(from_the_future, ctypes.c_void_p), None, None)
for handlers in targets._HANDLERS.values():
    handlers.update(dict.fromkeys(handlers, capsule))

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for gamma in 1.0, 0.5:
        f = lambda a: sw.soft_dtw_value_and_grad(a, [1, 2, 3, 4], gamma=gamma)[1][0][3]
        if sys.argv[1] == "jax":
            import jax
            with jax.enable_x64():
                print(float(jax.jit(f)(jax.numpy.array([1.0, 2, 2, 3]))))
        else:
            import tensorflow as tf
            print(float(tf.function(f, jit_compile=True)(tf.constant([1, 2, 2, 3], tf.float64))))
print(sum("does not take the native kernels" in str(warning.message) for warning in caught))
"""


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_an_xla_that_refuses_the_handler_starts_warns_once_and_is_right(name):
    printed = subprocess.check_output([sys.executable, "-c", REFUSED, name], text=True).split()
    expected = [reference.textbook(A, B, gamma=gamma).gx[3] for gamma in (1.0, 0.5)]
    assert_allclose(np.float64(printed), np.float64([*expected, 1]), rtol=1e-12)
