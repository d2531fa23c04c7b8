"""The refusal of tensors on mixed devices."""

from collections.abc import Sequence

from softwarp._core import Array, Call


def check_devices(caller: str, tensors: Sequence[tuple[str, Array]]) -> None:
    """Refuse named tensors that are not all on one device."""
    (first_name, first), *others = tensors
    for name, tensor in others:
        if tensor.device != first.device:
            raise ValueError(
                f"{caller}: got tensors on both {first.device} and {tensor.device}, "
                f"{first_name} and {name}; move them to one"
            )


def check_placement(call: Call) -> None:
    """Refuse a call whose tensors do not share a device. Only its options may stay on the host."""
    moved = [(k, a) for k, a in call.operands.items() if k not in call.arrays and not a.is_cpu]
    check_devices(call.options["caller"], [*call.arrays.items(), *moved])
