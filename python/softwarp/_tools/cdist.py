"""All pairs of two data sets."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any, Unpack

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._adapters.framework import Framework
from softwarp._core import Adapter, Array, Call, Options, SeriesOptions, needs, result_of, settings
from softwarp._core.memory import allocate
from softwarp._core.options import has_ranges, is_symmetric
from softwarp._operations import value_operation
from softwarp._operations.divergence import divergence_of, minus_self_terms
from softwarp._operations.metrics import without_padding
from softwarp._tools import blocks
from softwarp._tools.dataset import DataSet, check_lengths, pair_up, read
from softwarp._tools.executors import as_executor, completed

# A bar should move, and an executor have something to share out: aim for this many blocks, of at
# most a few seconds each, and with enough pairs to fill the lanes.
_BLOCKS = 100
_MOST_CELLS = 2**32
_FEWEST_PAIRS = 16
_FEWEST_PAIRS_ON_GPU = 2**14

_BYTES_IN_FLIGHT = 2**29
_BLOCKS_IN_FLIGHT = 16, 4096


def cdist(
    X: Array,
    Y: Array | None = None,
    *,
    divergence: bool = False,
    progress: bool = False,
    executor: Any = None,
    **options: Unpack[SeriesOptions],
) -> Array:
    """Soft-DTW, or its divergence, between each series of X and each series of Y.

    Parameters
    ----------
    X, Y : data set
        ``(count, steps, channels)``, ``(count, steps)`` for univariate series, or a list of
        series of any lengths. Trailing steps that are all NaN are padding, and any other NaN is
        refused. In tensors that are being differentiated such padding earns a warning; give their
        lengths, and a NaN within those gives NaN for its pairs. Y is X by default, and then
        half of the pairs are computed, unless they are a framework's tensors.
    divergence : bool
        Return `divergence` in place of `soft_dtw`. Each self term is computed once.
    progress : bool
        Show a progress bar, which needs tqdm. A framework's tensors take one call, and get none.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Is sent blocks of the matrix, each to run on one thread unless `threads` is given. It
        takes NumPy data, and is left open.
    **options
        Those of `soft_dtw`. `x_lengths` and `y_lengths` have one entry per series of X and of Y.

    Returns
    -------
    array
        ``(len(X), len(Y))``, of the input's kind and float type. It is the same for any executor
        and number of threads, and differentiable for PyTorch, JAX and TensorFlow tensors.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.cdist([[1, 2, 2, 3], [1, 2, 3, 4], [1, 3]], divergence=True).round(3)
    array([[0.   , 1.309, 1.976],
           [1.309, 0.   , 2.053],
           [1.976, 2.053, 0.   ]])
    """
    given: dict[str, Any] = dict(options)
    x_lengths, y_lengths = given.pop("x_lengths", None), given.pop("y_lengths", None)
    progress = settings.switch("cdist", "progress", progress)
    executor = as_executor("cdist", executor)
    x = y = read("cdist", "X", X, x_lengths, differentiable=True)
    if Y is not None or y_lengths is not None:
        y = read("cdist", "Y", X if Y is None else Y, y_lengths, "y_lengths", differentiable=True)
    same = x is y
    if x.series.shape[0] == 0 or y.series.shape[0] == 0:  # an empty list has no channel count
        x, y = (data._replace(series=data.series[:, :, :1]) for data in (x, y))
    adapter, x, y, checked = pair_up("cdist", x, y, given, divergence)
    if executor is not None:
        if adapter.xp is not np:
            raise TypeError(
                f"cdist: an executor takes NumPy data, and this is {type(x.series).__name__}; "
                "convert it, or leave the executor out"
            )
        checked = checked | {"threads": checked["threads"] or 1}
    symmetric = same and is_symmetric(checked)
    if isinstance(adapter, Framework):
        return _differentiable(adapter, x, y, checked, divergence, symmetric)

    pairs = x.size * (x.size + 1) // 2 if symmetric else x.size * y.size
    size = (
        _block_pairs(x, y, pairs, adapter.xp is np) if progress or executor else blocks.MOST_PAIRS
    )
    device = contextlib.nullcontext() if adapter.xp is np else x.series.device
    with device, _bar(progress, pairs) as advance:
        return _Matrix(x, y, checked, size, executor, advance).gathered(symmetric, divergence)


def all_pairs(x: DataSet, y: DataSet, options: Options, divergence: bool) -> Array:
    """`cdist` of checked data sets."""
    return _Matrix(x, y, options, blocks.MOST_PAIRS, None, _ignore).gathered(False, divergence)


class _Matrix:
    """Gathers blocks, whose terms stay in float64 until they are subtracted."""

    def __init__(
        self,
        x: DataSet,
        y: DataSet,
        options: Options,
        block_pairs: int,
        executor: Executor | None,
        advance: Callable[[int], object],
    ) -> None:
        self._x, self._y, self._options = x, y, options
        self._block_pairs, self._executor, self._advance = block_pairs, executor, advance
        self._adapter = adapter_for(x.series)
        self._xp = self._adapter.xp
        self._steps = [self._xp.asarray(data.steps) for data in (x, y)]
        empty = functools.partial(allocate, options["caller"]) if self._xp is np else self._xp.empty
        self._out = empty((x.size, y.size), x.series.dtype)

    def gathered(self, symmetric: bool, divergence: bool) -> Array:
        """Return the matrix. A symmetric one has its diagonal from the self terms."""
        if symmetric:
            own, diagonal = self._self_terms(self._x), self._xp.arange(self._x.size)
            self._advance(self._x.size)
            self._fill(True, [own, own] if divergence else [])
            values = minus_self_terms(self._adapter, own, own, own) if divergence else own
            self._store((diagonal, diagonal), values)
        elif self._x.size and self._y.size:
            self._fill(False, [self._self_terms(data) for data in (self._x, self._y) if divergence])
        return self._out

    def _self_terms(self, data: DataSet) -> Array:
        values = self._xp.empty(data.size, np.float64)
        parts = (slice(k, k + self._block_pairs) for k in range(0, data.size, self._block_pairs))
        tasks = (
            (part, functools.partial(blocks.self_values, data.take(part), self._options))
            for part in parts
        )
        with self._results(tasks, self._block_pairs) as results:
            for part, result in results:
                values[part] = result
        return values

    def _fill(self, symmetric: bool, self_terms: list[Array]) -> None:
        x, y = self._x, self._y
        tasks = (
            (block, self._task(block))
            for block in blocks.cut(x.size, y.size, symmetric, self._block_pairs)
        )
        shorter_side = max(1, min(x.size, y.size, math.isqrt(self._block_pairs)))
        with self._results(tasks, shorter_side + self._block_pairs // shorter_side) as results:
            for block, values in results:
                if self_terms:
                    values = self._divergences(block, values, *self_terms)
                self._store((block.rows, block.columns), values)
                if symmetric:
                    self._store((block.columns, block.rows), values.T)
                self._advance(block.pairs)

    def _divergences(self, block: blocks.Block, cross: Array, xx: Array, yy: Array) -> Array:
        xx, yy = xx[block.rows, None], yy[block.columns]
        steps = self._steps[0][block.rows, None] + self._steps[1][block.columns]
        gamma = self._adapter.cast(self._options["gamma"], cross)
        return divergence_of(self._adapter, cross, xx, yy, self._out, gamma, steps)

    def _task(self, block: blocks.Block) -> Callable[[], Array]:
        x, y = self._x.take(block.rows), self._y.take(block.columns)
        return functools.partial(blocks.block_values, x, y, block.triangle, self._options)

    def _results(self, tasks: Any, series_per_task: int) -> contextlib.closing[Any]:
        """Run tasks, so few at once that their copies of the series stay small."""
        values = max(math.prod(data.series.shape[1:]) for data in (self._x, self._y))
        task_bytes = series_per_task * values * self._out.dtype.itemsize
        in_flight = int(np.clip(_BYTES_IN_FLIGHT // task_bytes, *_BLOCKS_IN_FLIGHT))
        return contextlib.closing(completed(tasks, self._executor, in_flight))

    def _store(self, where: Any, values: Array) -> None:
        with np.errstate(over="ignore"):  # past float32 is +inf, as for `soft_dtw`
            self._out[where] = values


def _differentiable(
    adapter: Adapter, x: DataSet, y: DataSet, options: Options, divergence: bool, symmetric: bool
) -> Array:
    """Leave the pairs to a framework's broadcasting, in one call."""
    x, x_guessed = _with_tensor_lengths(adapter, "x_lengths", x, options)
    y, y_guessed = _with_tensor_lengths(adapter, "y_lengths", y, options)
    x_lengths = None if x.lengths is None else x.lengths[..., None]
    options = options | {"x_lengths": x_lengths, "y_lengths": y.lengths}
    guessed = ("x",) * x_guessed + ("y",) * (y_guessed and not symmetric)
    operation, arrays = value_operation(divergence), {"x": x.series[:, None], "y": y.series}
    values = result_of(adapter, Call(operation, arrays, options, guessed=guessed))
    if not symmetric:
        return values
    index = adapter.steps(values, 0)  # a pair and its mirror image may differ in the last bit
    return adapter.xp.where(index[:, None] <= index, values, adapter.xp.moveaxis(values, 0, 1))


def _with_tensor_lengths(
    adapter: Adapter, name: str, data: DataSet, options: Options
) -> tuple[DataSet, bool]:
    """Also return whether the lengths are a guess, from trailing NaN that nobody can see yet."""
    if data.lengths is not None:
        lengths = adapter.integers("cdist", name, data.lengths)
        check_lengths("cdist", name, lengths, data.series.shape[0])
        return data._replace(lengths=lengths), False
    if not data.traced or has_ranges(options):
        return data, False
    # Traced entries cannot be checked, so a NaN that is not padding stays in use and gives NaN.
    xp, series = adapter.xp, data.series
    padding = xp.all(xp.isnan(series), axis=-1)
    last = xp.amax(xp.where(padding, 0, adapter.steps(series, 1)), axis=-1)
    if data.listed is not None:  # so that any NaN that the kernel warns of is the caller's
        series = without_padding(adapter, series, adapter.integers("cdist", name, data.listed))
    return data._replace(series=series, lengths=adapter.integers("cdist", name, last + 1)), True


def _block_pairs(x: DataSet, y: DataSet, pairs: int, on_cpu: bool) -> int:
    cells = math.prod(x.series.shape[1:]) * y.series.shape[1]
    fewest = _FEWEST_PAIRS if on_cpu else _FEWEST_PAIRS_ON_GPU
    return max(fewest, min(pairs // _BLOCKS, _MOST_CELLS // cells, blocks.MOST_PAIRS))


def _ignore(pairs: int) -> None:
    pass


@contextlib.contextmanager
def _bar(shown: bool, pairs: int) -> Iterator[Callable[[int], object]]:
    if not shown:
        yield _ignore
        return
    with needs("cdist", "progress"):
        from tqdm.auto import tqdm
    with tqdm(total=pairs, desc="cdist", unit="pair") as bar:
        yield bar.update
