"""The table of options, and the library's refusal of what it does not know."""

import numpy as np
import pytest

import reference
import softwarp as sw
from softwarp._core import host
from softwarp._core.options import DEFAULTS, METRIC_NAMES, between

X, Y = np.array([[1.0], [3], [2]]), np.array([[0.0], [1.5], [2.5], [3]])


def launch(operation="soft_dtw", **options):
    values = np.empty(())
    host.launch(operation, {"x": X, "y": Y}, {"caller": "mine", **options}, {"values": values})
    return values


def test_the_defaults_are_those_of_the_library_and_of_the_textbook():
    assert launch() == launch(**DEFAULTS) == pytest.approx(float(reference.textbook(X, Y).value))


def test_the_tests_have_every_metric_and_the_library_has_no_other():
    assert list(METRIC_NAMES) == reference.METRICS
    names = f"{', '.join(METRIC_NAMES[:-1])} or {METRIC_NAMES[-1]}"
    with pytest.raises(ValueError, match=f"^mine: metric must be {names}, got chebyshev$"):
        launch(metric="chebyshev")


@pytest.mark.parametrize(
    "option",
    [{"moves": "monotonic"}, {"z_slack": (2, 2)}, {"band": "wide"}, {"gamma": np.array(1.0)}],
)
def test_an_option_that_the_library_lacks_is_refused_and_not_ignored(option):
    with pytest.raises(ValueError, match=f"^mine: the library cannot take {next(iter(option))} "):
        launch(**option)


def test_an_operation_that_the_library_lacks_is_refused():
    with pytest.raises(ValueError, match=r"^mine: the library has no operation bend$"):
        launch("bend")


@pytest.mark.parametrize(("places", "lengths"), [("xx", [1, 1]), ("yy", [2, 2]), ("yx", [2, 1])])
def test_the_options_of_a_series_go_where_it_goes(places, lengths):
    moved = between(DEFAULTS | {"x_lengths": 1, "y_lengths": 2, "band": 3}, *places)
    assert [moved[name] for name in ("x_lengths", "y_lengths", "band")] == [*lengths, 3]


def test_a_subclass_of_str_names_a_metric():
    expected = float(reference.textbook(X, Y, "manhattan").value)
    assert sw.soft_dtw(X, Y, metric=np.str_("manhattan")) == pytest.approx(expected)
