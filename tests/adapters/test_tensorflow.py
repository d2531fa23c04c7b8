"""TensorFlow's four ways to run, its kinds of cotangent, and its checker."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from adapters.libraries import TensorFlow, Torch, climb
from adapters.problems import A, B, directions_for, problem, share_of, textbook_hessian, weighted
from sampling import EVERYTHING
from softwarp._adapters.tensorflow.route import Route

TF = TensorFlow()


@pytest.fixture
def run_as(tmp_path):
    """Turn a function into one that runs in the given mode, for arguments of these specs."""

    def turn(mode, f, *specs):
        if mode == "eager":
            return f
        module = tf.Module()
        module.f = tf.function(f, input_signature=specs or None, jit_compile=mode == "xla")
        if mode != "saved":
            return module.f
        tf.saved_model.save(module, str(tmp_path))
        return tf.saved_model.load(str(tmp_path)).f

    return turn


@pytest.fixture
def plain_sweep(monkeypatch):
    """The sweep that a SavedModel gets, run eagerly, which spares the tracing."""
    monkeypatch.setattr("softwarp._adapters.tensorflow.route_for", lambda _: Route.PLAIN)
    monkeypatch.delattr("softwarp._adapters.tensorflow.kernel.run_unchecked")


MODES = ["eager", "graph", "xla", "saved"]


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_gives_the_float32_gradient_at_a_size_unknown_when_traced(run_as, rng, mode):
    x, y = rng.standard_normal((2, 2, 40, 2), np.float32)
    x[1, 25:], lengths = np.nan, [40, 25]
    series = tf.TensorSpec((None, None, 2))
    f = run_as(
        mode,
        lambda x, y, n: sw.soft_dtw(x, y, gamma=0.01, x_lengths=n),
        *(series, series, tf.TensorSpec((None,), tf.int32)),
    )
    args = tf.constant(x), tf.constant(y)
    gx, gy = map(np.array, TF.grad(lambda x, y: f(x, y, lengths))(*args))
    for k, (n, value) in enumerate(zip(lengths, f(*args, lengths).numpy(), strict=True)):
        expected = reference.textbook(x[k, :n], y[k], gamma=0.01)
        reference.assert_value(value, expected.value, 0.01, n + 40)
        reference.assert_gradient(gx[k, :n], expected.gx)
        reference.assert_gradient(gy[k], expected.gy)
        assert not gx[k, n:].any()


@pytest.mark.parametrize("mode", MODES if EVERYTHING else MODES[:2])
def test_gathered_stopped_and_unconnected_inputs(run_as, rng, mode):
    x, y = rng.standard_normal((2, 3, 5, 1), np.float32)

    def gradients(x, y, unused):
        with tf.GradientTape() as tape:
            tape.watch([x, y, unused])
            picked = tf.gather(sw.soft_dtw(x, tf.stop_gradient(y)), [2, 0, 2])
        gx, *others = tape.gradient(picked, [x, y, unused])
        assert others == [None, None]
        return gx

    gx = run_as(mode, gradients, *[tf.TensorSpec(x.shape)] * 3)(*map(tf.constant, (x, y, y)))
    expected = [count * reference.textbook(x[k], y[k]).gx for k, count in enumerate([1, 0, 2])]
    reference.assert_gradient(gx.numpy(), expected)


def test_a_gathered_alignment_and_a_gathered_gradient_are_differentiated():
    a, hessian = tf.constant(A, tf.float64), textbook_hessian()
    (rows,) = TF.grad(lambda a: tf.gather(sw.soft_dtw_value_and_grad(a, B)[1][0], [0, 3]))(a)
    assert_allclose(rows, hessian[0] + hessian[3], atol=1e-9)
    cost = np.subtract.outer(A, B) ** 2
    (change,) = TF.grad(lambda cost: tf.gather(sw.alignment_from_cost(cost), [1]))(
        tf.constant(cost)
    )
    row = np.outer([0, 1, 0, 0], np.ones(4))
    reference.assert_gradient(change.numpy(), reference.Paths(cost).derivative(row))


def first_order(library, case, wrap=lambda f: f):
    f, args = problem(case, library)
    f = weighted(f, args, library)
    return [library.numpy(a) for a in wrap(lambda *a: [f(*a), *library.grad(f)(*a)])(*args)]


@pytest.mark.parametrize("case", share_of("xla"))
def test_xla_gives_the_values_and_gradients_of_pytorch(run_as, case):
    got = first_order(TF, case, lambda f: run_as("xla", f))
    for result, expected in zip(got, first_order(Torch(), case), strict=True):
        assert_allclose(result, expected, rtol=1e-9, atol=1e-11, equal_nan=False)


@pytest.mark.usefixtures("plain_sweep")
@pytest.mark.parametrize("case", share_of("plain sweep"))
def test_the_plain_sweep_has_the_second_order_of_the_native_kernels(case):
    def second(library):
        f, args = problem(case, library)
        gradients = climb(library, weighted(f, args, library), directions_for(args, library), 2)
        return [*first_order(library, case), *map(library.numpy, gradients(*args))]

    for got, expected in zip(second(TF), second(Torch()), strict=True):
        assert_allclose(got, expected, rtol=1e-9, atol=1e-11, equal_nan=False)


@pytest.mark.usefixtures("plain_sweep")
@pytest.mark.parametrize("mode", ["eager", "xla"][: 1 + EVERYTHING])
def test_the_plain_sweep_gives_the_third_order(run_as, rng, mode):
    cost, direction = rng.standard_normal((2, 4, 3))
    third = run_as(mode, climb(TF, sw.soft_dtw_from_cost, [tf.constant(direction)], 3))
    expected = reference.Paths(cost).derivative(direction, direction)
    reference.assert_gradient(third(tf.constant(cost))[0].numpy(), expected)


@pytest.mark.parametrize("gamma", [0.0, 1e-30, 0.5, -1.0])
def test_the_compiled_plain_sweep_treats_ties_infinities_and_nan_as_the_kernels_do(request, gamma):
    cost = np.ones((6, 3, 4))
    cost[1, 1, 1], cost[2, 1], cost[3, 0, 1], cost[4, 2, 0] = np.inf, np.inf, np.nan, -np.inf
    cost[5] = [[0, 1, 7, 9], [2, 0, 0.5, 9], [9, 3, 1, 0]]
    if gamma == 1e-30:  # there a tie is split by the count of paths, which R rounds away
        cost = cost[2:]
    arguments = tf.constant(cost), tf.constant(gamma, tf.float64)
    native = edges(*arguments)
    request.getfixturevalue("plain_sweep")
    for got, expected in zip(edges_in_xla(*arguments), native, strict=True):
        assert np.isfinite(expected[-1]).all() == (gamma >= 0)
        assert_allclose(got, expected, rtol=1e-12)


def edges(cost, gamma):
    return sw.soft_dtw_from_cost(cost, gamma=gamma), sw.alignment_from_cost(cost, gamma=gamma)


edges_in_xla = tf.function(edges, jit_compile=True)


def test_a_bad_length_raises_in_a_graph_and_gives_nan_under_xla(run_as):
    x = tf.constant([A, A])[..., None]
    f = lambda n: sw.soft_dtw(x, tf.constant(B), x_lengths=n)  # noqa: E731
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"x_lengths\[1\] is 5"):
        run_as("graph", f)(tf.constant([4, 5]))
    assert_allclose(run_as("xla", f)(tf.constant([4, 5])), [-0.895444, np.nan], atol=1e-6)


BAD_RANGES = {
    "decreasing": [[0, 3], [2, 4], [1, 5], [2, 5]],
    "out of bounds": [[0, 3], [1, 6], [1, 6], [2, 6]],
    "negative": [[-1, 3], [1, 5], [1, 5], [2, 5]],
    "empty": [[0, 3], [3, 3], [3, 5], [3, 5]],
    "unlinked": [[0, 1], [2, 5], [2, 5], [2, 5]],
    "short of the corner": [[0, 4]] * 4,
    "one row": [[0, 5]],
    "five rows": [[0, 5]] * 5,
}


@pytest.mark.parametrize("mode", ["xla", "saved"])
def test_bad_ranges_that_are_traced_give_nan(run_as, rng, mode):
    cost, good = rng.random((4, 5)), [[0, 3], [1, 4], [1, 5], [2, 5]]
    specs = tf.TensorSpec((None, None), tf.float64), tf.TensorSpec((None, 2), tf.int64)
    f = run_as(mode, lambda cost, band: sw.soft_dtw_from_cost(cost, band=band), *specs)
    assert f(cost, good).numpy() == pytest.approx(reference.Paths(cost, band=good).value)
    assert {name: str(f(cost, band).numpy()) for name, band in BAD_RANGES.items()} == dict.fromkeys(
        BAD_RANGES, "nan"
    )


@pytest.mark.parametrize("shape", [(4, 5), (None, 5)], ids=str)
@pytest.mark.parametrize("name", [*BAD_RANGES][:-2])
def test_bad_constant_ranges_are_refused_under_xla(run_as, name, shape):
    f = lambda cost: sw.alignment_from_cost(cost, band=BAD_RANGES[name])  # noqa: E731
    with pytest.raises(ValueError, match=r"alignment_from_cost: band\[\d\] is"):
        run_as("xla", f, tf.TensorSpec(shape))(tf.ones((4, 5)))


def test_a_bad_constant_length_is_refused_under_xla(run_as):
    with pytest.raises(ValueError, match=r"dilate: y_lengths\[0\] is 5, and must be from 1 to 4"):
        run_as("xla", lambda a: sw.dilate(a, B, y_lengths=5))(tf.constant(A))


@pytest.mark.parametrize("mode", ["graph", "xla"])
def test_a_direction_of_unknown_size_does_not_broadcast(run_as, mode):
    specs = [tf.TensorSpec((None, None))] * 2
    for f in sw.derivative_from_cost, lambda x, v: sw.soft_dtw_hvp(x, x, (v, x))[0]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="Shapes of all inputs must match"):
            run_as(mode, lambda a, v, f=f: f(a, v), *specs)(tf.ones((3, 2)), tf.ones((1, 2)))


def test_xla_overflows_where_float32_does(run_as):
    def f(x):
        value, (gx, _) = sw.soft_dtw_value_and_grad(x, np.arange(5, dtype=np.float32))
        return value, gx

    value, gx = run_as("xla", f)(tf.constant([1, 1e20, 3]))
    assert (value.numpy(), gx.numpy().tolist()) == (np.inf, [0, 0, 0])


def test_a_graph_that_holds_the_keras_loss_runs_one_kernel_and_is_saved(run_as, native_calls):
    from softwarp.keras import SoftDTWLoss

    loss, spec = SoftDTWLoss(0.5), tf.TensorSpec((1, 4))
    gradient = lambda a: TF.grad(lambda a: loss([B], a))(a)[0]  # noqa: E731
    expected = [reference.textbook(A, B, gamma=0.5).gx]
    reference.assert_gradient(run_as("graph", gradient, spec)([A]).numpy(), expected)
    assert [call.gradients for call in native_calls] == [["x"]]
    reference.assert_gradient(run_as("saved", gradient, spec)([A]).numpy(), expected)

    tf.function(gradient).get_concrete_function(spec)
    with pytest.warns(RuntimeWarning, match="compiled with another gamma keeps that one"):
        loss.gamma = 0.1


@pytest.mark.parametrize("mode", ["graph", "saved", "xla"][: 2 + EVERYTHING])
def test_a_second_tape_outside_is_right_or_raises(run_as, mode):
    f = run_as(mode, lambda a: sw.soft_dtw(a, B), tf.TensorSpec((4,), tf.float64))
    second = climb(TF, f, [tf.constant([1, 0, 0, 0], tf.float64)], 2)
    if mode == "saved":
        with pytest.raises(LookupError, match="a SavedModel keeps the first"):
            second(tf.constant(A, tf.float64))
    else:
        assert_allclose(second(tf.constant(A, tf.float64))[0], textbook_hessian()[0], atol=1e-9)


def test_two_tapes_outside_a_graph_with_a_tape_inside_give_the_third_order(run_as, rng):
    cost, direction = rng.standard_normal((2, 4, 3))
    first = run_as("graph", lambda cost: TF.grad(sw.soft_dtw_from_cost)(cost)[0] * direction)
    (third,) = climb(TF, first, [tf.constant(direction)], 2)(tf.constant(cost))
    reference.assert_gradient(third.numpy(), reference.Paths(cost).derivative(direction, direction))


def test_autograph_reads_the_first_call_of_a_process():
    """It skips our code only once that call has loaded the adapter."""
    code = (
        "import softwarp as sw, tensorflow as tf;"
        "print(float(tf.function(sw.soft_dtw)(tf.constant([1.0]), tf.constant([3.0]))))"
    )
    strict = {**os.environ, "AUTOGRAPH_STRICT_CONVERSION": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=strict, text=True) == "4.0\n"


def test_a_function_that_has_run_natively_is_saved_with_a_signature(tmp_path, native_calls):
    module = tf.Module()
    module.series = tf.Variable(A)
    module.f = tf.function(
        lambda b: sw.soft_dtw(module.series, b), input_signature=[tf.TensorSpec((None,))]
    )
    module.f(B)
    tf.saved_model.save(module, str(tmp_path), signatures=module.f)
    loaded = tf.saved_model.load(str(tmp_path))
    (value,) = loaded.signatures["serving_default"](tf.constant(B)).values()
    assert value.numpy() == pytest.approx(-0.895444, abs=1e-6)
    assert len(native_calls) == 1


@pytest.mark.parametrize("case", share_of("tensorflow checker"))
def test_the_checker_of_tensorflow_passes(case):
    f, args = problem(case, TF)
    for claimed, measured in zip(*tf.test.compute_gradient(f, args, delta=1e-6), strict=True):
        assert_allclose(claimed, measured, rtol=1e-5, atol=1e-7, equal_nan=False)


def test_forward_mode_and_jacobians_give_the_textbook_hessian():
    a, hessian = tf.Variable(A, dtype=tf.float64), textbook_hessian()
    tangent = tf.constant([1, 0, 0, 0], tf.float64)
    with tf.GradientTape() as outer, tf.autodiff.ForwardAccumulator(a, tangent) as forward:
        with tf.GradientTape() as inner:
            value = sw.soft_dtw(a, B)
        gradient = inner.gradient(value, a)
    assert forward.jvp(value).numpy() == pytest.approx(-0.378995, abs=1e-6)
    assert_allclose(forward.jvp(gradient), hessian[0], atol=1e-9)
    assert_allclose(outer.jacobian(gradient, a), hessian, atol=1e-9)


@pytest.mark.parametrize("mode", ["graph", "xla"])
def test_forward_mode_inside_a_graph_gives_the_textbook_slopes(run_as, mode):
    def slopes(a):
        with tf.autodiff.ForwardAccumulator(a, tf.one_hot(0, 4, dtype=a.dtype)) as forward:
            value, (gradient,) = sw.soft_dtw(a, B), TF.grad(lambda a: sw.soft_dtw(a, B))(a)
        return forward.jvp(value), forward.jvp(gradient)

    first, second = run_as(mode, slopes)(tf.constant(A, tf.float64))
    assert first.numpy() == pytest.approx(reference.textbook(A, B).gx[0])
    assert_allclose(second, textbook_hessian()[0], atol=1e-9)


def test_a_persistent_tape_repeats_and_no_gradient_shares_memory():
    a, b = tf.Variable(A), tf.Variable(B)
    with tf.GradientTape(persistent=True) as tape:
        value = sw.divergence(a, b)
    first, second = tape.gradient(value, [a, b]), tape.gradient(value, [a, b])
    reference.assert_same_numbers(first, second)
    assert len({np.from_dlpack(gradient).ctypes.data for gradient in (*first, *second)}) == 4


def test_a_graph_computes_only_the_gradients_asked_for(run_as, native_calls):
    a, b = tf.constant(A), tf.constant(B)
    run_as("graph", lambda a, b: sw.soft_dtw(a, b))(a, b)
    run_as("graph", lambda a, b: TF.grad(lambda b: sw.soft_dtw(a, b))(b))(a, b)
    assert [call.gradients for call in native_calls] == [[], ["y"]]


def test_a_graph_gives_the_best_path(run_as):
    path = run_as("graph", lambda a: sw.best_path(a, B))(tf.constant(A))
    assert path.numpy().tolist() == [[0, 0], [1, 1], [2, 1], [3, 2], [3, 3]]


def test_ragged_tensors_and_unknown_ranks_are_refused(run_as):
    with pytest.raises(TypeError, match=r"^soft_dtw: x is ragged or sparse"):
        sw.soft_dtw(tf.ragged.constant([A, A[:2]]), B)
    with pytest.raises(ValueError, match="soft_dtw: the number of axes of x is unknown"):
        run_as("graph", lambda a: sw.soft_dtw(a, B), tf.TensorSpec(None))(A)


def test_without_the_handler_an_option_that_the_plain_sweep_lacks_is_refused(
    plain_sweep, monkeypatch
):
    monkeypatch.setattr("softwarp._adapters.tensorflow.sweep._HONOURED", {"gamma", "warp_penalty"})
    monkeypatch.setattr("softwarp._core.targets.can_serve", lambda _: False)
    x = tf.constant([1.0, 2, 3])
    assert sw.soft_dtw(x, x + 1, gamma=0) == 2
    with pytest.raises(NotImplementedError, match=r"^soft_dtw: this TensorFlow .* have no band$"):
        sw.soft_dtw(x, x, band=1)


@pytest.mark.parametrize("bad", ["gamma", "warp_penalty", "x_lengths", "y_lengths"])
def test_under_xla_one_bad_option_gives_nan_beside_good_ones(bad):
    options = {"gamma": 1.0, "warp_penalty": 0.0, "x_lengths": 3, "y_lengths": 2}
    options[bad] = {"gamma": -1.0, "warp_penalty": np.inf}.get(bad, 9)
    traced = tf.function(lambda x, options: sw.soft_dtw(x, x, **options), jit_compile=True)
    assert np.isnan(traced(tf.ones(4), {name: tf.constant(a) for name, a in options.items()}))
