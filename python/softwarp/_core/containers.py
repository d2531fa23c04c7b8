"""What is inside the lists and other containers that arrays come in."""

import sys
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from softwarp._core.arrays import Array, fits

LISTS = list, tuple, deque
PAD = "pad series of unequal lengths, and pass x_lengths and y_lengths"

_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64})
_NOT_ARRAYS = (
    (
        "keras",
        "KerasTensor",
        "a symbolic KerasTensor, which holds no numbers; make this call inside a layer's `call`, "
        "or a keras.layers.Lambda with an output_shape",
    ),
    (
        "torch.nn.utils.rnn",
        "PackedSequence",
        "a PackedSequence; pad_packed_sequence(..., batch_first=True) gives the padded series, "
        "and the lengths to pass as x_lengths or y_lengths",
    ),
    ("torch.masked", "MaskedTensor", "a MaskedTensor; fill it with .to_tensor(nan)"),
    ("jax", "Ref", "a mutable jax.Ref; read it with [...]"),
    ("jax.experimental.sparse", "JAXSparse", "sparse; make it dense with .todense()"),
    ("scipy.sparse", "sparray", "sparse; make it dense with .toarray()"),
    ("scipy.sparse", "spmatrix", "sparse; make it dense with .toarray()"),
)


def is_a(value: object, module: str, name: str) -> bool:
    """Whether a value is of a class, without importing that: its module is loaded if it is."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def held_tensor(value: Any) -> Any:
    """Return the back end's tensor for a Keras variable, and anything else as it is."""
    if is_a(value, "keras", "Variable"):
        return sys.modules["keras"].ops.convert_to_tensor(value.value)
    return value


def refuse_non_array(caller: str, name: str, value: object) -> None:
    """Name the way out of a container that conversion would misread."""
    if type(value) in _NUMBERS or type(value) is list:
        return
    for module, kind, advice in _NOT_ARRAYS:
        if is_a(value, module, kind):
            raise TypeError(f"{caller}: {name} is {advice}")


def arrays_in(value: Any) -> list[Any]:
    """Return what nested lists hold besides plain numbers, or else the value itself."""
    if not isinstance(value, LISTS):
        return [value]
    if _NUMBERS.issuperset(map(type, value)):
        return []
    return [array for entry in value if type(entry) not in _NUMBERS for array in arrays_in(entry)]


def stacked(xp: Any, caller: str, name: str, value: Any, convert: Callable[..., Array]) -> Array:
    """Join nested lists of arrays in a library's own operations, which it can differentiate."""
    if not isinstance(value, LISTS) or not arrays_in(value):
        return convert(value)
    members = [stacked(xp, caller, name, entry, convert) for entry in value]
    first = tuple(members[0].shape)
    for member in members:
        shape = tuple(member.shape)
        if not fits(first, shape):
            raise ValueError(
                f"{caller}: {name} is not a rectangular array, as it holds shapes {first} and "
                f"{shape}; {PAD}"
            )
    return xp.stack(members)
