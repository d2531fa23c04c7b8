"""The best matches of one query in one long series."""

import heapq
import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Unpack

import numpy as np

from softwarp._core import Array, settings
from softwarp._core.options import SearchOptions
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import series_call
from softwarp._operations import PROFILE
from softwarp._tools.host import from_host, one_pair_on_host
from softwarp._tools.profile import profile_of


class Matches(NamedTuple):
    """What `search` found, best first. Match k is ``series[begin[k]:end[k]]``."""

    begin: Array
    end: Array
    value: Array
    profile: Array
    """``(m,)``: the value of the best match whose last step is each step of the series."""


@lists_options
def search(query: Array, series: Array, k: int = 1, **options: Unpack[SearchOptions]) -> Matches:
    """Find the k best matches of a query in a series that do not overlap, by hard DTW.

    Each step of the series is the last of one candidate: the best match that ends there. Candidates
    are taken by increasing value, the earlier first, unless they overlap one that is taken. It
    needs memory for the steps alone. It runs on the CPU, and is not differentiable; ``soft_dtw``
    with ``y_slack=math.inf`` is the loss that goes with it.

    Parameters
    ----------
    query, series : array
        ``(n,)`` or ``(n, d)``, and ``(m,)`` or ``(m, d)``.
    k : int, default 1
        The most matches to return. Fewer may be left.
    **options
        The `metric`, `moves`, `warp_penalty` and `threads` of `soft_dtw`, with the query as x.

    Returns
    -------
    Matches
        With the arrays ``begin``, ``end`` (exclusive) and ``value``, best first; and ``profile``,
        ``(m,)``, the value of each candidate, which is +inf where no match can end.

    Examples
    --------
    >>> import softwarp as sw
    >>> found = sw.search([1, 3, 2], [0, 1, 3, 3, 2, 9, 1, 4, 2], k=2)
    >>> found.begin, found.end, found.value
    (array([1, 6]), array([5, 9]), array([0., 1.]))
    """
    k, names = settings.count("search", "k", k), ("query", "series")
    keywords = SearchOptions.__optional_keys__
    adapter, call = series_call(PROFILE, "search", query, series, options, keywords, names=names)
    profile, begins = profile_of(one_pair_on_host(call, names))
    last = np.array(list(islice(_last_steps(profile, begins), min(k, len(profile)))), np.int64)
    found = begins[last], last + 1, profile[last], profile
    return Matches(*[from_host(adapter, array, call.first) for array in found])


def _last_steps(profile: Array, begins: Array) -> Iterator[int]:
    """Yield those of the matches. A heap has the best candidate inside each gap between them."""
    gaps: list[tuple[float, int, int, int]] = []

    def add_gap(first: int, end: int) -> None:
        values = profile[first:end]
        if first > 0:
            values = np.where(begins[first:end] >= first, values, math.inf)
        if first < end and values[best := int(values.argmin())] < math.inf:
            heapq.heappush(gaps, (float(values[best]), first + best, first, end))

    add_gap(0, len(profile))
    while gaps:
        _, last, first, end = heapq.heappop(gaps)
        yield last
        add_gap(first, int(begins[last]))
        add_gap(last + 1, end)
