"""JAX's transforms, and its checker."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from adapters.libraries import Jax
from adapters.problems import A, B, problem, share_of, textbook_hessian

pytestmark = pytest.mark.usefixtures("jax_in_float64")


@pytest.mark.parametrize("case", share_of("jax checker"))
def test_the_checker_of_jax_passes(case):
    f, args = problem(case, Jax())
    check_grads(jax.jit(f), args, order=2, modes=("fwd", "rev"), eps=1e-6)


HESSIANS = {
    "hessian": jax.hessian,
    "jacfwd of jacfwd": lambda f: jax.jacfwd(jax.jacfwd(f)),
    "jacrev of jacfwd": lambda f: jax.jacrev(jax.jacfwd(f)),
    "jacrev of jacrev": lambda f: jax.jacrev(jax.jacrev(f)),
    "checkpoint": lambda f: jax.hessian(jax.checkpoint(f)),
    "scan": lambda f: jax.hessian(lambda x: jax.lax.map(f, jnp.stack([x, x])).mean()),
    "cond": lambda f: jax.hessian(lambda x: jax.lax.cond(x[0] > 0, f, jnp.sum, x)),
}


@pytest.mark.parametrize("hessian", HESSIANS.values(), ids=HESSIANS)
def test_every_way_to_a_hessian_gives_the_textbook_one(hessian):
    got = jax.jit(hessian(lambda x: sw.soft_dtw(x, B)))(jnp.array(A))
    assert_allclose(got, textbook_hessian(), atol=1e-9)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_jvp_is_the_gradient_along_the_tangents(rng, wrap):
    x, y, vx, vy = rng.standard_normal((4, 5, 2))
    expected = reference.textbook_divergence(x, y)
    _, slope = jax.jvp(wrap(sw.divergence), (x, y), (vx, vy))
    assert slope == pytest.approx(float((expected.gx * vx + expected.gy * vy).sum()), rel=1e-10)


@pytest.mark.parametrize("gamma_axis", [None, 0], ids=["one gamma", "a gamma each"])
def test_vmap_of_grad_maps_series_lengths_and_gamma(rng, gamma_axis):
    x, y, lengths = rng.standard_normal((5, 3, 2)), rng.standard_normal((4, 2)), np.array([5, 2, 4])
    gamma = 0.5 if gamma_axis is None else np.array([0.5, 0, 2])
    each = jax.value_and_grad(lambda x, n, gamma: sw.soft_dtw(x, y, x_lengths=n, gamma=gamma))
    values, gx = jax.jit(jax.vmap(each, (1, 0, gamma_axis)))(x, lengths, gamma)
    for k, n in enumerate(lengths):
        expected = reference.textbook(x[:n, k], y, gamma=np.broadcast_to(gamma, 3)[k])
        assert values[k] == pytest.approx(float(expected.value), rel=1e-12)
        reference.assert_gradient(np.asarray(gx)[k, :n], expected.gx)
        assert not np.asarray(gx)[k, n:].any()


def test_nested_vmap_is_one_native_call(rng, native_calls):
    x, y = rng.standard_normal((2, 5, 1)), rng.standard_normal((3, 4, 1))
    table = jax.jit(jax.vmap(jax.vmap(sw.soft_dtw, (None, 0)), (0, None)))(x, y)
    assert_allclose(table, np.float64([[reference.textbook(a, b).value for b in y] for a in x]))
    assert len(native_calls) == 1


def test_vmap_maps_a_band_of_ranges(rng):
    cost = rng.standard_normal((3, 3))
    bands = np.array([[[0, 1], [1, 2], [2, 3]], [[0, 3], [0, 3], [1, 3]]])
    values = jax.vmap(lambda band: sw.soft_dtw_from_cost(cost, band=band))(bands)
    assert_allclose(values, [float(reference.Paths(cost, band=band).value) for band in bands])


@pytest.mark.parametrize("wrap", [lambda f: f, jax.checkpoint], ids=["saved", "recomputed"])
def test_a_scan_that_carries_the_series_has_the_gradient_of_its_steps(rng, wrap):
    x, targets, gammas = rng.standard_normal((5, 2)), rng.standard_normal((3, 4, 2)), [1, 0.5, 0.1]

    def step(x, inputs):
        return x / 2, sw.soft_dtw(x, inputs[0], gamma=inputs[1])

    total = lambda x: jax.lax.scan(wrap(step), x, (targets, np.array(gammas)))[1].sum()  # noqa: E731
    expected = sum(
        reference.textbook(x / 2**k, targets[k], gamma=gammas[k]).gx / 2**k for k in range(3)
    )
    reference.assert_gradient(np.asarray(jax.jit(jax.grad(total))(x)), expected)


def test_a_pullback_repeats_and_no_gradient_shares_memory():
    a = jnp.array(A)
    value, pull = jax.vjp(sw.divergence, a, jnp.array(B))
    first, second = pull(1.0), pull(1.0)
    reference.assert_same_numbers(first, second)
    arrays = *first, *second, a, value
    assert len({array.unsafe_buffer_pointer() for array in arrays}) == len(arrays)


def test_a_stopped_or_unused_gradient_is_not_computed_under_jit(native_calls):
    f = lambda a, b: sw.soft_dtw(a, jax.lax.stop_gradient(b))  # noqa: E731
    ga, gb = jax.jit(jax.grad(f, (0, 1)))(jnp.array(A), jnp.array(B))
    reference.assert_gradient(np.asarray(ga), reference.textbook(A, B).gx)
    assert not np.any(gb)
    jax.jit(lambda *args: jax.grad(sw.soft_dtw, (0, 1))(*args)[1])(ga, gb).block_until_ready()
    assert [call.gradients for call in native_calls] == [["x"], ["y"]]


def test_a_checkpoint_computes_the_gradient_once(native_calls):
    step = jax.jit(jax.value_and_grad(jax.checkpoint(lambda a: sw.soft_dtw(a, B) ** 2)))
    expected = reference.textbook(A, B)
    reference.assert_gradient(np.asarray(step(jnp.array(A))[1]), 2 * expected.value * expected.gx)
    assert sorted(call.gradients for call in native_calls) == [[], ["x"]]


def test_a_new_gamma_compiles_nothing_outside_jit(caplog):
    gradient = jax.grad(lambda a, gamma: sw.soft_dtw(a, B, gamma=gamma))
    with jax.log_compiles():
        gradient(jnp.array(A), 1.0)
        jax.jit(lambda a: -a)(1.0)  # a new function, which shows that compiling is logged
        assert "Compiling" in caplog.text
        caplog.clear()
        ga = gradient(jnp.array(A), 0.37)
    reference.assert_gradient(np.asarray(ga), reference.textbook(A, B, gamma=0.37).gx)
    assert "Compiling" not in caplog.text


def test_without_x64_everything_is_float32():
    with jax.enable_x64(False):
        value = jax.jit(lambda a: sw.soft_dtw(a, np.float64(B), y_lengths=4))(jnp.int32(A))
        assert value.dtype == np.float32
        assert value == pytest.approx(-0.8954437807217474, rel=1e-6)
        with pytest.raises(ValueError, match=r"x_lengths\[0\] is \d+, and must be from 1 to 4"):
            sw.soft_dtw(jnp.array(A), B, x_lengths=2**32 + 3)


def test_a_bad_traced_length_is_named_when_the_program_runs():
    with pytest.raises(Exception, match=r"x_lengths\[0\] is 5, and must be from 1 to 4"):
        jax.jit(lambda n: sw.soft_dtw(A, B, x_lengths=n))(5).block_until_ready()


def test_what_cannot_be_traced_is_refused():
    with pytest.raises(TypeError, match=r"^soft_dtw: band is a traced radius"):
        jax.jit(lambda radius: sw.soft_dtw(A, B, band=radius))(1)
    with pytest.raises(TypeError, match=r"^best_path: the arguments are traced"):
        jax.jit(sw.best_path)(jnp.array(A), jnp.array(B))
