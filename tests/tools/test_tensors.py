"""The tools and the losses on the tensors of each framework."""

import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import softwarp as sw
from adapters.libraries import LIBRARIES, Torch
from reference import assert_same_numbers
from sampling import EVERYTHING, sample

LOSSES = sw.dilate, sw.sharp_divergence, sw.mean_cost_divergence
RAGGED = {"x_lengths": [5, 3], "y_lengths": [2, 4]}


def each_library_and_loss(shift):
    """All nine; or each once, paired differently for each shift."""
    some = zip(LIBRARIES, LOSSES[shift:] + LOSSES[:shift], strict=True)
    cases = itertools.product(LIBRARIES, LOSSES) if EVERYTHING else some
    return pytest.mark.parametrize(("library", "loss"), list(cases), indirect=["library"])


def quick(library, f):
    """JAX compiles each operation that it meets, and one whole function takes less long."""
    return library.compile(f) if library.module.__name__ == "jax" else f


@pytest.fixture
def pair(rng):
    return rng.normal(size=(2, 5, 2)), rng.normal(size=(2, 4, 2))


@each_library_and_loss(1)
def test_a_loss_passes_the_checker_in_series_gamma_and_penalty(library, loss, pair):
    def f(x, y, gamma, penalty):
        return loss(x, y, gamma=gamma, warp_penalty=penalty, band=2, **RAGGED)

    arguments = [library.tensor(a) for a in (*pair, 0.7, 0.2)]
    loss_of_tensors = quick(library, f)
    values = loss_of_tensors(*arguments)
    assert isinstance(values, library.kind)
    assert_allclose(library.numpy(values), f(*pair, 0.7, 0.2), atol=1e-12, equal_nan=False)
    sw.assert_grad(loss_of_tensors, *arguments)


CASES = itertools.product(LIBRARIES, LOSSES, ("euclidean", "manhattan", "cosine", "gak"), (0, 0.5))


@pytest.mark.parametrize(
    ("library", "loss", "metric", "gamma"), sample(CASES, 2), indirect=["library"]
)
def test_a_loss_passes_the_checker_in_every_metric(library, loss, metric, gamma, pair):
    x, y = library.tensor(pair[0]), library.tensor(pair[1][0])
    sw.assert_grad(quick(library, lambda x, y: loss(x, y, metric=metric, gamma=gamma)), x, y)


@pytest.mark.parametrize(
    ("library", "loss"), sample(itertools.product(LIBRARIES, LOSSES), 1), indirect=["library"]
)
def test_a_loss_has_a_right_second_derivative(library, loss, pair):
    sw.assert_grad(quick(library, loss), *[library.tensor(series[0]) for series in pair], order=2)


def test_a_mean_over_four_copies_gives_each_a_quarter(library):
    a, b = np.array([[1.0], [2], [2], [3]]), np.array([[1.0], [2], [3], [4]])
    steps = 1e-6 * np.eye(4)[..., None]
    alone = (sw.dilate(a + steps, b) - sw.dilate(a - steps, b)) / 2e-6
    copies = [library.tensor(np.stack([series] * 4)) for series in (a, b)]
    slopes = library.grad(lambda x, y: library.sum(sw.dilate(x, y)) / 4)
    gradient, _ = quick(library, slopes)(*copies)
    assert_allclose(library.numpy(gradient)[..., 0], [alone / 4] * 4, atol=1e-8, equal_nan=False)


def test_alpha_may_be_learnt(library, pair):
    x, y = pair
    (slope,) = library.grad(lambda alpha: sw.dilate(x, y, alpha=alpha))(library.tensor(0.3))
    assert_allclose(
        library.numpy(slope), sum(sw.soft_dtw(x, y) - sw.dilate(x, y, alpha=0)), equal_nan=False
    )
    assert np.isnan(library.numpy(sw.dilate(x, y, alpha=library.tensor(1.5)))).all()


@each_library_and_loss(0)
def test_compiled_losses_keep_padding_and_overflow_out_of_the_gradient(library, loss, pair):
    x, y = (series.astype(np.float32) for series in pair)
    x[1, 3:] = y[0, 2:] = np.nan
    x[0] += 1e30
    compiled = library.compile(lambda x, y: loss(x, y, **RAGGED))
    tensors = library.tensor(x), library.tensor(y)
    values = library.numpy(compiled(*tensors))
    assert values.dtype == np.float32
    assert_allclose(values, [np.inf, loss(x[1, :3], y[1])], rtol=1e-5, equal_nan=False)
    if library.kind.__module__ == "torch":  # a compiled graph has no second backward pass to record
        tensors = [tensor.requires_grad_() for tensor in tensors]
        gx, _ = library.module.autograd.grad(compiled(*tensors).sum(), tensors)
    else:
        gx, _ = quick(library, library.grad(compiled))(*tensors)
    alone, _ = quick(library, library.grad(loss))(library.tensor(x[1, :3]), library.tensor(y[1]))
    expected = np.zeros_like(x)
    expected[1, :3] = library.numpy(alone)
    assert_allclose(library.numpy(gx), expected, rtol=1e-4, atol=1e-6, equal_nan=False)


@pytest.mark.parametrize("compiled", [False, True])
def test_cdist_of_tensors_in_every_form(library, ragged, nan_padded, compiled):
    ragged = ragged[:4]
    padded, lengths = nan_padded(ragged), [len(series) for series in ragged]
    expected = sw.cdist(ragged, divergence=True)
    run = library.compile if compiled else lambda f: f
    results = [
        run(lambda X: sw.cdist(X, divergence=True))(library.tensor(padded)),
        run(lambda *X: sw.cdist(X, divergence=True))(*map(library.tensor, ragged)),
        run(lambda X, lengths: sw.cdist(X, x_lengths=lengths, divergence=True))(
            library.tensor(np.nan_to_num(padded)), library.tensor(lengths)
        ),
    ]
    for result in results:
        assert isinstance(result, library.kind)
        assert_same_numbers(library.numpy(result), expected)


def test_cdist_passes_the_checker(library, ragged):
    one_set = quick(library, lambda *X: sw.cdist(X, divergence=True))
    sw.assert_grad(one_set, *map(library.tensor, ragged[:3]))
    two_sets = quick(library, lambda x: sw.cdist(ragged[:3], x))
    sw.assert_grad(two_sets, library.tensor(ragged[0].reshape(2, 3, 2)))


def test_inner_nan_is_refused_unless_it_is_traced(library):
    X = library.tensor([[1, 2, 3], [1, np.nan, 3]])
    with pytest.raises(ValueError, match=r"^cdist: series 1 of X has NaN at step 1"):
        sw.cdist(X)
    traced = library.numpy(library.compile(lambda X: sw.cdist(X))(X))
    assert np.isnan(traced).tolist() == [[False, True], [True, True]]


def diverged(rng):
    """A model's outputs, of which the second is NaN from step 5 on."""
    X = rng.normal(size=(3, 8, 2))
    X[1, 5:] = np.nan
    return X


@pytest.mark.parametrize("compiled", [False, True])
def test_nan_in_what_is_differentiated_warns_as_padding_and_passes_within_lengths(
    library, rng, compiled
):
    X, Y = diverged(rng), rng.normal(size=(2, 4, 2))
    fixed_x, fixed_y = library.tensor(X), library.tensor(Y)
    run = library.compile if compiled else lambda f: f

    def gradient(f, *arrays):
        if isinstance(library, Torch):  # which compiles the forward pass, and the others both
            return library.numpy(library.grad(run(f))(*map(library.tensor, arrays))[0])
        return library.numpy(run(library.grad(f))(*map(library.tensor, arrays))[0])

    with pytest.warns(RuntimeWarning, match=r"^cdist: trailing NaN.*pass x_lengths"):
        assert np.isfinite(gradient(lambda X: sw.cdist(X, fixed_y), X)).all()
    with pytest.warns(RuntimeWarning, match=r"^cdist: trailing NaN.*pass y_lengths"):
        gradient(lambda a, b: sw.cdist(fixed_y, [a, b]), X[1], X[0, :6])

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        slopes = gradient(lambda X: sw.cdist(X, fixed_y, x_lengths=[8, 8, 8]), X)
        gradient(lambda a, b: sw.cdist([a, b]), X[0], X[2, :3])  # the padding is the library's own
        gradient(lambda Y: sw.cdist(fixed_x, Y), Y)  # the padded series are data
    assert np.isnan(slopes).any((1, 2)).tolist() == [False, True, False]
    assert not [warning for warning in caught if "cdist" in str(warning.message)]


def test_a_models_nan_within_its_length_gives_nan_for_its_pairs(rng):
    torch = Torch()
    values = sw.cdist(torch.tensor(diverged(rng)).requires_grad_(), x_lengths=8)
    spoilt = np.arange(3) == 1
    assert (np.isnan(torch.numpy(values)) == spoilt[:, None] | spoilt).all()


@pytest.mark.filterwarnings("error")
def test_a_padded_parameter_earns_no_warning_where_no_gradient_is_recorded(rng):
    torch, X = Torch(), diverged(rng)
    with torch.module.no_grad():
        values = sw.cdist(torch.tensor(X).requires_grad_())
    assert_allclose(values, sw.cdist([X[0], X[1, :5], X[2]]), rtol=1e-12, equal_nan=False)


@pytest.mark.parametrize("loss", LOSSES[1:])
def test_equal_series_have_no_gradient_where_warping_is_rewarded(library, loss):
    x = library.tensor([0.0, 1, 3])
    gradients = quick(library, library.grad(lambda x, y: loss(x, y, gamma=0, warp_penalty=-2)))(
        x, x + 0
    )
    assert_allclose([library.numpy(gradient) for gradient in gradients], 0, atol=1e-15)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_bad_tensor_length_is_reported_by_the_function_that_was_called(library, pair, compiled):
    f = lambda x, n: sw.dilate(x, pair[1], x_lengths=n)  # noqa: E731
    with pytest.raises(Exception, match=r"dilate: x_lengths\[1\] is 6, and must be from 1 to 5"):
        library.numpy(
            (library.compile(f) if compiled else f)(*map(library.tensor, (pair[0], [1, 6])))
        )


def test_tensorflow_needs_no_static_extents(ragged, nan_padded):
    import tensorflow as tf

    padded = nan_padded(ragged)
    signature = [tf.TensorSpec((None, None, 2), tf.float64)]
    for f in sw.cdist, *[lambda X, loss=loss: loss(X[:1, :6], X[-1:, :9]) for loss in LOSSES]:
        graph = tf.function(lambda X, f=f: f(X), input_signature=signature, autograph=False)
        assert_allclose(graph(padded), f(padded), atol=1e-12, equal_nan=False)


def test_an_executor_refuses_tensors(library):
    with ThreadPoolExecutor(1) as pool, pytest.raises(TypeError, match="takes NumPy data"):
        sw.cdist(library.tensor([[1.0]]), executor=pool)


def test_a_barycenter_is_of_the_kind_of_its_data(library, ragged):
    weights = np.arange(7.0)
    z = sw.barycenter([library.tensor(series) for series in ragged], library.tensor(weights))
    assert isinstance(z, library.kind)
    assert_same_numbers(library.numpy(z), sw.barycenter(ragged, weights))


def test_a_barycenter_cannot_be_traced():
    import jax

    with pytest.raises(TypeError, match=r"^barycenter: X is traced"):
        jax.jit(sw.barycenter)(np.ones((2, 3)))
