"""The best match of a query that ends at each step of a long series.

The series is cut into stretches, which fill the lanes and the threads as one long pair cannot. Each
is searched with a lead-in from the one before, and the result is still exact. Best paths never
cross, so none that ends in a stretch begins before the one that ends just ahead of it. If that one
begins within the lead-in, nothing was cut off. If not, the stretch is searched again from there.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from softwarp._core import Array, Call, host
from softwarp._core.arrays import INDEX
from softwarp._core.memory import allocate

_LEAD_IN = 2
"""In lengths of the query, as is the next. Few best matches are longer."""
_STRETCH = 32
_SHORTEST_STRETCH = 1024
_STEPS_AT_ONCE = 2**18
"""Keeps the results of one call in the cache until they are copied."""
_FEWEST_AT_ONCE = 32


def profile_of(call: Call) -> tuple[Array, Array]:
    """Return each match's value and first step, for a call on one pair of finite NumPy series."""
    (n, m), series, caller = call.operation.extents(call), call.arrays["y"], call.options["caller"]
    values, begins = allocate(caller, (m,), series.dtype), allocate(caller, (m,), INDEX)
    lead_in, stretch = _LEAD_IN * n, max(_STRETCH * n, _SHORTEST_STRETCH)

    def search_again(start: int, end: int) -> int:
        """Make exact what lies from a step, before which all is exact, up to another at least."""
        first = int(begins[start - 1]) if start and values[start - 1] < math.inf else 0
        end = min(m, max(end, 2 * start - first))  # so that long matches cost no more than twice
        found = host.run(call.on({"y": series[first:end]}))
        values[start:end] = found["profile"][start - first :]
        begins[start:end] = found["begins"][start - first :] + first
        return end

    starts = range(lead_in, m - stretch + 1, stretch)
    at_once = max(_STEPS_AT_ONCE // stretch, _FEWEST_AT_ONCE)
    for some in (starts[k : k + at_once] for k in range(0, len(starts), at_once)):
        covered = slice(some[0], some[-1] + stretch)
        windows = sliding_window_view(
            series[some[0] - lead_in : covered.stop], lead_in + stretch, 0
        )
        found = host.run(call.on({"y": windows[::stretch].swapaxes(1, 2)}))
        values[covered].reshape(-1, stretch)[:] = found["profile"][:, lead_in:]
        firsts = np.array(some)[:, None] - lead_in
        np.add(found["begins"][:, lead_in:], firsts, out=begins[covered].reshape(-1, stretch))

    exact = search_again(0, lead_in if starts else m)
    for start in starts:
        end = start + stretch
        is_whole = values[start - 1] < math.inf and begins[start - 1] >= start - lead_in
        if exact < end:
            exact = end if is_whole else search_again(exact, end)
    if exact < m:
        search_again(exact, m)
    return values, begins
