"""Moves, slack, warp and batches of paths, in each framework and in what it compiles or stores."""

import io
import pickle
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
import softwarp as sw
from adapters.libraries import Jax, TensorFlow, Torch

OPTIONS = {"moves": sw.Moves((2, 1, 0.5), (0.1, inf, 0)), "x_slack": (1, 0), "y_slack": inf}
X, Y = np.random.default_rng(0).standard_normal((2, 3, 5, 2))
Y = np.concatenate([Y, X[::-1, 1:4] + 0.1], axis=1)
SOLVED = [reference.textbook(x, y, **OPTIONS) for x, y in zip(X, Y, strict=True)]
VALUES, GRADIENTS = (np.float64([getattr(one, k) for one in SOLVED]) for k in ("value", "gx"))


def loss(x, y):
    return sw.soft_dtw(x, y, **OPTIONS)


def compiled(library, f):
    return library.compile(f, **{"jit_compile": True} if isinstance(library, TensorFlow) else {})


def test_gamma_and_the_penalty_have_the_slopes_of_the_sum_over_paths(library, rng):
    cost = rng.standard_normal((3, 4))
    paths = reference.Paths(cost, gamma=0.7, warp_penalty=0.2, **OPTIONS)

    def f(gamma, penalty):
        return sw.soft_dtw_from_cost(cost, gamma=gamma, warp_penalty=penalty, **OPTIONS)

    slopes = library.grad(f)(library.tensor(0.7), library.tensor(0.2))
    assert_allclose(list(map(library.numpy, slopes)), [paths.gamma_slope, paths.penalty_slope])


def test_the_fifth_order_in_the_penalty_is_a_cumulant_of_the_side_moves(rng):
    torch, cost = Torch().module, rng.standard_normal((3, 4))
    paths = reference.Paths(cost, gamma=0.7, warp_penalty=0.2, **OPTIONS)
    chances, warps = np.float64(paths.chances), np.float64(paths.warps)
    second, third, fifth = (chances @ (warps - chances @ warps) ** k for k in (2, 3, 5))

    penalty = torch.tensor(0.2, dtype=torch.float64, requires_grad=True)
    slope = sw.soft_dtw_from_cost(cost, gamma=0.7, warp_penalty=penalty, **OPTIONS)
    for _ in range(5):
        (slope,) = torch.autograd.grad(slope, penalty, create_graph=True)
    assert slope.item() == pytest.approx((fifth - 10 * second * third) / 0.7**4, rel=1e-9)


def test_compiled_code_may_make_its_own_moves(library):
    def f(x, y):
        moves = sw.Moves(weights=(2, 1, 0.5), penalties=(0.1, inf, 0))
        return sw.soft_dtw(x, y, moves=moves, x_slack=(1, 0), y_slack=inf)

    got = compiled(library, f)(library.tensor(X), library.tensor(Y))
    assert_allclose(library.numpy(got), VALUES, rtol=1e-12)


def test_warp_is_compiled_with_values_that_the_batch_shares(library):
    def f(x, y, times):
        return sw.warp(x, y, times, **OPTIONS)

    got = compiled(library, f)(*map(library.tensor, (X, Y, np.arange(8.0))))
    alignments = np.float64([one.alignment for one in SOLVED])
    mass = alignments.sum(-1)
    assert 0 < mass.min() < 1e-6
    expected = np.where(mass < 1e-6, 0, alignments @ np.arange(8) / mass)
    assert_allclose(library.numpy(got), expected, rtol=1e-10)


def test_a_step_that_is_left_out_has_no_gradient(library):
    def first_step(x, y):
        return sw.warp(x, y, x_slack=(1, 0), gamma=0.1)[0]

    x, y = library.tensor([50.0, 1, 2]), library.tensor([1.0, 1.5, 2])
    assert library.numpy(first_step(x, y)) == 0
    assert_array_equal(list(map(library.numpy, library.grad(first_step)(x, y))), np.zeros((2, 3)))


def test_a_gap_in_the_values_leaves_the_gradient_of_the_other_steps(library):
    def gradient(last):
        def first_steps(x, y):
            return sw.warp(x, y, np.r_[np.arange(7.0), last], band=1)[:2]

        return library.numpy(library.grad(first_steps)(*map(library.tensor, (X[0], Y[0])))[0])

    assert gradient(7.0).any()
    assert_allclose(gradient(np.nan), gradient(7.0), equal_nan=False)


def test_a_batch_of_paths_is_a_list_of_tensors(library):
    paths = sw.best_path(library.tensor(X), library.tensor(Y), **OPTIONS)
    for path, x, y in zip(paths, X, Y, strict=True):
        assert isinstance(path, library.kind)
        expected = reference.textbook(x, y, gamma=0, **OPTIONS).alignment
        assert_array_equal(library.numpy(path), np.argwhere(expected))


def test_a_graph_gives_a_list_of_paths_if_it_knows_how_many():
    tf, cost = TensorFlow().module, np.float32([[[0, 0, 9], [9, 9, 0]], [[0, 9, 9], [9, 0, 0]]])
    f = tf.function(lambda cost: sw.best_path_from_cost(cost, moves="monotonic"), autograph=False)
    assert [path.numpy()[:, 0].tolist() for path in f(cost)] == [[0, 0, 1], [0, 1, 1]]
    with pytest.raises(TypeError, match="call alignment_from_cost with gamma=0"):
        f.get_concrete_function(tf.TensorSpec([None, 2, 3]))


@pytest.mark.parametrize("kind", [Jax, TensorFlow])
@pytest.mark.usefixtures("jax_in_float64")
def test_traced_ranges_may_miss_the_corners_under_xla(kind):
    library, ranges = kind(), np.array([[0, 0], [0, 3], [2, 5], [4, 6], [6, 6]])
    slack = {"x_slack": inf, "y_slack": 2}
    f = compiled(library, lambda x, y, band: sw.soft_dtw(x, y, band=band, **slack))
    x, y = library.tensor(X[0]), library.tensor(Y[0, :6])
    expected = reference.textbook(X[0], Y[0, :6], band=ranges, **slack).value
    assert library.numpy(f(x, y, library.tensor(ranges))) == pytest.approx(float(expected))
    if kind is TensorFlow:  # which cannot raise there
        ranges[3] = 1, 6
        assert np.isnan(library.numpy(f(x, y, library.tensor(ranges))))


def test_an_exported_pytorch_program_keeps_the_options():
    torch = Torch().module
    from softwarp.torch import SoftDTWLoss

    arrays, stored = (torch.tensor(X), torch.tensor(Y)), io.BytesIO()
    torch.export.save(torch.export.export(SoftDTWLoss(reduction="none", **OPTIONS), arrays), stored)
    stored.seek(0)
    assert_allclose(torch.export.load(stored).module()(*arrays), VALUES, rtol=1e-12)


@pytest.mark.usefixtures("jax_in_float64")
def test_an_exported_jax_program_keeps_the_options():
    jax = Jax().module
    exported = jax.export.export(jax.jit(jax.grad(lambda x, y: loss(x, y).sum())))(X, Y)
    assert_allclose(exported.call(X, Y), GRADIENTS, rtol=1e-10)


def test_a_saved_model_keeps_the_options(tmp_path):
    library = TensorFlow()
    tf, spec = library.module, library.module.TensorSpec([None, None, 2], "float64")
    model = tf.Module()
    model.f = tf.function(loss, input_signature=[spec, spec], autograph=False)
    tf.saved_model.save(model, tmp_path)
    loaded, arrays = tf.saved_model.load(tmp_path), (tf.constant(X), tf.constant(Y))
    assert_allclose(loaded.f(*arrays), VALUES, rtol=1e-12)
    assert_allclose(library.grad(loaded.f)(*arrays)[0], GRADIENTS, rtol=1e-10)


def test_the_pytorch_loss_takes_the_options_and_is_pickled_with_them():
    library = Torch()
    from softwarp.torch import SoftDTWLoss

    criterion = pickle.loads(pickle.dumps(SoftDTWLoss(reduction="sum", **OPTIONS)))
    gradient, _ = library.grad(criterion)(library.tensor(X), library.tensor(Y))
    assert_allclose(library.numpy(gradient), GRADIENTS, rtol=1e-10)
    with pytest.raises(ValueError, match=r"^SoftDTWLoss: a divergence must treat x and y alike"):
        SoftDTWLoss(divergence=True, moves="monotonic")


def test_the_keras_loss_takes_the_options_and_is_saved_with_them(tmp_path):
    import keras

    from softwarp.keras import SoftDTWLoss

    model = keras.Sequential([keras.Input((5, 2)), keras.layers.Identity()])
    model.compile(loss=SoftDTWLoss(**OPTIONS), jit_compile=True)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.loss.moves == OPTIONS["moves"]
    assert loaded.evaluate(X, Y, verbose=0) == pytest.approx(VALUES.mean(), rel=1e-5)


def test_cdist_of_tensors_does_not_mirror_what_is_not_symmetric(library):
    options = {"moves": "monotonic", "y_slack": 1}
    expected = [[reference.textbook(a, b, **options).value for b in X] for a in X]
    assert_allclose(library.numpy(sw.cdist(library.tensor(X), **options)), np.float64(expected))
