import numpy as np
import pytest

import softwarp as sw

X, Y = np.zeros((2, 4, 3)), np.zeros((2, 5, 3))
FULL = [[0, 5]] * 4

SERIES = [
    (np.zeros((3, 2)), np.zeros((3, 1)), ValueError, "x has 2 channels and y has 1"),
    (np.zeros((8, 24)), np.zeros((8, 30)), ValueError, r"pass x\[\.\.\., None\]"),
    (X, np.zeros((3, 5, 3)), ValueError, r"x, \(2,\), and of y, \(3,\)"),
    (1.0, [1.0], ValueError, "x is a scalar"),
    ([1.0], [], ValueError, "y is empty.*no steps"),
    (np.zeros((4, 0)), np.zeros((4, 0)), ValueError, "x is empty.*no channels"),
    ([[1, 2], [3]], [1], ValueError, "x is not a rectangular"),
    ([1j], [1], TypeError, "x must hold real numbers.*complex128"),
    ([1], ["1"], TypeError, "y must hold real numbers"),
    ([1, None], [1], TypeError, "x must hold real numbers, got None"),
    (np.array(["2020"], "datetime64"), [1], TypeError, "x must hold real numbers.*datetime"),
    (np.broadcast_to(0.0, 2**30), [1.0], (ValueError, MemoryError), "1073741824"),
]

OPTIONS = [
    ({"gamma": -1}, ValueError, "gamma must not be negative, got -1"),
    ({"gamma": np.nan}, ValueError, "gamma must be finite, got nan"),
    ({"gamma": np.float32("inf")}, ValueError, "gamma must be finite, got inf"),
    ({"gamma": 10**400}, ValueError, "gamma must be finite"),
    ({"gamma": [1, 2]}, ValueError, r"gamma must be a scalar, got shape \(2,\)"),
    ({"gamma": "1"}, TypeError, "gamma must be a real number, got '1'"),
    ({"gamma": None}, TypeError, "gamma must be a real number, got None"),
    ({"warp_penalty": np.inf}, ValueError, "warp_penalty must be finite, got inf"),
    ({"metric": "l2"}, ValueError, "metric must be one of 'sqeuclidean'.* got 'l2'"),
    ({"metric": abs}, TypeError, "metric must be one of.*soft_dtw_from_cost"),
    ({"x_lengths": [4, 5]}, ValueError, r"x_lengths\[1\] is 5, and must be from 1 to 4"),
    ({"y_lengths": [0, 5]}, ValueError, r"y_lengths\[0\] is 0, and must be from 1 to 5"),
    ({"x_lengths": [1, 2, 3]}, ValueError, r"x_lengths has shape \(3,\)"),
    ({"x_lengths": [[1], [2]]}, ValueError, r"x_lengths has shape \(2, 1\)"),
    ({"y_lengths": [1.0, 2.5]}, TypeError, "y_lengths must hold integers, got dtype float64"),
    ({"band": -1}, ValueError, "band must not be negative, got -1"),
    *[
        ({"band": band}, TypeError, f"band must be an integer radius, or a fraction .* got {band}")
        for band in (0.0, 1.0, 5.0, 2.5, -0.1, np.nan, np.inf)
    ],
    ({"band": True}, TypeError, "band must hold integers, got True"),
    ({"band": FULL[1:]}, ValueError, r"band must be .*\(4, 2\); got shape \(3, 2\)"),
    ({"band": FULL, "x_lengths": 2}, ValueError, "ranges.*x_lengths"),
    ({"threads": 0}, ValueError, "threads must be at least 1, got 0"),
    ({"threads": 1.0}, TypeError, "threads must be an integer or None, got 1.0"),
    ({"bandwidth": 1}, TypeError, "unexpected keyword argument 'bandwidth'"),
]

FUNCTIONS = [sw.soft_dtw, sw.divergence_value_and_grad, sw.alignment]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(("x", "y", "error", "message"), SERIES)
def test_bad_series_are_named(function, x, y, error, message):
    with pytest.raises(error, match=message):
        function(x, y)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(("options", "error", "message"), OPTIONS, ids=str)
def test_bad_options_are_named(function, options, error, message):
    if "x_lengths" in options and "band" in options and "divergence" in function.__name__:
        message = "ranges.*a divergence also compares"
    with pytest.raises(error, match=f"^{function.__name__}: .*{message}"):
        function(X, Y, **options)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ([[0, 6]] * 4, r"band\[0\] is \[0, 6\), which is not within \[0, 5\)"),
        ([[1, 5]] * 4, r"band\[0\].*leaves no path"),
        ([[0, 4]] * 4, r"band\[3\].*leaves no path"),
        ([[0, 1], [2, 5], [2, 5], [2, 5]], r"band\[1\].*leaves no path"),
        ([[0, 2], [2, 2], [2, 5], [2, 5]], r"band\[1\].*is empty"),
        ([[0, 5], [1, 5], [0, 5], [1, 5]], r"band\[2\].*decreases"),
    ],
)
def test_bad_ranges_are_named_by_row(ranges, message):
    with pytest.raises(ValueError, match=message):
        sw.soft_dtw(X, Y, band=ranges)


CALLS = [
    (lambda: sw.divergence(X, Y, band=FULL), ValueError, "ranges.*divergence"),
    (lambda: sw.soft_dtw(X, Y, 1.0), TypeError, "positional"),
    (lambda: sw.soft_dtw_from_cost([1, 2]), ValueError, r"cost must have shape.*got \(2,\)"),
    (lambda: sw.soft_dtw_from_cost(np.ones((3, 0))), ValueError, r"cost.*got \(3, 0\)"),
    (lambda: sw.alignment_from_cost(X, metric="cosine"), TypeError, "'metric'"),
    (lambda: sw.derivative_from_cost(X, Y), ValueError, r"directions\[0\].*got \(2, 5, 3\)"),
    (lambda: sw.derivative_from_cost(X, *[X] * 5), ValueError, "5 directions.*limit is 4"),
    (lambda: sw.soft_dtw_hvp(X, Y, X), TypeError, "direction must be a pair"),
    (lambda: sw.soft_dtw_hvp(X, Y, (X, X)), ValueError, "vy must have the shape of y"),
    (lambda: sw.search(X, Y), ValueError, "query has shape.*one series"),
    (lambda: sw.best_path([1], [2], gamma=1), TypeError, "'gamma'"),
    (lambda: sw.best_path([np.nan], [2]), ValueError, "x or y holds NaN"),
    (lambda: sw.best_path([1e300], [0]), ValueError, "overflows"),
    (lambda: sw.softmin([]), ValueError, "a has no entries"),
    (lambda: sw.softmin([1], axis=1), ValueError, r"axis is 1, but a has shape \(1,\)"),
    (lambda: sw.softmin_weights([1], gamma=-1), ValueError, "gamma must not be negative"),
]


@pytest.mark.parametrize(("call", "error", "message"), CALLS)
def test_other_bad_calls_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


COST = np.zeros((2, 4, 5))
CALLERS = {
    **dict.fromkeys(("dilate", "sharp_divergence", "mean_cost_divergence"), (X, Y)),
    **dict.fromkeys(("soft_dtw_value_and_grad", "divergence_value_and_grad"), (X, Y)),
    **dict.fromkeys(("soft_dtw_from_cost", "alignment_from_cost"), (COST,)),
    "derivative_from_cost": (COST, COST),
    "soft_dtw_hvp": (X, Y, (X, Y)),
    "best_path": (X[0], Y[0]),
    "cdist": (X, Y),
    "barycenter": (X,),
}


@pytest.mark.parametrize("name", CALLERS)
def test_an_error_from_within_names_the_function_that_was_called(name):
    with pytest.raises(ValueError, match=rf"^{name}: x_lengths\[0\] is 0"):
        getattr(sw, name)(*CALLERS[name], x_lengths=0)
    with pytest.raises(ValueError, match=rf"^{name}: (band\[0\] is|the band's ranges are for)"):
        getattr(sw, name)(*CALLERS[name], band=[[0, 9]] * 4)


def test_an_unknown_instruction_set_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv("SOFTWARP_ISA", "mmx")
    with pytest.raises(ValueError, match=r'SOFTWARP_ISA.*"mmx".*scalar'):
        sw.soft_dtw(X, Y)
