"""Small differentiable problems that between them use every function and every option."""

import itertools
from math import inf

import numpy as np

import softwarp as sw
from reference import METRICS, textbook
from sampling import EVERYTHING

A, B = [1.0, 2.0, 2.0, 3.0], [1.0, 2.0, 3.0, 4.0]
RANGES = np.array([[0, 2], [0, 3], [1, 3], [1, 3]])
LAYOUTS = {
    "plain": {},
    "ragged": {"x_lengths": [4, 3], "y_lengths": 2},
    "radius": {"band": 1},
    "ranges": {"band": RANGES},
    "summed": {"x_lengths": [4, 3]},  # see `always_summed`
}
GENERAL = {
    "open": {"moves": sw.Moves((2, 1.5, 1.5), (0.1, 0.3, 0.3)), "x_slack": 1, "y_slack": 1},
    "lopsided": {"moves": sw.Moves((1, 0.5, 2), (0.2, -0.1, inf)), "y_slack": (0, inf)},
    "penalised": {"moves": sw.Moves(penalties=(0.3, 0.1, inf))},
}
"""Each goes with ragged series."""
DIVERGENCES = ["divergence", "sharp_divergence", "mean_cost_divergence"]
OF_SERIES = ["soft_dtw", "alignment", "dilate", *DIVERGENCES]
OF_COSTS = ["soft_dtw_from_cost", "alignment_from_cost", "derivative_from_cost"]

CASES = [
    "-".join(case)
    for case in [
        *itertools.product(OF_SERIES, METRICS, LAYOUTS),
        *itertools.product(OF_COSTS, ["given"], list(LAYOUTS)[:-1]),
        *itertools.product(["softmin", "softmin_weights"], ["given"], ["plain"]),
        *itertools.product(["gradient", "hvp"], METRICS, ["ragged", "summed"]),
        *itertools.product(["warp"], ["sqeuclidean"], list(LAYOUTS)[:-1]),
        *itertools.product(["soft_dtw", "alignment", "warp", "hvp"], ["euclidean"], ["lopsided"]),
        *itertools.product(["soft_dtw", "warp", "gradient", *DIVERGENCES], ["cosine"], ["open"]),
        *itertools.product(OF_COSTS, ["given"], ["open", "lopsided"]),
        ("dilate", "sqeuclidean", "penalised"),
    ]
    if not (case[0] in DIVERGENCES and case[2] == "ranges")
]
# Each slow check has cases of its own. Between them they have every function, metric and layout.
SHARES = {
    "our checker": [
        "softmin-given-plain",
        "alignment_from_cost-given-ragged",
        "dilate-gak-summed",
        "dilate-sqeuclidean-penalised",
    ],
    "compiled third order": ["soft_dtw_from_cost-given-ranges"],
    "torch checkers": [
        "hvp-euclidean-ragged",
        "softmin_weights-given-plain",
        "sharp_divergence-cosine-radius",
    ],
    "torch compile": [
        "soft_dtw-cosine-ragged",
        "warp-euclidean-lopsided",
        "gradient-sqeuclidean-ragged",
        "mean_cost_divergence-euclidean-summed",
    ],
    "jax checker": [
        "alignment-cosine-plain",
        "soft_dtw-sqeuclidean-summed",
        "soft_dtw_from_cost-given-open",
    ],
    "tensorflow checker": ["derivative_from_cost-given-radius", "divergence-cosine-summed"],
    "xla": ["soft_dtw-euclidean-ranges", "soft_dtw-euclidean-lopsided"],
    "handler": ["soft_dtw-sqeuclidean-ragged"],
    "plain sweep": [
        "divergence-manhattan-radius",
        "divergence-sqeuclidean-ragged",
        "hvp-gak-ragged",
    ],
}
COVER = [case for share in SHARES.values() for case in share]


def share_of(check):
    return COVER if EVERYTHING else SHARES[check]


def problem(case, library, ranges_in_numpy=True):
    """Return f and its arguments, of which the last are gamma and the warp penalty."""
    name, metric, layout = case.split("-")
    rng = np.random.default_rng(0)
    indices = LAYOUTS["ragged" if layout in GENERAL else layout]
    options = {k: v if k == "band" else library.tensor(v) for k, v in indices.items()}
    options |= GENERAL.get(layout, {})
    if layout == "ranges" and not ranges_in_numpy:
        options["band"] = library.tensor(RANGES)
    x, y = rng.standard_normal((2, 4, 2)), rng.standard_normal((3, 2))
    cost, direction = rng.standard_normal((2, 2, 4, 3))
    if metric != "given":
        options["metric"] = metric

    def gradient(x, y, **options):
        return sw.divergence_value_and_grad(x, y, **options)[1][1]

    def hvp(x, y, **options):
        return sw.soft_dtw_hvp(x, y, (x * x, y * y), **options)[0]

    def warp(x, y, **options):
        return sw.warp(x, y, y[:, :1] * x[:, :3], **options)

    function = {"gradient": gradient, "hvp": hvp, "warp": warp}.get(name) or getattr(sw, name)

    def f(*args):
        if name.startswith("softmin"):
            return function(args[0] * args[2], gamma=args[1], axis=1)
        return function(*args[:-2], gamma=args[-2], warp_penalty=args[-1], **options)

    arrays = (x, y) if metric != "given" else (cost, direction)[: 1 + name.startswith("deriv")]
    return f, [library.tensor(array) for array in (*arrays, 0.8, 0.2)]


def weighted(f, args, library):
    """f times fixed weights, as the sum of an alignment or of weights tells little."""
    weights = library.tensor(np.random.default_rng(1).standard_normal(tuple(f(*args).shape)))
    return lambda *args: f(*args) * weights


def directions_for(args, library):
    rng = np.random.default_rng(2)
    return [library.tensor(rng.standard_normal(tuple(a.shape))) for a in args]


def textbook_hessian():
    """Of soft_dtw(A, B) in A, by differences of the gradient in long double."""
    steps = np.longdouble(1e-6) * np.eye(len(A))
    return np.float64([(textbook(A + h, B).gx - textbook(A - h, B).gx) / 2e-6 for h in steps])
