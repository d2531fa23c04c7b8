"""DataFrames whose labels say that their numbers must not be read by position."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose

import softwarp as sw
from reference import textbook
from softwarp import plot
from softwarp.estimators import SoftDTWKMeans, SoftDTWKNeighborsClassifier
from softwarp.torch import SoftDTWLoss

NUMBERS = np.arange(12.0).reshape(6, 2) ** 0.5


def fitted_to(X):
    return SoftDTWKNeighborsClassifier().fit(X, np.arange(len(X)))


def keras_loss(a, b):
    from softwarp.keras import DILATELoss

    return DILATELoss()(a, b)


MEETINGS = {
    "soft_dtw": sw.soft_dtw,
    "a batch": lambda a, b: sw.divergence([a, b], a),
    "a direction": lambda a, b: sw.soft_dtw_hvp(a, a, (a, b)),
    "best_path": sw.best_path,
    "search": sw.search,
    "a plot": plot.alignment,
    "a transposed plot": lambda a, b: plot.matches(a, b, channels_first=True),
    "a loss": SoftDTWLoss(),
    "a Keras loss": keras_loss,
    "two wide frames": sw.cdist,
    "two lists": lambda a, b: sw.cdist([a], [b]),
    "one list": lambda a, b: sw.cdist([NUMBERS, a, b]),
    "a barycenter's start": lambda a, b: sw.barycenter([a], init=b),
    "first centers": lambda a, b: SoftDTWKMeans(1, init=[b]).fit([a]),
    "predict": lambda a, b: fitted_to([a, a]).predict([b]),
    "predict, wide": lambda a, b: fitted_to(a).predict(b),
}


@pytest.mark.parametrize("meeting", MEETINGS)
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_the_same_columns_in_another_order_are_refused(meeting, kind):
    frame = kind({"heat": NUMBERS[:, 0], "wind": NUMBERS[:, 1]})
    with pytest.raises(ValueError, match=r"columns \[.*\], and .* has them in another order"):
        MEETINGS[meeting](frame, frame[["wind", "heat"]])


def test_transposed_frames_are_held_to_the_order_of_their_index():
    frame = pd.DataFrame(NUMBERS, columns=["heat", "wind"])
    with pytest.raises(ValueError, match=r"\[heat, wind\], and Y has them in another order"):
        sw.cdist([frame.T], [frame[["wind", "heat"]].T], channels_first=True)


@pytest.mark.parametrize("names", [["heat", "wind"], ["forecast", "heat"]])
def test_other_columns_are_read_by_position(names):
    x, y = pd.DataFrame(NUMBERS, columns=["heat", "wind"]), pd.DataFrame(-NUMBERS, columns=names)
    assert sw.soft_dtw(x, y) == pytest.approx(float(textbook(NUMBERS, -NUMBERS).value))
    assert fitted_to([x, y]).predict([y, NUMBERS]).tolist() == [1, 0]


def long_frame():
    index = pd.MultiIndex.from_product([["b", "a"], range(3)], names=["id", "time"])
    return pd.DataFrame(NUMBERS, index, ["heat", "wind"])


@pytest.mark.parametrize(
    "use",
    [
        sw.cdist,
        sw.barycenter,
        SoftDTWKMeans(2).fit,
        lambda long: sw.cdist([long]),
        lambda long: sw.cdist(long["heat"]),
        lambda long: sw.cdist(long.loc[["a"]]),
        lambda long: sw.cdist(long.swaplevel()),
        lambda long: sw.soft_dtw(NUMBERS, long),
        lambda long: sw.divergence(long["heat"], [1, 2]),
        lambda long: SoftDTWLoss()(torch.ones(6, 2), long),
    ],
)
def test_a_long_frame_is_refused(use):
    with pytest.raises(ValueError, match=r"index of several levels.*frame\.groupby\(level=0"):
        use(long_frame())


def test_the_way_out_that_the_error_names_works():
    X = [series for _, series in long_frame().groupby(level=0, sort=False)]
    expected = [[textbook(x, y).value for y in np.split(NUMBERS, 2)] for x in np.split(NUMBERS, 2)]
    assert_allclose(sw.cdist(X), np.array(expected, float))


def test_a_column_of_series_may_have_any_index():
    column = pd.Series([[1, 2], [1, 2, 3]], pd.MultiIndex.from_tuples([("a", 1), ("b", 1)]))
    assert sw.cdist(column, gamma=0).tolist() == [[0, 1], [1, 0]]
