import inspect
import pydoc

import numpy as np
import pytest

import softwarp as sw
from softwarp import plot

FUNCTIONS = [
    function
    for module in (sw, sw.bands, sw.gradcheck, plot)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_no_function_hides_its_options(function):
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    assert inspect.Parameter.VAR_KEYWORD not in kinds


def test_help_shows_the_options_that_a_function_takes_and_no_others():
    def heading(function):
        return pydoc.render_doc(function, renderer=pydoc.plaintext).split("->")[0]

    for shown in "gamma=1.0", "metric='sqeuclidean'", "band=None", "y_slack=0":
        assert shown in heading(sw.dilate)
    assert "metric" not in heading(sw.soft_dtw_from_cost)
    assert "gamma" not in heading(sw.best_path)
    assert "y_lengths" not in heading(sw.barycenter)
    assert "order: int = 1" in heading(sw.assert_grad)


@pytest.mark.parametrize("function", [sw.soft_dtw, sw.divergence, sw.best_path, sw.cdist, sw.warp])
def test_the_defaults_that_are_shown_are_those_in_force(function, rng):
    x, y = rng.normal(size=(2, 5, 3))
    bound = inspect.signature(function).bind(x, y)
    bound.apply_defaults()
    assert np.array_equal(function(*bound.args, **bound.kwargs), function(x, y))
