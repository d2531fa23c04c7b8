"""The refusal of tensors on mixed devices."""

from collections.abc import Sequence

from softwarp._adapters.kernels import Call
from softwarp._options import Array

_TENSOR_OPTIONS = {
    "gamma": "gamma",
    "warp_penalty": "warp_penalty",
    "band": "ranges",
    "x_lengths": "x_lengths",
    "y_lengths": "y_lengths",
}
"""From the keyword to the field of `Options`."""


def check_devices(operation: str, tensors: Sequence[tuple[str, Array]]) -> None:
    """Refuse named tensors that are not all on one device."""
    (first_name, first), *others = tensors
    for name, tensor in others:
        if tensor.device != first.device:
            raise ValueError(
                f"{operation}: got tensors on both {first.device} and {tensor.device}, "
                f"{first_name} and {name}; move them to one"
            )


def check_placement(call: Call) -> None:
    """Refuse a call whose tensors do not share a device. Only its options may stay on the host."""
    names = ("x", "y") if call.takes_series else ("cost", *["a direction"] * (len(call.arrays) - 1))
    options = [(name, getattr(call.options, field)) for name, field in _TENSOR_OPTIONS.items()]
    moved = [(name, tensor) for name, tensor in options if tensor is not None and not tensor.is_cpu]
    check_devices(call.options.operation, [*zip(names, call.arrays, strict=True), *moved])
