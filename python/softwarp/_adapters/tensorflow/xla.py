"""The custom call, in a StableHLO module of its own.

That is TensorFlow's only way to one with unknown extents. The module computes the shapes of its
results from those of its operands, and XLA folds them into constants when it compiles.
"""

import functools
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

from softwarp._core import Call, Named, Shape, custom_call, targets
from softwarp._core.batching import batch_axes, output_shapes

Extent: TypeAlias = int | str
"""A number, or the name of the module's value that holds it."""

_MODULE_VERSION = 9
_ELEMENTS = {"float32": "f32", "float64": "f64", "int64": "i64"}
_ONE = "tensor<1xi32>"


def run_compiled(call: Call, on_cpu: bool, stored: bool = False) -> Named:
    """Return the outputs. If ``stored``, the workspace is left to the release that runs it."""
    operands = {name: call.operands[name] for name in custom_call.operand_names(call)}
    shapes = output_shapes(call)
    workspace = 0 if on_cpu or stored else custom_call.workspace_bytes(call)
    results = xla.call_module(
        list(operands.values()),
        version=_MODULE_VERSION,
        module=_serialised(_Module(call, operands, on_cpu, workspace).text()),
        Tout=[call.first.dtype] * len(shapes),
        Sout=list(shapes.values()),
        platforms=["CPU"],
        disabled_checks=[xla.call_module_disable_check_platform()],  # the target is on both
    )
    return dict(zip(shapes, results, strict=True))


@functools.lru_cache(maxsize=256)
def _serialised(text: str) -> bytes:
    return bytes(stablehlo.serialize_portable_artifact_str(text, stablehlo.get_minimum_version()))


class _Module:
    """Writes the text of one."""

    def __init__(self, call: Call, operands: Named, on_cpu: bool, workspace: int) -> None:
        self._call, self._lines = call, list[str]()
        self._types = {name: _type(a.shape, a.dtype.name) for name, a in operands.items()}
        self._arguments = {name: f"%operand{k}" for k, name in enumerate(operands)}
        self._attributes = custom_call.attributes_of(call, for_cuda=not on_cpu)
        self._workspace = workspace

    def text(self) -> str:
        """Return the module."""
        call, target, attributes = self._call, targets.WHOLE, self._attributes
        shapes = self._result_shapes()
        types = returned = [_type(shape, call.first.dtype.name) for shape in shapes]
        if self._workspace:
            target = targets.WITH_WORKSPACE
            attributes["results"] = custom_call.words([*call.output_names, custom_call.WORKSPACE])
            shapes, types = (
                [*shapes, (self._workspace,)],
                [*types, f"tensor<{self._workspace}xui8>"],
            )

        given = dict(zip(self._arguments.values(), self._types.values(), strict=True))
        signature = ", ".join(f"{name}: {kind}" for name, kind in given.items())
        settings = [f"mhlo.backend_config = {{{', '.join(map(_attribute, attributes.items()))}}}"]
        ranks = [len(call.operands[name].shape) for name in self._arguments]
        if any(isinstance(extent, str) for shape in shapes for extent in shape):
            places = list(range(len(given), len(given) + len(shapes)))
            settings.append(f"indices_of_shape_operands = dense<{places}> : {_type([len(places)])}")
            given |= {self._shape(shape): f"tensor<{len(shape)}xi32>" for shape in shapes}
            ranks += [1] * len(shapes)
        settings.append(f"operand_layouts = {_row_major(ranks)}")
        settings.append(f"result_layouts = {_row_major(map(len, shapes))}")
        results = [f"%result{k}" for k in range(len(types))]
        lines = "\n".join(self._lines)
        return f"""module attributes {{jax.uses_shape_polymorphism = true}} {{
            func.func public @main({signature}) -> ({", ".join(returned)}) {{
            {lines}
            {", ".join(results)} = stablehlo.custom_call @{target}({", ".join(given)})
                {{{", ".join(settings)}}} : ({", ".join(given.values())}) -> ({", ".join(types)})
            return {", ".join(results[: len(returned)])} : {", ".join(returned)} }} }}"""

    def _result_shapes(self) -> list[Any]:
        """Return `output_shapes`, with a value of the module for each unknown extent."""
        named = {
            name: SimpleNamespace(shape=self._extents(name, tuple(array.shape)))
            for name, array in self._call.operands.items()
        }
        call = self._call.on(named)
        own = list(batch_axes(call).values())
        batch: list[Any] = [
            self._broadcast([axes[k] for axes in own if len(axes) >= -k])
            for k in range(-max(map(len, own)), 0)
        ]
        return list(output_shapes(call, tuple(batch)).values())

    def _extents(self, name: str, shape: Shape) -> tuple[Extent, ...]:
        def unknown(axis: int) -> str:
            size = self._value(
                f"get_dimension_size {self._arguments[name]}, dim = {axis} : "
                f"({self._types[name]}) -> tensor<i32>"
            )
            return self._value(f"reshape {size} : (tensor<i32>) -> {_ONE}")

        return tuple(unknown(k) if extent is None else extent for k, extent in enumerate(shape))

    def _broadcast(self, extents: list[Extent]) -> Extent:
        """Return the first that is not 1. The library refuses any that do not fit it."""
        known = [extent for extent in extents if isinstance(extent, int) and extent != 1]
        unknown = [extent for extent in extents if isinstance(extent, str)]
        if known or not unknown:
            return known[0] if known else 1
        joint = unknown[0]
        for other in unknown[1:]:
            types = f"({_ONE}, {_ONE}) -> tensor<1xi1>"
            is_one = self._value(f"compare EQ, {joint}, {self._constant(1)} : {types}")
            joint = self._value(f"select {is_one}, {other}, {joint} : tensor<1xi1>, {_ONE}")
        return joint

    def _shape(self, extents: tuple[Extent, ...]) -> str:
        if not extents:
            return self._value("constant dense<> : tensor<0xi32>")
        parts = [e if isinstance(e, str) else self._constant(e) for e in extents]
        types = f"({', '.join([_ONE] * len(parts))}) -> tensor<{len(parts)}xi32>"
        return self._value(f"concatenate {', '.join(parts)}, dim = 0 : {types}")

    def _constant(self, extent: int) -> str:
        return self._value(f"constant dense<{extent}> : {_ONE}")

    def _value(self, operation: str) -> str:
        name = f"%{len(self._lines)}"
        self._lines.append(f"{name} = stablehlo.{operation}")
        return name


def _type(shape: Any, dtype: str = "int64") -> str:
    extents = "".join(f"{extent}x" if isinstance(extent, int) else "?x" for extent in shape)
    return f"tensor<{extents}{_ELEMENTS[dtype]}>"


def _row_major(ranks: Iterable[int]) -> str:
    """Return layouts. Without them, a GPU would hand over an array as its producer left it."""
    orders = [list(range(rank))[::-1] for rank in ranks]
    layouts = [f"dense<{axes or ''}> : tensor<{len(axes)}xindex>" for axes in orders]
    return f"[{', '.join(layouts)}]"


def _attribute(item: tuple[str, str | int | float]) -> str:
    name, value = item
    if isinstance(value, str):
        return f'{name} = "{value}"'
    if isinstance(value, int):
        return f"{name} = {value} : i64"
    return f"{name} = 0x{int(np.float64(value).view(np.uint64)):016X} : f64"
