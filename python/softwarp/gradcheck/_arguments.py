"""From a user's function, arguments and options to a flat `Function`."""

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ._function import Function, Layout
from ._jax import Jax
from ._library import NUMPY, Array, CuPy, Flat, Library
from ._modules import is_module, is_unbuilt, parameters_of
from ._report import Finding, FindingError
from ._tensorflow import TensorFlow
from ._torch import Torch
from ._tree import StructureError, Tree

Selection: TypeAlias = int | str | Iterable[int | str]

_LIBRARIES = {"torch": Torch, "jax": Jax, "tensorflow": TensorFlow, "cupy": CuPy}
_NUMERIC = "float", "int", "bool", "complex"


@dataclass
class _Leaf:
    name: str
    argument: int | None
    value: Any


def _library_of(values: Sequence[Any]) -> Library | None:
    loaded = [kind() for package, kind in _LIBRARIES.items() if sys.modules.get(package)]
    found = [library for library in loaded if any(map(library.owns, values))]
    if len(found) > 1:
        names = " and ".join(library.name for library in found)
        raise TypeError(f"check_grad: the arguments mix {names} arrays; use one library")
    return found[0] if found else None


def _argument_names(f: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(getattr(f, "forward", f)).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[k] if k < len(names) else f"args[{k}]" for k in range(count)]


def _is_host_float(value: Any) -> bool:
    return isinstance(value, float) or NUMPY.is_float(value)


class Call:
    """A function with its arguments, split into the inputs to vary and the constants."""

    def __init__(
        self, f: Callable[..., Any], args: Sequence[Any], modules: Sequence[Any], explicit: bool
    ) -> None:
        self.calls = 0
        self.notes: list[str] = []
        self._f, self._explicit = f, explicit
        self._names = _argument_names(f, len(args))
        self._trees = [Tree(argument) for argument in args]
        self._leaves = [
            _Leaf(name + path, k, leaf)
            for k, (name, tree) in enumerate(zip(self._names, self._trees, strict=True))
            for path, leaf in zip(tree.paths, tree.leaves, strict=True)
        ]
        self._runners: list[tuple[slice, Any]] = []
        if not explicit:
            self._add_parameters(args, modules)
        library = _library_of([leaf.value for leaf in self._leaves])
        if library is None and not explicit:
            self.calls += 1
            library = _library_of(Tree(f(*self._args(self._copies(NUMPY)))).leaves)
        self.library = library or NUMPY
        self._values = self._copies(self.library)
        self._varied: list[int] = []
        self._snapshots: dict[int, Array] = {}
        self._output = Tree(None)
        self._numeric: list[int] = []

    def _copies(self, library: Library) -> list[Any]:
        return [library.copy(leaf.value) for leaf in self._leaves]

    def _add_parameters(self, args: Sequence[Any], modules: Sequence[Any]) -> None:
        owners = [_Leaf("", None, getattr(self._f, "__self__", self._f)), *self._leaves]
        owners += [_Leaf(f"modules[{k}]", None, module) for k, module in enumerate(modules)]
        owners = list({id(o.value): o for o in owners if is_module(o.value)}.values())
        if any(is_unbuilt(owner.value) for owner in owners):
            self.calls += 1
            self._f(*args)
        for owner in owners:
            parameters, start = parameters_of(owner.value), len(self._leaves)
            for name, value in zip(parameters.names, parameters.values, strict=True):
                self._leaves.append(
                    _Leaf(f"{owner.name}.{name}".lstrip("."), owner.argument, value)
                )
            self._runners.append((slice(start, len(self._leaves)), parameters.run))

    def _select(self, option: str, selection: Selection) -> set[int]:
        chosen: set[int] = set()
        for item in selection if isinstance(selection, tuple | list | set | range) else [selection]:
            if isinstance(item, int | np.integer):
                found = [k for k, leaf in enumerate(self._leaves) if leaf.argument == item]
            else:
                prefixes = f"{item}[", f"{item}.", f"{item}/"
                found = [
                    k
                    for k, leaf in enumerate(self._leaves)
                    if leaf.name == item or leaf.name.startswith(prefixes)
                ]
            if not any(map(self._is_float, found)):
                names = [leaf.name for k, leaf in enumerate(self._leaves) if self._is_float(k)]
                raise ValueError(
                    f"check_grad: {option}={item!r} selects no floating-point input; give the "
                    f"position of an argument or one of {', '.join(names) or 'none'}"
                )
            chosen.update(filter(self._is_float, found))
        return chosen

    def _is_float(self, k: int) -> bool:
        return self.library.is_float(self._values[k]) or _is_host_float(self._values[k])

    def bind(self, wrt: Selection | None, stopped: Selection) -> Function:
        """Return the function of the inputs that are selected or stopped."""
        library, values = self.library, self._values
        native = [k for k, value in enumerate(values) if library.is_float(value)]
        halted = self._select("stopped", stopped)
        if wrt is not None:
            chosen = self._select("wrt", wrt)
            if chosen <= halted and chosen:
                raise ValueError("check_grad: every input in wrt is also in stopped")
        else:
            floats = [k for k in range(len(values)) if self._is_float(k)]
            chosen = set(floats if self._explicit or not native else native)
            self._refuse_complex()
            if held := [self._leaves[k].name for k in floats if k not in chosen | halted]:
                self.notes.append(f"held constant, unless named in wrt: {', '.join(held)}")
        self._varied = sorted(chosen | halted)
        for k in self._varied:
            if not self._explicit and not library.owns(values[k]):
                values[k] = library.adopt(values[k], values[native[0]] if native else None)
            if (dtype := library.dtype(values[k])) not in ("float16", "float32", "float64"):
                raise TypeError(
                    f"check_grad: {self._leaves[k].name} is {dtype}; use float16, float32 or "
                    "float64, or leave it out of wrt"
                )
        self._snapshots = {
            k: library.to_host(value)
            for k, value in enumerate(values)
            if library.owns(value) or isinstance(value, np.ndarray)
        }
        names = [self._leaves[k].name for k in self._varied]
        inputs = Layout(library, names, [values[k] for k in self._varied])
        inputs.keep([k not in halted for k in self._varied])
        function = Function(library, self._counted, inputs, self._output_names)
        self.check_constants()
        return function

    def _refuse_complex(self) -> None:
        for leaf in self._leaves:
            if self._is_number(leaf.value) and "complex" in self.library.dtype(leaf.value):
                raise TypeError(
                    f"check_grad: {leaf.name} is complex; pass its real and imaginary parts, "
                    "or leave it out of wrt"
                )

    def _is_number(self, value: Any) -> bool:
        if self.library.owns(value) or NUMPY.owns(value):
            return any(kind in self.library.dtype(value) for kind in _NUMERIC)
        return isinstance(value, int | float | complex)

    def _args(self, values: Sequence[Any]) -> tuple[Any, ...]:
        args, start = [], 0
        for tree in self._trees:
            args.append(tree.rebuild(values[start : start + len(tree.leaves)]))
            start += len(tree.leaves)
        return tuple(args)

    def _with(self, inputs: Sequence[Any]) -> list[Any]:
        values = list(self._values)
        for k, array in zip(self._varied, inputs, strict=True):
            values[k] = array
        return values

    def _run(self, inputs: Sequence[Any]) -> Any:
        values = self._with(inputs)
        call = partial(self._f, *self._args(values))
        for span, run in self._runners:
            call = partial(run, values[span], call)
        return call()

    def _flatten(self, result: Any) -> tuple[Tree, list[int], list[Any]]:
        tree = Tree(result)
        leaves = [self.library.dense(leaf, None) for leaf in tree.leaves]
        numeric = [k for k, leaf in enumerate(leaves) if self._is_number(leaf)]
        return tree, numeric, [leaves[k] for k in numeric]

    def _counted(self, inputs: Sequence[Any]) -> list[Any]:
        self.calls += 1
        tree, numeric, arrays = self._flatten(self._run(inputs))
        if not self._numeric:
            if not numeric:
                raise TypeError("check_grad: f returned no array or number")
            self._output, self._numeric = tree, numeric
        return arrays

    def _output_names(self) -> list[str]:
        return [f"output{self._output.paths[k]}" for k in self._numeric]

    def compiled(self, compiler: Callable[..., Any] | None) -> Flat:
        """Return the flat function under a compiler, by default the library's own."""
        run = (compiler or self.library.compile)(self._run)

        def flat(inputs: Sequence[Any]) -> list[Any]:
            self.calls += 1
            return self._flatten(run(list(inputs)))[2]

        return flat

    def check_constants(self) -> None:
        """Fail if an array that is not varied has been written."""
        for k, snapshot in self._snapshots.items():
            if k in self._varied:
                continue
            if self.library.to_host(self._values[k]).tobytes() != snapshot.tobytes():
                message = f"f or its gradient mutates its input {self._leaves[k].name}"
                raise FindingError(Finding("fail", message))

    def restore(self) -> None:
        """Give the variables that were assigned their own values back."""
        for k in self._varied:
            if k in self._snapshots:
                self.library.load(self._snapshots[k], self._values[k])

    def use_vjp(self, function: Function, vjp: Callable[..., Any]) -> None:
        """Take the function's gradients from `vjp(args, cotangent)`."""

        def pull(inputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
            leaves: list[Any] = [None] * len(self._output.leaves)
            for k, slot, given in zip(self._numeric, function.outputs, cotangents, strict=True):
                if given is None and "float" in slot.dtype:
                    given = function.zeros(slot)
                leaves[k] = given
            return self._gradients(
                vjp(self._args(self._with(inputs)), self._output.rebuild(leaves))
            )

        function.explicit = lambda inputs: partial(pull, inputs)

    def use_grad(self, function: Function, grad: Callable[..., Any]) -> None:
        """Take the gradients of a scalar function from `grad(*args)`."""
        if function.value.size != 1:
            raise ValueError(
                f"check_grad: grad is for scalar functions, and f returns {function.value.size} "
                "numbers; pass vjp"
            )
        function.explicit = lambda inputs: (
            lambda _: self._gradients(grad(*self._args(self._with(inputs))))
        )
        function.takes_cotangent = False

    def _gradients(self, result: Any) -> list[Any]:
        """Match what vjp or grad returned to the inputs. One argument's gradient may come bare."""
        self.check_constants()
        sequence = isinstance(result, tuple | list)
        readings = [result] if sequence else []
        if len(self._trees) == 1:
            readings.append([result])
        elif result is None:
            readings.append([None] * len(self._trees))
        came = len(result) if sequence else 1
        message = f"{came} gradients came back for {len(self._trees)} arguments"
        for reading in readings:
            if len(reading) != len(self._trees):
                continue
            try:
                leaves = [
                    leaf
                    for name, tree, gradient in zip(self._names, self._trees, reading, strict=True)
                    for leaf in tree.match(gradient, f"the gradient of {name}")
                ]
            except StructureError as error:
                message = str(error)
                continue
            gradients = [leaves[k] for k in self._varied]
            if reading is result or not any(isinstance(g, tuple) for g in gradients):
                return gradients
        raise FindingError(Finding("fail", message, mode="reverse"))

    def read_cotangents(self, function: Function, cotangents: Any) -> Array:
        """Return the user's cotangents as a vector, and leave out the outputs given None."""
        library = self.library
        try:
            matched = self._output.match(cotangents, "cotangents")
        except StructureError as error:
            raise self._mismatch(function, Tree(cotangents).leaves, str(error)) from None
        given = [matched[k] for k in self._numeric]
        vector = np.zeros(function.outputs.size)
        for slot, cotangent in zip(function.outputs, given, strict=True):
            if cotangent is None:
                continue
            cotangent = library.dense(cotangent, slot.like)
            fits = self._is_number(cotangent) and library.to_host(cotangent).shape == slot.shape
            typed = hasattr(cotangent, "dtype") and hasattr(slot.like, "dtype")
            if not fits or not slot.active or (typed and library.dtype(cotangent) != slot.dtype):
                listed = given if len(given) > 1 else Tree(cotangents).leaves
                raise self._mismatch(
                    function, listed, f"the cotangent for {slot.name} does not fit"
                )
            vector[slot.span] = library.to_host(cotangent).ravel()
        if not np.isfinite(vector).all() or (vector.size and not vector.any()):
            raise ValueError("check_grad: cotangents must be finite, and not all zero or None")
        function.select_outputs([cotangent is not None for cotangent in given])
        return function.rounded(np.where(function.live, vector, 0.0), function.outputs)

    def _mismatch(self, function: Function, given: Sequence[Any], reason: str) -> ValueError:
        def describe(k: int) -> str:
            if k >= len(given) or given[k] is None:
                return "None" if k < len(given) else "missing"
            like = function.outputs[min(k, len(function.outputs) - 1)].like
            value = self.library.dense(given[k], like)
            if not self._is_number(value):
                return type(value).__name__
            return f"{self.library.dtype(value)} {self.library.to_host(value).shape}"

        left = [f"{slot.name}: {slot.dtype} {slot.shape}" for slot in function.outputs]
        left += ["missing"] * (len(given) - len(left))
        rows = [("outputs", "cotangents"), *((text, describe(k)) for k, text in enumerate(left))]
        width = max(len(text) for text, _ in rows)
        table = "".join(f"\n  {text:{width}}    {cotangent}" for text, cotangent in rows)
        return ValueError(f"check_grad: {reason}{table}")
