"""A native call as a framework sees it: operands in, five slots out.

    inputs    gamma, warp penalty, *arrays       what can be differentiated
    operands  *inputs, ranges, x_lengths, y_lengths
    outputs   the result, then its gradient in each of the first four inputs, or None

The batch axes of the arrays and the lengths broadcast, and every output has all of them: a
gradient is per pair, even for an input that the pairs share.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from softwarp import _native
from softwarp._adapters.batching import broadcast, flatten, flatten_cost_options, flatten_series
from softwarp._adapters.padding import warn_of_guess
from softwarp._options import Array, Options, Shape

GAMMA, PENALTY, X, Y = range(4)
COST = X
SLOTS = 5

Outputs: TypeAlias = list[Array | None]


class Call(NamedTuple):
    """One call of a kernel.

    ======================  =====================  ================
    kernel                  arrays                 result, per pair
    ======================  =====================  ================
    soft_dtw, divergence    x, y                   a number
    from_cost               cost                   a number
    alignment               x, y                   (n, m)
    derivative              cost, ``*directions``  (n, m)
    ======================  =====================  ================
    """

    kernel: str
    arrays: tuple[Array, ...]
    options: Options
    wanted: tuple[int, ...] = ()
    """The inputs whose gradients come with the result, which must then be a number."""

    @property
    def gives_number(self) -> bool:
        return self.kernel not in ("alignment", "derivative")

    @property
    def takes_series(self) -> bool:
        return self.kernel not in ("from_cost", "derivative")

    @property
    def inputs(self) -> tuple[Any, ...]:
        return (self.options.gamma, self.options.warp_penalty, *self.arrays)

    @property
    def operands(self) -> tuple[Any, ...]:
        return (*self.inputs, self.options.ranges, self.options.x_lengths, self.options.y_lengths)

    @property
    def extents(self) -> tuple[Any, Any]:
        """The rows and columns of a pair's costs, with the padding."""
        first = self.arrays[0].shape
        return first[-2], self.arrays[1].shape[-2] if self.takes_series else first[-1]

    @property
    def slots(self) -> tuple[int, ...]:
        """The outputs that are not None."""
        return (0, *(1 + position for position in self.wanted))

    def batch_rank(self, position: int) -> int:
        """Return how many batch axes the operand at a position has."""
        rank = len(self.operands[position].shape)
        if position < len(self.inputs):
            return rank if position < X else rank - 2
        is_ranges = position == len(self.inputs)
        return rank - 2 if is_ranges else rank

    def on(self, operands: Iterable[Any]) -> "Call":
        """Return the same call of other operands."""
        gamma, penalty, *arrays, ranges, x_lengths, y_lengths = operands
        _, metric, _, radius, _, _, _, threads, operation, guessed = self.options
        options = Options(
            gamma,
            metric,
            penalty,
            radius,
            ranges,
            x_lengths,
            y_lengths,
            threads,
            operation,
            guessed,
        )
        return Call(self.kernel, tuple(arrays), options, self.wanted)

    def filled(self, positions: Sequence[int], arrays: Sequence[Any]) -> "Call":
        """Return the same call with other operands at some positions."""
        given = dict(zip(positions, arrays, strict=True))
        return self.on([given.get(k, operand) for k, operand in enumerate(self.operands)])

    def wanting(self, positions: Iterable[int]) -> "Call":
        """Return the call that gives these gradients too, if its kernel can."""
        if not self.gives_number:
            return self
        return Call(self.kernel, self.arrays, self.options, (*sorted({*self.wanted, *positions}),))

    def spread(self, results: Iterable[Array]) -> Outputs:
        """Put one result per entry of `slots` in its place."""
        placed = dict(zip(self.slots, results, strict=True))
        return [placed.get(slot) for slot in range(SLOTS)]


def batch_shape(call: Call) -> Shape:
    """Return the batch axes of the outputs."""
    batch = tuple(call.arrays[0].shape)[:-2]
    shapes = [tuple(array.shape)[:-2] for array in call.arrays[1:]]
    for shape in shapes + [tuple(a.shape) for a in call.operands[-2:] if a is not None]:
        joint = batch if shape == batch else broadcast(batch, shape)
        if joint is None:
            raise ValueError(
                f"{call.options.operation}: the batch axes {batch} and {shape} do not broadcast"
            )
        batch = joint
    return batch


def output_shapes(call: Call) -> list[Shape]:
    """Return one shape per entry of ``call.slots``. All outputs have the arrays' dtype."""
    batch = batch_shape(call)
    cores = [(), (), *(tuple(array.shape)[-2:] for array in call.arrays)]
    if call.kernel == "alignment":
        return [(*batch, cores[X][0], cores[Y][0])]
    if call.kernel == "derivative":
        return [batch + cores[COST]]
    return [batch, *(batch + cores[position] for position in call.wanted)]


def vectorised(xp: Any, call: Call, axes: Sequence[int | None]) -> Call | None:
    """Make the operands' mapped axes the first batch axis, or return None if a loop is needed."""
    if any(axes[position] is not None for position in (GAMMA, PENALTY, -3)):
        return None
    operands = list(call.operands)
    ranks = {
        position: call.batch_rank(position) - (axes[position] is not None)
        for position in range(X, len(operands))
        if operands[position] is not None
    }
    for position, rank in ranks.items():
        if axes[position] is not None:
            new_axes = (None,) * (max(ranks.values()) - rank)
            operands[position] = xp.moveaxis(operands[position], axes[position], 0)[:, *new_axes]
    return call.on(operands)


def flattened(xp: Any, call: Call) -> tuple[Call, Array | None]:
    """Return the call with the one batch axis that the library takes, and its ``pairs``."""
    if call.takes_series:
        x, y, pairs, options = flatten_series(xp, call.arrays[0], call.arrays[1], call.options)
        return Call(call.kernel, (x, y), options, call.wanted), pairs
    batch = batch_shape(call)
    arrays = tuple(flatten(xp.broadcast_to(a, (*batch, *a.shape[-2:]))) for a in call.arrays)
    options = flatten_cost_options(xp, batch, call.options)
    return Call(call.kernel, arrays, options, call.wanted), None


def launch(library: Any, call: Call, pairs: Any, outputs: Outputs, *context: Any) -> Any:
    """Run a flattened call in `_native`, or in a module that takes ``context`` after the same."""
    arrays, options = call.arrays, call.options
    result, gamma, penalty, first, second = outputs
    if call.kernel == "alignment":
        return library.alignment(*arrays, pairs, options, result, *context)
    if call.kernel == "derivative":
        return library.derivative(arrays[0], arrays[1:], options, result, *context)
    if call.kernel == "from_cost":
        return library.from_cost(*arrays, options, result, first, gamma, penalty, *context)
    divergence = call.kernel == "divergence"
    return library.from_series(
        *arrays, pairs, options, divergence, result, first, second, gamma, penalty, *context
    )


def flat_results(call: Call, results: Sequence[Array]) -> Outputs:
    """Return views with one batch axis of one contiguous array per entry of ``call.slots``."""
    rank = results[0].ndim - (0 if call.gives_number else 2)
    return call.spread([a if rank == 1 else a.reshape(-1, *a.shape[rank:]) for a in results])


def run_on_host(call: Call, results: Sequence[Array]) -> None:
    """Fill one contiguous NumPy array per entry of ``call.slots``, from NumPy operands.

    A bad gamma or warp penalty gives NaN, as it came in a tensor and no check could see it.
    """
    gamma, penalty, *arrays, ranges, x_lengths, y_lengths = call.operands
    gamma, penalty = float(gamma), float(penalty)
    if not (0 <= gamma < math.inf and math.isfinite(penalty)):
        for result in results:
            result.fill(np.nan)
        return
    for position, name, guessed in zip(
        (X, Y), ("x_lengths", "y_lengths"), call.options.guessed, strict=True
    ):
        if guessed and position in call.wanted and np.isnan(call.inputs[position]).any():
            warn_of_guess(call.options.operation, name)
    arrays = [array if array.flags.aligned else array.copy() for array in arrays]
    indices = [a if a is None else np.asarray(a, np.int64) for a in (ranges, x_lengths, y_lengths)]
    call, pairs = flattened(np, call.on((gamma, penalty, *arrays, *indices)))
    launch(_native, call, pairs, flat_results(call, results))
