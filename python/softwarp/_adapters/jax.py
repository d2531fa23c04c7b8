"""JAX arrays.

The kernel is a primitive, as ``custom_vjp`` has no forward mode and ``custom_jvp`` no second
reverse pass. JAX derives reverse mode from the forward rule, which is linear in its tangents.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, partial_eval

from softwarp._adapters import jax_kernel, jax_sharding, rules
from softwarp._adapters.batching import broadcast_axes
from softwarp._adapters.framework import Framework
from softwarp._adapters.kernels import COST, Call, Outputs, output_shapes, vectorised
from softwarp._options import Array

_KERNEL = Primitive("softwarp")
_KERNEL.multiple_results = True


def _abstract(*arrays: Any, template: Call, positions: tuple[int, ...]) -> list[Any]:
    call = template.filled(positions, arrays)
    return [jax_sharding.output_type(call.arrays[0], shape) for shape in output_shapes(call)]


def _jvp(
    arrays: Sequence[Array], tangents: Sequence[Any], *, template: Call, positions: tuple[int, ...]
) -> tuple[list[Array], list[Array]]:
    call = template.filled(positions, arrays)
    moving = {
        position: tangent
        for position, tangent in zip(positions, tangents, strict=True)
        if position < len(call.inputs) and type(tangent) is not ad.Zero
    }
    outputs = JAX.run(call.wanting(moving))
    results = [outputs[slot] for slot in call.slots]
    if not moving:
        return results, [jnp.zeros_like(result) for result in results]
    directions = [moving.get(k) for k in range(len(call.inputs))]
    if call.slots == (0,) and call.gives_number:
        # This order reads neither gamma nor the penalty, so no new value may compile it again.
        blank = template.on(0.0 if type(a) is float else a for a in template.operands)
        changes = _push_at_once(blank, positions, arrays, outputs, directions)
    else:
        changes = rules.push(JAX, call, outputs, directions)
    return results, [changes[slot] for slot in call.slots]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _push_at_once(template: Call, positions: tuple[int, ...], arrays: Any, *rest: Any) -> Outputs:
    """Apply `rules.push` as one operation: outside ``jit``, JAX linearises each at every call."""
    return rules.push(JAX, template.filled(positions, arrays), *rest)


def _transpose(
    cotangents: Sequence[Any], *arrays: Any, template: Call, positions: tuple[int, ...]
) -> list[Array | None]:
    """Transpose a derivative in one direction. It is symmetric, so the cotangent goes there."""
    linear = [k for k, array in enumerate(arrays) if ad.is_undefined_primal(array)]
    if template.kernel != "derivative" or len(linear) != 1 or positions[linear[0]] <= COST:
        raise NotImplementedError("softwarp: only a derivative is linear, in each one direction")
    (index,) = linear
    gradients: list[Array | None] = [None] * len(arrays)
    if type(cotangents[0]) is not ad.Zero:
        swapped = [cotangents[0] if k == index else array for k, array in enumerate(arrays)]
        gradient = JAX.run(template.filled(positions, swapped))[0]
        gradients[index] = JAX.sum_to(gradient, arrays[index].aval)
    return gradients


def _batch(
    arrays: Sequence[Array], axes: Sequence[Any], *, template: Call, positions: tuple[int, ...]
) -> tuple[list[Array], list[int]]:
    call = template.filled(positions, arrays)
    mapped = {k: axis for k, axis in zip(positions, axes, strict=True) if axis is not None}
    whole = vectorised(jnp, call, [mapped.get(k) for k in range(len(call.operands))])
    if whole is not None:
        outputs = JAX.run(whole)
    else:
        stacks = [jnp.moveaxis(call.operands[k], axis, 0) for k, axis in mapped.items()]
        stacks = [jax_sharding.gathered(stack) for stack in stacks]
        outputs = jax.lax.map(lambda one: JAX.run(call.filled(list(mapped), one)), stacks)
    return [outputs[slot] for slot in call.slots], [0] * len(call.slots)


def _prune(used: Sequence[bool], equation: Any) -> tuple[list[bool], Any]:
    """Drop the gradients that nothing reads, as in the forward pass of a checkpoint."""
    if not any(used):
        return [False] * len(equation.invars), None
    template = equation.params["template"]
    wanted = tuple(itertools.compress(template.wanted, used[1:]))
    return [True] * len(equation.invars), equation.replace(
        outvars=list(itertools.compress(equation.outvars, [True, *used[1:]])),
        params={**equation.params, "template": template._replace(wanted=wanted)},
    )


_KERNEL.def_impl(jax_kernel.eager)
_KERNEL.def_abstract_eval(_abstract)
ad.primitive_jvps[_KERNEL] = _jvp
ad.primitive_transposes[_KERNEL] = _transpose
batching.primitive_batchers[_KERNEL] = _batch
partial_eval.dce_rules[_KERNEL] = _prune
for _platform, _lowering in jax_kernel.PLATFORMS.items():
    mlir.register_lowering(_KERNEL, mlir.lower_fun(_lowering), platform=_platform)


class JaxAdapter(Framework):
    """See `Framework`."""

    xp: Any = jnp
    transposes_push = True

    def tensor(self, operation: str, name: str, value: Any) -> Array | None:
        return value if isinstance(value, jax.Array) else None

    def dtype_name(self, tensor: Array) -> str:
        return str(tensor.dtype)

    def default_float(self) -> str:
        return str(jax.dtypes.canonicalize_dtype(float))

    def convert(self, array: Array, dtype: str, beside: Array | None = None) -> Array:
        available = jax.dtypes.canonicalize_dtype(dtype)
        if isinstance(array, jax.Array):
            return array if array.dtype == available else array.astype(available)
        if dtype == "int64":  # wrapping around could turn a bad length into a good one
            array = np.clip(array, np.iinfo(available).min, np.iinfo(available).max)
        return jnp.asarray(np.array(array, available))

    def run(self, call: Call) -> Outputs:
        operands = call.operands
        positions = tuple(k for k, a in enumerate(operands) if type(a) not in (float, type(None)))
        arrays = jax_sharding.alike([operands[position] for position in positions])
        template = call.filled(positions, [None] * len(positions))
        return call.spread(_KERNEL.bind(*arrays, template=template, positions=positions))

    def steps(self, like: Array, axis: int) -> Array:
        return jnp.arange(like.shape[axis])

    def cast(self, value: float | Array, like: Array) -> Array:
        return jnp.asarray(value, like.dtype)

    def constant(self, array: Array) -> Array:
        return jax.lax.stop_gradient(array)

    def sum_to(self, array: Array, like: Array) -> Array:
        if array.shape == like.shape:
            return array
        return jnp.sum(array, axis=broadcast_axes(array.shape, like.shape)).reshape(like.shape)

    def is_differentiated(self, array: Array) -> bool:
        return isinstance(array, jax.core.Tracer)

    def in_host_memory(self, array: Array) -> bool:
        # Under jit, XLA fuses most arrays away.
        return jax.default_backend() == "cpu" and self.on_host(array) is not None

    def on_host(self, array: Array) -> Array | None:
        array = self.constant(array) if isinstance(array, jax.core.Tracer) else array
        return None if isinstance(array, jax.core.Tracer) else np.asarray(array)


JAX = JaxAdapter()
