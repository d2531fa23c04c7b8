import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw
from reference import Paths, costs_and_slopes
from sampling import sample

A, B = np.array([1.0, 2, 2, 3]), np.array([1.0, 2, 3, 4])
LOSSES = sw.dilate, sw.sharp_divergence, sw.mean_cost_divergence
every_loss = pytest.mark.parametrize("loss", LOSSES)
pytestmark = pytest.mark.filterwarnings("error")


def test_the_published_values():
    a, b = A * 0.5**0.5, B * 0.5**0.5
    assert sw.sharp_divergence(a, b, gamma=1) == pytest.approx(0.5728832150021947, rel=1e-13)
    assert sw.mean_cost_divergence(a, b, gamma=1) == pytest.approx(1.2063492063492065, rel=1e-13)
    assert sw.dilate(A, B, alpha=0) == pytest.approx(0.1747221957511105, rel=1e-13)
    assert sw.dilate(A, B) == pytest.approx((0.1747221957511105 - 0.8954437807217474) / 2)


def by_enumeration(loss, x, y, metric, **options):
    def paths_of(x, y):
        cost = costs_and_slopes(x, y, metric)[0]
        return cost, Paths(cost, **options)

    def expected_cost(x, y):
        cost, paths = paths_of(x, y)
        totals = [sum(cost[cell] for cell in path) for path in paths.paths]
        totals = np.array(totals, float) + options["warp_penalty"] * np.array(paths.warps)
        sharp = loss is sw.sharp_divergence
        return np.average(totals, weights=np.array(paths.chances, float) if sharp else None)

    if loss is not sw.dilate:
        return expected_cost(x, y) - expected_cost(x, x) / 2 - expected_cost(y, y) / 2
    _, paths = paths_of(x, y)
    lags = [sum((i - j) ** 2 for i, j in path) for path in paths.paths]
    return (paths.value + np.array(paths.chances, float) @ lags / (len(x) * len(y))) / 2


OPTIONS = [
    {"metric": metric, "gamma": gamma, "band": band, "warp_penalty": penalty}
    for metric, gamma, band, penalty in itertools.product(
        ("sqeuclidean", "euclidean", "manhattan", "cosine", "gak"),
        (0.1, 2),
        (None, 1),
        (0, 0.4, -0.2),
    )
]


@every_loss
@pytest.mark.parametrize("options", sample(OPTIONS, 10), ids=str)
def test_each_padded_pair_is_its_sum_over_all_paths(loss, rng, nan_padded, options):
    X, Y = ([rng.normal(size=(n, 3)) for n in lengths] for lengths in ((4, 1, 3), (5, 2)))
    expected = [[by_enumeration(loss, x, y, **options) for y in Y] for x in X]
    lengths = {"x_lengths": [[4], [1], [3]], "y_lengths": [5, 2]}
    padded = loss(nan_padded(X, 1)[:, None], nan_padded(Y), **lengths, **options)
    assert_allclose(padded, expected, atol=1e-12)
    assert_allclose(loss(X[0], Y[0], **options), expected[0][0], atol=1e-12)


def test_the_limits_in_gamma(rng):
    x, y = rng.normal(size=(7, 2)), rng.normal(size=(9, 2))
    options = {"warp_penalty": 0.3, "band": 2}
    hard = sw.soft_dtw(x, y, gamma=0, **options)
    assert sw.sharp_divergence(x, y, gamma=0, **options) == pytest.approx(hard)
    mean = sw.mean_cost_divergence(x, y, **options)
    assert sw.sharp_divergence(x, y, gamma=1e9, **options) == pytest.approx(mean)
    i, j = sw.best_path(x, y, **options).T
    assert sw.dilate(x, y, alpha=0, gamma=0, **options) == pytest.approx(sum((i - j) ** 2) / 63)


@pytest.mark.parametrize("loss", LOSSES[1:])
def test_equal_series_give_exactly_zero(loss, rng, dtype):
    x = rng.normal(size=(3, 40, 2)).astype(dtype)
    assert_array_equal(loss(x, x.copy(), warp_penalty=0.1), np.zeros(3, dtype), strict=True)


@every_loss
def test_one_pair_gives_a_scalar_and_no_pairs_nothing(loss, dtype):
    assert type(loss(A.astype(dtype), B.astype(dtype))) is dtype.type
    assert loss(np.empty((0, 3, 1)), B).shape == (0,)


@every_loss
def test_long_float32_series_stay_accurate(loss, rng):
    x, y = (1e3 + rng.normal(size=(2, 600)).cumsum(axis=1)).astype(np.float32)
    assert loss(x, y) == pytest.approx(loss(x.astype(float), y.astype(float)), rel=1e-4)


@every_loss
def test_bad_numbers_stay_in_their_pair(loss):
    x = np.stack([A, A, A, A + 1e200])[..., None]
    x[1, 2], x[2, 0] = np.nan, np.inf
    assert_array_equal(loss(x, B), [loss(A, B), np.nan, np.nan, np.inf])


def test_a_cost_that_overflows_off_the_path_is_forbidden():
    x, y = [0, 1e200, 1e200], [1, 1e200]
    assert sw.sharp_divergence(x, y) == 1
    assert sw.mean_cost_divergence(x, y) == np.inf


def test_only_dilate_takes_ranges():
    diagonal = np.arange(4)[:, None] + [0, 1]
    assert sw.dilate(A, B, band=diagonal, gamma=0) == 1
    for loss in LOSSES[1:]:
        with pytest.raises(ValueError, match=f"^{loss.__name__}: the band's ranges"):
            loss(A, B, band=diagonal)


@pytest.mark.parametrize(
    "alpha",
    [-0.1, 2, 2**1024, np.nan, np.float32(3), "half", None, True, [0.5]],
    ids=lambda a: f"{a!r:.20}",
)
def test_a_bad_alpha_is_named(alpha):
    with pytest.raises((ValueError, TypeError), match=r"^dilate: alpha must be"):
        sw.dilate(A, B, alpha=alpha)


def test_the_mean_cost_of_near_copies_is_not_negative_by_rounding(rng):
    x = rng.normal(size=(200, 6, 1)).astype(np.float32)
    values = sw.mean_cost_divergence(
        x, x + np.float32(1e-5) * rng.standard_normal(x.shape, np.float32)
    )
    assert 0 <= values.min() <= values.max() < 1e-4
