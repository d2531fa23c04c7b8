"""``torch.ops.softwarp.kernel``, which the programs of release 0.1.0 call. It never changes."""

import torch

from softwarp._adapters.torch import operators
from softwarp._core import DEFAULTS, Array, Call, gradient_name
from softwarp._operations import DIRECTIONS, KERNELS

_METRICS = "sqeuclidean", "euclidean", "manhattan", "cosine"
_ARRAYS = {"from_cost": ("cost", *DIRECTIONS), "derivative": ("cost", *DIRECTIONS)}


def _kernel(gamma: Array, warp_penalty: Array, *rest: Array) -> tuple[Array, ...]:
    """Return the result, and a gradient or an empty tensor for each of the first four arguments."""
    *arrays, ranges, x_lengths, y_lengths, name, metric, radius, threads, wanted = rest
    name, _, caller = name.partition("@")
    named = dict(zip(_ARRAYS.get(name, ("x", "y")), arrays, strict=False))
    options = DEFAULTS | {
        "caller": caller or name,
        "gamma": gamma,
        "warp_penalty": warp_penalty,
        "metric": _METRICS[metric],
        "band": radius if ranges is None else ranges,
        "x_lengths": x_lengths,
        "y_lengths": y_lengths,
        "threads": threads or None,
    }
    inputs = ["gamma", "warp_penalty", *named][:4]
    call = Call(KERNELS[name], {key: a for key, a in named.items() if a is not None}, options)
    outputs = operators.run(
        call.wanting([key for bit, key in enumerate(inputs) if wanted >> bit & 1])
    )
    names = call.operation.result, *map(gradient_name, inputs)
    return tuple([outputs.get(key, call.first.new_empty(0)) for key in names])


operators.LIBRARY.define(
    "kernel(Tensor gamma, Tensor warp_penalty, Tensor first, Tensor? second, Tensor? third, "
    "Tensor? fourth, Tensor? fifth, Tensor? ranges, Tensor? x_lengths, Tensor? y_lengths, "
    "str name, int metric, int? radius, int threads, int wanted) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    tags=(torch.Tag.pt2_compliant_tag,),
)
operators.LIBRARY.impl("kernel", _kernel, "CompositeImplicitAutograd")
