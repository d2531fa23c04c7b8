"""Running only the pairs that a call's ``triangle`` needs."""

from collections.abc import Callable

import numpy as np

from softwarp._core.arrays import Shape
from softwarp._core.call import Call, Named


def fill_triangle(launch: Callable[..., None], flat: Call, batch: Shape, outputs: Named) -> None:
    """Fill the outputs of a flattened call on series, whose batch axes were ``batch``."""
    operation, size = flat.operation, len(outputs[flat.operation.result])
    counts = [len(flat.arrays[name]) for name in ("x", "y")]
    if counts == [size, size]:  # with a copy of its series for each pair, which no list may share
        launch(operation.native_name, flat.arrays, flat.options, outputs)
        return

    first_columns = np.array(flat.triangle or range(batch[-2]), int)
    kept = np.broadcast_to(np.arange(batch[-1]) >= first_columns[:, None], batch).ravel()
    pairs = flat.options.get("pairs")
    pairs = np.flatnonzero(kept)[:, None] % counts if pairs is None else pairs[kept]
    numbers = {k: a[kept] for k, a in flat.arrays.items() if k in operation.numbers and a.size > 1}
    fewer = flat.on(numbers | {"pairs": pairs})
    per_pair = [operation.result] if operation.sums else list(outputs)
    parts = {name: np.empty_like(outputs[name][: len(pairs)]) for name in per_pair}
    launch(operation.native_name, fewer.arrays, fewer.options, outputs | parts)
    for name, part in parts.items():
        outputs[name][kept], outputs[name][~kept] = part, 0
