"""The one route to the library's CPU back end, for calls whose operands are NumPy arrays."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from softwarp import _native
from softwarp._core.arrays import INDEX
from softwarp._core.batching import output_shapes
from softwarp._core.call import Call, Named
from softwarp._core.memory import allocate
from softwarp._core.options import BATCHED, DIFFERENTIABLE, INDICES, LENGTHS, Options, allows

launch = _native.run


def run(call: Call, outputs: Named | None = None) -> Named:
    """Return the outputs, which may be given as contiguous arrays to fill."""
    fill, outputs = prepared(call, outputs)
    fill()
    return call.operation.finished(call, outputs)


def prepared(call: Call, outputs: Named | None = None) -> tuple[Callable[[], None], Named]:
    """Return a function that fills the outputs, and those. It reads the arrays at each call."""
    outputs, options = outputs or _allocated(call), call.options
    if call.triangle is not None:
        options = options | {"triangle": call.triangle}
    return partial(launch, call.operation.native_name, call.arrays, options, outputs), outputs


def run_unchecked(call: Call, outputs: Named | None = None) -> Named:
    """`run`, on a framework's buffers. A bad gamma or penalty that no check could see gives NaN."""
    given, call = call, converted(call)
    if call is not given and not allows(call.options):
        outputs = outputs or _allocated(call)
        for output in outputs.values():
            output.fill(np.nan)
        return outputs
    for name, message in warnings_if_nan(call).items():
        if np.isnan(call.arrays[name]).any():
            warnings.warn(message, RuntimeWarning, stacklevel=1)
    return run(call, outputs)


def converted(call: Call) -> Call:
    """Return a call on a framework's buffers with the types and alignment that `run` takes."""
    changes: Named = {}
    for name, array in call.operands.items():
        if name in DIFFERENTIABLE:
            changes[name] = float(array)
        elif name in INDICES or not array.flags.aligned:
            changes[name] = np.require(array, INDEX if name in INDICES else None, "A")
    return call.on(changes) if changes else call


def check_indices(options: Options, n: int | None, m: int | None) -> Named:
    """Check and return the index options that are NumPy arrays. An extent of None is unknown."""
    known = {name: a for name in INDICES if isinstance(a := options.get(name), np.ndarray)}
    if "band" in known and known["band"].size:
        n, m = n or len(known["band"]), m or max(int(known["band"].max()), 1)
    flat = {name: a.reshape(-1) if name in BATCHED else a for name, a in known.items()}
    most = _native.max_length
    others = {name: options.get(name) for name in ("caller", "x_slack", "y_slack")}
    _native.check_indices(others | flat, n or most, m or most)
    return known


def warnings_if_nan(call: Call) -> dict[str, str]:
    """Return the warning that is due for each series, if it turns out to hold NaN."""
    caller = call.options["caller"]
    return {k: guess_warning(caller, LENGTHS[k]) for k in call.guessed if k in call.wanted}


def guess_warning(caller: str, lengths_name: str) -> str:
    """Say that lengths were taken from the NaN of series that are being differentiated."""
    return (
        f"{caller}: trailing NaN steps of a series that is being differentiated were read as "
        f"padding, which would hide a model that has diverged; pass {lengths_name}, and a NaN "
        "within them gives NaN"
    )


def _allocated(call: Call) -> Named:
    caller, dtypes, dtype = call.options["caller"], call.operation.dtypes, call.first.dtype
    shapes = output_shapes(call).items()
    return {name: allocate(caller, shape, dtypes.get(name, dtype)) for name, shape in shapes}
