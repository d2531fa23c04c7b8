"""A series that many pairs share gets one gradient. See `always_summed` for the tests' names."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import softwarp as sw
from adapters.libraries import Jax, TensorFlow, Torch, climb
from reference import METRICS, assert_gradient, textbook
from sampling import sample

X_STEPS, Y_STEPS = [5, 2, 4], [6, 3]


def textbook_sums(X, Y, weights, **options):
    gx, gy = np.zeros((3, 5, X[0].shape[1])), np.zeros((2, 6, X[0].shape[1]))
    for (i, j), weight in np.ndenumerate(weights):
        solution = textbook(X[i], Y[j], **options)
        gx[i, : len(X[i])] += weight * solution.gx
        gy[j, : len(Y[j])] += weight * solution.gy
    return gx, gy


def largest_gradient(native_calls):
    return max(
        np.prod(shape[:-2])
        for c in native_calls
        for k, shape in c.outputs.items()
        if k in ("grad_x", "grad_y")
    )


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("metric", "channels"), sample([(m, c) for m in METRICS for c in (2, 9, 130)], 2)
)
def test_summed_gradients_of_all_pairs_are_the_textbook_ones(
    library, rng, nan_padded, native_calls, metric, channels, compiled
):
    X, Y = ([rng.normal(size=(n, channels)) for n in steps] for steps in (X_STEPS, Y_STEPS))
    weights = rng.normal(size=(3, 2))
    scale, n, m = map(library.tensor, (weights, X_STEPS, Y_STEPS))
    run = library.compile if compiled else lambda f: f
    f = lambda x, y: sw.cdist(x, y, x_lengths=n, y_lengths=m, metric=metric) * scale  # noqa: E731
    gradients = library.grad(run(f)) if isinstance(library, Torch) else run(library.grad(f))
    got = gradients(library.tensor(nan_padded(X)), library.tensor(nan_padded(Y)))
    for gradient, expected in zip(got, textbook_sums(X, Y, weights, metric=metric), strict=True):
        assert_gradient(library.numpy(gradient), expected)
    assert largest_gradient(native_calls) == 3


@pytest.mark.parametrize("name", ["soft_dtw", "divergence", "dilate", "sharp_divergence"])
def test_summed_orders_are_those_of_a_copy_for_each_pair(library, rng, native_calls, name):
    x, y, vx, vy = (rng.normal(size=shape) for shape in [(3, 4, 2), (5, 2)] * 2)
    f = lambda x, y: getattr(sw, name)(x, y, gamma=0.7) ** 2  # noqa: E731
    torch = Torch()
    for order in (1, 2) if "divergence" in name else (1, 2, 3)[: 2 + isinstance(library, Torch)]:
        copied = lambda x, y: f(x, y.expand(3, 5, 2))  # noqa: E731
        expected = climb(torch, copied, [torch.tensor(vx), torch.tensor(vy)], order)(
            torch.tensor(x), torch.tensor(y)
        )
        native_calls.clear()
        got = climb(library, f, [library.tensor(vx), library.tensor(vy)], order)(
            library.tensor(x), library.tensor(y)
        )
        for one, other in zip(got, expected, strict=True):
            assert_allclose(library.numpy(one), torch.numpy(other), rtol=1e-9, atol=1e-11)
        if order == 1 or (order == 2 and name in ("soft_dtw", "divergence")):
            assert all(np.prod(call.outputs.get("grad_y", 0)) <= y.size for call in native_calls)


@pytest.mark.parametrize("library", [Torch, Jax], ids=["torch", "jax"])
def test_summed_gradients_can_be_mapped(jax_in_float64, rng, library):
    library, x, y = library(), rng.normal(size=(2, 3, 4, 2)), rng.normal(size=(5, 2))
    transforms = getattr(library.module, "func", library.module)
    gradient = transforms.grad(lambda y, x: sw.soft_dtw(x, y).sum())
    got = transforms.vmap(gradient, (None, 0))(library.tensor(y), library.tensor(x))
    assert_gradient(library.numpy(got), [sum(textbook(a, y).gy for a in batch) for batch in x])


def test_a_batch_of_unknown_size_gives_a_template_one_gradient(rng, native_calls):
    library, x, y = TensorFlow(), rng.normal(size=(3, 4, 2)), rng.normal(size=(5, 2))
    shapes = [library.module.TensorSpec(shape, "float64") for shape in ([None, 4, 2], [5, 2])]
    _, gy = library.compile(library.grad(sw.soft_dtw), input_signature=shapes)(x, y)
    assert_gradient(library.numpy(gy), sum(textbook(a, y).gy for a in x))
    assert [call.outputs["grad_y"] for call in native_calls if "y" in call.gradients] == [y.shape]


@pytest.mark.parametrize("route", ["kept", "summed"])
@pytest.mark.parametrize("divergence", [False, True])
def test_a_data_set_with_itself_takes_one_triangle(library, rng, native_calls, divergence, route):
    x, weights = rng.normal(size=(4, 3, 2)), rng.normal(size=(4, 4))
    expected = np.zeros_like(x)
    for (i, j), weight in np.ndenumerate(weights):
        for a, b, share in [(i, j, 1), *[(i, i, -0.5), (j, j, -0.5)] * divergence]:
            solution = textbook(x[a], x[b])
            expected[a] += weight * share * solution.gx
            expected[b] += weight * share * solution.gy

    scale = library.tensor(weights)
    (got,) = library.grad(lambda x: sw.cdist(x, divergence=divergence) * scale)(library.tensor(x))
    assert_gradient(library.numpy(got), expected)
    assert native_calls
    for call in native_calls:
        assert np.count_nonzero(np.triu(call.values, 1)) == 6
        assert not np.tril(call.values, -1).any()


def test_summed_numpy_gradients_and_hessian_products_are_the_textbook_ones(rng, native_calls):
    (x, vx), (y, vy) = rng.normal(size=(2, 300, 3, 2)), rng.normal(size=(2, 4, 2))

    def total(t):
        return sum(textbook(a, y + np.longdouble(t) * vy).gy for a in x + np.longdouble(t) * vx)

    _, (_, gy) = sw.soft_dtw_value_and_grad(np.float32(x), np.float32(y))
    assert_gradient(gy, total(0))
    assert_gradient(sw.soft_dtw_hvp(x, y, (vx, vy))[1], (total(1e-6) - total(-1e-6)) / 2e-6)
    assert [call.outputs["grad_y"] for call in native_calls] == [y.shape] * 2
