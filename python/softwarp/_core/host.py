"""The one route to the library's CPU back end, for calls whose operands are NumPy arrays."""

import warnings

import numpy as np

from softwarp import _native
from softwarp._core.arrays import Shape
from softwarp._core.batching import batch_shape, flat_outputs
from softwarp._core.call import Call, Named
from softwarp._core.memory import allocate
from softwarp._core.options import DIFFERENTIABLE, INDICES, LENGTHS, allows, is_array

launch = _native.run


def run(call: Call, outputs: Named | None = None) -> Named:
    """Return the outputs, which may be given as contiguous arrays to fill."""
    operation = call.operation
    batch = operation.flat_batch(call)
    if batch is not None:
        outputs = outputs or _allocated(call, batch)
        launch(operation.name, call.arrays, call.options, outputs)
    else:
        batch = batch_shape(call)
        outputs = outputs or _allocated(call, batch)  # first, as a list of pairs takes time
        flat = operation.flattened(np, call, batch)
        launch(operation.name, flat.arrays, flat.options, flat_outputs(outputs, batch))
    return operation.finished(call, outputs)


def run_unchecked(call: Call, outputs: Named | None = None) -> Named:
    """`run`, on a framework's buffers. A bad gamma or penalty that no check could see gives NaN."""
    given, call = call, converted(call)
    if call is not given and not allows(call.options):
        outputs = outputs or _allocated(call, batch_shape(call))
        for output in outputs.values():
            output.fill(np.nan)
        return outputs
    for name in call.guessed:
        if name in call.wanted and np.isnan(call.arrays[name]).any():
            warn_of_guess(call.options["caller"], LENGTHS[name])
    return run(call, outputs)


def converted(call: Call) -> Call:
    """Return a call on a framework's buffers with the types and alignment that `run` takes."""
    options = call.options
    changes: Named = {
        name: float(options[name]) for name in DIFFERENTIABLE if is_array(options[name])
    }
    for name in INDICES:
        if is_array(options[name]):
            changes[name] = np.require(options[name], np.int64, "A")
    for name, array in call.arrays.items():
        if not array.flags.aligned:
            changes[name] = array.copy()
    return call.on(changes) if changes else call


def check_indices(call: Call) -> Named:
    """Check the index options that are NumPy arrays, for a call that will run where none can raise.

    Returns those options.
    """
    known = {name: a for name in INDICES if isinstance(a := call.options[name], np.ndarray)}
    if not known:
        return known
    n, m = call.operation.extents(call)
    if "band" in known and known["band"].size:
        n, m = n or len(known["band"]), m or int(known["band"].max())
    flat = {name: a if name == "band" else a.reshape(-1) for name, a in known.items()}
    most = _native.max_length  # for an extent that is not known yet
    _native.check_indices({"caller": call.options["caller"], **flat}, n or most, m or most)
    return known


def warn_of_guess(caller: str, lengths_name: str, stacklevel: int = 1) -> None:
    """Say that lengths were taken from the NaN of series that are being differentiated."""
    warnings.warn(
        f"{caller}: trailing NaN steps of a series that is being differentiated were read as "
        f"padding, which would hide a model that has diverged; pass {lengths_name}, and a NaN "
        "within them gives NaN",
        RuntimeWarning,
        stacklevel=stacklevel + 1,
    )


def _allocated(call: Call, batch: Shape) -> Named:
    operation, dtype = call.operation, call.first.dtype
    outputs: Named = operation.shapes(call)
    for name, shape in outputs.items():
        outputs[name] = allocate(
            call.options["caller"], batch + shape, operation.dtypes.get(name, dtype)
        )
    return outputs
