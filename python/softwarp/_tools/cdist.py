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
from softwarp._core.signatures import lists_options
from softwarp._operations import value_operation
from softwarp._operations.divergence import divergence_of, minus_self_terms
from softwarp._operations.metrics import without_padding
from softwarp._tools import blocks
from softwarp._tools.buckets import Bucket, DataSet
from softwarp._tools.dataset import check_lengths, pair_up, read
from softwarp._tools.executors import as_executor, completed

# A bar should move, and an executor have something to share out: aim for this many blocks, of at
# most a few seconds each, and with enough pairs to fill the lanes.
_BLOCKS = 100
_MOST_CELLS = 2**32
_FEWEST_PAIRS = 16
_FEWEST_PAIRS_ON_GPU = 2**14

_BYTES_IN_FLIGHT = 2**29
_BLOCKS_IN_FLIGHT = 16, 4096


@lists_options
def cdist(
    X: Array,
    Y: Array | None = None,
    *,
    divergence: bool = False,
    channels_first: bool = False,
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
        half of the pairs are computed.
    divergence : bool
        Return `divergence` in place of `soft_dtw`. Each self term is computed once.
    channels_first : bool
        Read X and Y as ``(count, channels, steps)``, or as lists of ``(channels, steps)``, which
        is how aeon and librosa store them.
    progress : bool
        Show a progress bar, which needs tqdm. A framework's tensors get none.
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
    reading = {"differentiable": True, "channels_first": channels_first}
    x = y = read("cdist", "X", X, x_lengths, "x_lengths", **reading)
    if Y is not None or y_lengths is not None:
        y = read("cdist", "Y", X if Y is None else Y, y_lengths, "y_lengths", **reading)
    same = x is y
    if x.first.shape[0] == 0 or y.first.shape[0] == 0:  # an empty list has no channel count
        x, y = (data.converted(lambda series: series[:, :, :1]) for data in (x, y))
    adapter, x, y, checked = pair_up("cdist", x, y, given, divergence)
    if executor is not None:
        if adapter.xp is not np:
            raise TypeError(
                f"cdist: an executor takes NumPy data, and this is {type(x.first).__name__}; "
                "convert it, or leave the executor out"
            )
        checked = checked | {"threads": checked["threads"] or 1}
    symmetric = same and is_symmetric(checked)
    if isinstance(adapter, Framework):
        return _differentiable(adapter, x, y, checked, divergence, symmetric)

    pairs = x.size * (x.size + 1) // 2 if symmetric else x.size * y.size
    share = pairs // _BLOCKS if progress or executor else None
    device = contextlib.nullcontext() if adapter.xp is np else x.first.device
    with device, _bar(progress, pairs) as advance:
        return _Matrix(x, y, checked, share, executor, advance).gathered(symmetric, divergence)


def all_pairs(x: DataSet, y: DataSet, options: Options, divergence: bool) -> Array:
    """`cdist` of checked data sets."""
    return _Matrix(x, y, options, None, None, _ignore).gathered(False, divergence)


class _Matrix:
    """Gathers blocks, whose terms stay in float64 until they are subtracted.

    ``share`` is the pairs to aim for in a block, or None for as many as may be.
    """

    def __init__(
        self,
        x: DataSet,
        y: DataSet,
        options: Options,
        share: int | None,
        executor: Executor | None,
        advance: Callable[[int], object],
    ) -> None:
        self._x, self._y, self._options = x, y, options
        self._share, self._executor, self._advance = share, executor, advance
        self._adapter = adapter_for(x.first)
        self._xp = self._adapter.xp
        empty = functools.partial(allocate, options["caller"]) if self._xp is np else self._xp.empty
        self._out = empty((x.size, y.size), x.first.dtype)

    def gathered(self, symmetric: bool, divergence: bool) -> Array:
        """Return the matrix. A symmetric one has its diagonal from the self terms."""
        if not (self._x.size and self._y.size):
            return self._out
        if symmetric:
            own, diagonal = self._self_terms(self._x), self._xp.arange(self._x.size)
            self._advance(self._x.size)
            self._fill(True, [own, own] if divergence else [])
            values = minus_self_terms(self._adapter, own, own, own) if divergence else own
            self._store(diagonal, diagonal, values)
        else:
            self._fill(False, [self._self_terms(data) for data in (self._x, self._y) if divergence])
        return self._out

    def _self_terms(self, data: DataSet) -> Array:
        values = self._xp.empty(data.size, np.float64)
        parts = [part for b in data.buckets for part in blocks.parts(b, self._block_pairs(b, b))]
        tasks = (
            (where, functools.partial(blocks.self_values, some, self._options))
            for some, where in parts
        )
        with self._results(tasks, max(some.series.nbytes for some, _ in parts)) as results:
            for where, result in results:
                values[self._index(where)] = result
        return values

    def _fill(self, symmetric: bool, self_terms: list[Array]) -> None:
        cover = [
            block
            for k, x in enumerate(self._x.buckets)
            for y in (self._x.buckets[k:] if symmetric else self._y.buckets)
            for block in blocks.cut(x, y, symmetric, self._block_pairs(x, y))
        ]
        tasks = ((block, functools.partial(block.values, self._options)) for block in cover)
        task_bytes = max(block.x.series.nbytes + block.y.series.nbytes for block in cover)
        with self._results(tasks, task_bytes) as results:
            for block, values in results:
                rows, columns = self._index(block.rows), self._index(block.columns)
                if self_terms:
                    xx, yy = self_terms
                    values = self._divergences(block, values, xx[rows], yy[columns])
                self._store(_as_rows(rows, columns), columns, values)
                if symmetric:
                    self._store(_as_rows(columns, rows), rows, values.T)
                self._advance(block.pairs)

    def _divergences(self, block: blocks.Block, cross: Array, xx: Array, yy: Array) -> Array:
        steps = self._xp.asarray(block.x.steps)[:, None] + self._xp.asarray(block.y.steps)
        gamma = self._adapter.cast(self._options["gamma"], cross)
        return divergence_of(self._adapter, cross, xx[:, None], yy, self._out, gamma, steps)

    def _block_pairs(self, x: Bucket, y: Bucket) -> int:
        if self._share is None:
            return blocks.MOST_PAIRS
        cells = math.prod(x.series.shape[1:]) * y.series.shape[1]
        fewest = _FEWEST_PAIRS if self._xp is np else _FEWEST_PAIRS_ON_GPU
        return max(fewest, min(self._share, _MOST_CELLS // cells, blocks.MOST_PAIRS))

    def _results(self, tasks: Any, task_bytes: int) -> contextlib.closing[Any]:
        """Run tasks, so few at once that their copies of the series stay small."""
        in_flight = int(np.clip(_BYTES_IN_FLIGHT // task_bytes, *_BLOCKS_IN_FLIGHT))
        return contextlib.closing(completed(tasks, self._executor, in_flight))

    def _index(self, where: slice | list[int]) -> Any:
        return where if isinstance(where, slice) else self._xp.asarray(where)

    def _store(self, rows: Any, columns: Any, values: Array) -> None:
        with np.errstate(over="ignore"):  # past float32 is +inf, as for `soft_dtw`
            self._out[rows, columns] = values


def _as_rows(rows: Any, columns: Any) -> Any:
    """Return the index that crosses ``columns``. Two flat arrays would pair up."""
    return rows if isinstance(rows, slice) or isinstance(columns, slice) else rows[:, None]


def _differentiable(
    adapter: Framework, x: DataSet, y: DataSet, options: Options, divergence: bool, symmetric: bool
) -> Array:
    """Leave the pairs to a framework's broadcasting, in one call for each two buckets."""
    xp = adapter.xp
    x, x_guessed = _with_tensor_lengths(adapter, "x_lengths", x, options)
    y, y_guessed = _with_tensor_lengths(adapter, "y_lengths", y, options)
    guessed = ("x",) * x_guessed + ("y",) * (y_guessed and not symmetric)

    def between(first: Bucket, second: Bucket) -> Array:
        x_lengths = None if first.lengths is None else first.lengths[..., None]
        own = options | {"x_lengths": x_lengths, "y_lengths": second.lengths}
        arrays = {"x": first.series[:, None], "y": second.series}
        triangle = _first_columns(first, second) if symmetric else None
        call = Call(value_operation(divergence), arrays, own, guessed=guessed, triangle=triangle)
        return result_of(adapter, call)

    rows = [_joined(adapter, y, [between(a, b) for b in y.buckets], 1) for a in x.buckets]
    values = _joined(adapter, x, rows, 0)
    if not symmetric:
        return values
    index = adapter.steps(values, 0)  # a pair and its mirror image may differ in the last bit
    return xp.where(index[:, None] <= index, values, adapter.transposed(values))


def _first_columns(rows: Bucket, columns: Bucket) -> tuple[int, ...]:
    """Return the `Call.triangle` of two buckets of one data set."""
    places = columns.places or []
    return tuple(
        [len([k for k in places if k < row]) for row in rows.places or ()]
        if rows.places != columns.places
        else []
    )


def _joined(adapter: Framework, data: DataSet, parts: list[Array], axis: int) -> Array:
    """`DataSet.in_order`, for a framework's matrices."""
    if not data.is_split:
        return parts[0]
    xp, order = adapter.xp, adapter.integers("cdist", "order", data.order)
    joined = xp.concatenate(parts, axis=axis)
    return (
        adapter.columns(joined, order)
        if axis
        else adapter.transposed(adapter.columns(adapter.transposed(joined), order))
    )


def _with_tensor_lengths(
    adapter: Adapter, name: str, data: DataSet, options: Options
) -> tuple[DataSet, bool]:
    """Also return whether the lengths are a guess, from trailing NaN that nobody can see yet."""
    guessed = data.traced and data.buckets[0].lengths is None and not has_ranges(options)
    buckets = [_with_guess(adapter, name, b) if guessed else b for b in data.buckets]
    for k, bucket in enumerate(buckets):
        if bucket.lengths is not None:
            lengths = adapter.integers("cdist", name, bucket.lengths)
            check_lengths("cdist", name, lengths, bucket.series.shape[0])
            buckets[k] = bucket._replace(lengths=lengths)
    return data._replace(buckets=buckets), guessed


def _with_guess(adapter: Adapter, name: str, bucket: Bucket) -> Bucket:
    # Traced entries cannot be checked, so a NaN that is not padding stays in use and gives NaN.
    xp, series = adapter.xp, bucket.series
    padding = xp.all(xp.isnan(series), axis=-1)
    last = xp.amax(xp.where(padding, 0, adapter.steps(series, 1)), axis=-1)
    if bucket.listed is not None:  # so that any NaN that the kernel warns of is the caller's
        series = without_padding(adapter, series, adapter.integers("cdist", name, bucket.listed))
    return bucket._replace(series=series, lengths=last + 1)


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
