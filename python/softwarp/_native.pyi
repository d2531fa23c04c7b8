# The compiled module. Series are (batch, steps, channels) and costs (batch, n, m), both of one
# native float type; index arrays are int64. Results go into the arrays that follow the options,
# one entry per pair, and None leaves one out. Numbers per pair may be of either float type.

from typing import Any, TypeAlias

from numpy.typing import NDArray

from softwarp._options import Options

_Array: TypeAlias = NDArray[Any]

version: str
max_directions: int
max_length: int
divergence_rounding: float
cuda: Any  # see softwarp._cuda

def softmin(a: _Array, gamma: float, values: _Array | None, weights: _Array | None, /) -> None: ...
def from_series(
    x: _Array,
    y: _Array,
    pairs: _Array | None,
    options: Options,
    divergence: bool,
    values: _Array,
    gx: _Array | None,
    gy: _Array | None,
    gamma: _Array | None,
    warp_penalty: _Array | None,
    /,
) -> None: ...
def alignment(
    x: _Array, y: _Array, pairs: _Array | None, options: Options, out: _Array, /
) -> None: ...
def best_path(x: _Array, y: _Array, options: Options, path: _Array, /) -> int: ...
def from_cost(
    cost: _Array,
    options: Options,
    values: _Array,
    alignment: _Array | None,
    gamma: _Array | None,
    warp_penalty: _Array | None,
    /,
) -> None: ...
def derivative(
    cost: _Array, directions: tuple[_Array, ...], options: Options, out: _Array, /
) -> None: ...
def check_indices(
    operation: str,
    n: int,
    m: int,
    ranges: _Array | None,
    x_lengths: _Array | None,
    y_lengths: _Array | None,
    /,
) -> None: ...
def active_isa() -> str: ...
def available_isas() -> list[str]: ...
def default_threads() -> int: ...
def limit_threads(limit: int, /) -> None: ...
def memory_limit() -> int: ...
