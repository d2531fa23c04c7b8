"""The keywords that a function takes as ``**options``, which no signature shows."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import softwarp as sw
import softwarp.plot
from release.record import assert_as_released, wave
from release.test_signatures import parse, released

DEFAULTS = {
    "gamma": 1.0,
    "metric": "sqeuclidean",
    "x_lengths": None,
    "y_lengths": None,
    "band": None,
    "warp_penalty": 0.0,
    "threads": None,
}
OTHERS = {
    "gamma": 0.4,
    "metric": "cosine",
    "x_lengths": 4,
    "y_lengths": 5,
    "band": 0,
    "warp_penalty": -1.5,
    "threads": 1,
}
X, Y, COST = wave(0, 5, 2), wave(2, 7, 2), wave(3, 5, 7) + 1


def on_sets(options):
    return {k: [v] if k.endswith("lengths") and v is not None else v for k, v in options.items()}


def heat_map(**options):
    return sw.plot.alignment(X, Y, ax=Figure().subplots(), **options).images[0].get_array()


def lines(**options):
    drawn = sw.plot.matches(X, Y, ax=Figure().subplots(), **options).collections[0]
    return drawn.get_segments(), drawn.get_colors()


# A search or a drawing may get better, so their numbers are not held.
FREE = {
    "barycenter": lambda **options: sw.barycenter(Y[None], init=X, **on_sets(options)),
    "plot.alignment": heat_map,
    "plot.matches": lines,
}
EXACT = {
    "soft_dtw": lambda **options: sw.soft_dtw(X, Y, **options),
    "divergence": lambda **options: sw.divergence(X, Y, **options),
    "soft_dtw_value_and_grad": lambda **o: sw.soft_dtw_value_and_grad(X, Y, **o),
    "divergence_value_and_grad": lambda **o: sw.divergence_value_and_grad(X, Y, **o),
    "alignment": lambda **options: sw.alignment(X, Y, **options),
    "best_path": lambda **options: sw.best_path(X, Y, **options),
    "soft_dtw_hvp": lambda **options: sw.soft_dtw_hvp(X, Y, (X**2, Y**2), **options),
    "dilate": lambda **options: sw.dilate(X, Y, **options),
    "sharp_divergence": lambda **options: sw.sharp_divergence(X, Y, **options),
    "mean_cost_divergence": lambda **options: sw.mean_cost_divergence(X, Y, **options),
    "cdist": lambda **options: sw.cdist(X[None], Y[None], **on_sets(options)),
    "soft_dtw_from_cost": lambda **options: sw.soft_dtw_from_cost(COST, **options),
    "alignment_from_cost": lambda **options: sw.alignment_from_cost(COST, **options),
    "derivative_from_cost": lambda **o: sw.derivative_from_cost(COST, COST**2, **o),
}
CALLS = EXACT | FREE
LACKING = {"barycenter": "y_lengths", "best_path": "gamma"}
LACKING |= {name: "metric" for name in CALLS if name.endswith("from_cost")}


def flat(result):
    if isinstance(result, tuple):
        return np.concatenate([flat(part) for part in result])
    return np.asarray(result).ravel()


def keywords(name):
    return [keyword for keyword in DEFAULTS if keyword != LACKING.get(name)]


def results():
    found = {}
    for name, call in EXACT.items():
        found[name] = flat(call())
        options = {keyword: OTHERS[keyword] for keyword in keywords(name)} | {"band": 1}
        found[f"{name} with options"] = flat(call(**options))
    return found


def test_the_functions_give_the_same_numbers():
    assert_as_released("functions", results())


@pytest.mark.parametrize("name", CALLS)
def test_each_keyword_has_the_same_default_and_has_an_effect(name):
    call = CALLS[name]
    plain = flat(call())
    assert np.array_equal(flat(call(**{key: DEFAULTS[key] for key in keywords(name)})), plain)
    for keyword in keywords(name):
        changed = not np.array_equal(flat(call(**{keyword: OTHERS[keyword]})), plain)
        idle = keyword == "threads" or (name, keyword) == ("mean_cost_divergence", "gamma")
        assert changed != idle, keyword


def test_assert_grad_takes_the_keywords_of_check_grad():
    parameters = parse(released()["softwarp:check_grad"]).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}

    def message(**options):
        with pytest.raises(AssertionError) as raised:
            sw.assert_grad(lambda x: np.sin(x).sum(), X, **{**options, "grad": np.sin})
        return str(raised.value)

    assert message(**defaults) == message()
