"""The adapter of a library that differentiates, from the few things in which they differ."""

import abc
import contextlib
from collections.abc import Sequence
from typing import Any

from softwarp import _native
from softwarp._adapters import coercion
from softwarp._adapters.containers import LISTS, arrays_in, held_tensor, refuse_non_array, stacked
from softwarp._adapters.kernels import Call, Outputs, X, Y
from softwarp._adapters.numpy import NumpyAdapter
from softwarp._adapters.soft_minimum import SoftMinimum
from softwarp._options import Array, Options


class Framework(abc.ABC):
    """See `Adapter`."""

    xp: Any
    transposes_push = False
    """Whether reverse mode comes from `rules.push`, which must then be linear step by step."""

    @abc.abstractmethod
    def tensor(self, operation: str, name: str, value: Any) -> Array | None:
        """Return one of the framework's own arrays as a dense tensor, and None for the rest."""

    @abc.abstractmethod
    def dtype_name(self, tensor: Array) -> str:
        """Return NumPy's name for the dtype."""

    @abc.abstractmethod
    def default_float(self) -> str:
        """Return the name of the dtype that integer tensors are computed in."""

    @abc.abstractmethod
    def convert(self, array: Array, dtype: str, beside: Array | None = None) -> Array:
        """Return a tensor of that dtype.

        A NumPy array goes to the device of ``beside``. It is copied, as the caller may write to it
        before the backward pass reads it, and no framework would notice.
        """

    @abc.abstractmethod
    def run(self, call: Call) -> Outputs:
        """Run a kernel, with the rules of rules.py as its derivatives."""

    @abc.abstractmethod
    def steps(self, like: Array, axis: int) -> Array: ...

    @abc.abstractmethod
    def cast(self, value: float | Array, like: Array) -> Array: ...

    @abc.abstractmethod
    def constant(self, array: Array) -> Array: ...

    @abc.abstractmethod
    def sum_to(self, array: Array, like: Array) -> Array: ...

    @abc.abstractmethod
    def is_differentiated(self, array: Array) -> bool: ...

    @abc.abstractmethod
    def in_host_memory(self, array: Array) -> bool: ...

    @abc.abstractmethod
    def on_host(self, array: Array) -> Array | None: ...

    def best_path(self, x: Array, y: Array, options: Options) -> Array:
        call = Call("soft_dtw", (x, y), options)
        operands = [a if a is None or type(a) is float else self.on_host(a) for a in call.operands]
        if any(a is None and b is not None for a, b in zip(operands, call.operands, strict=True)):
            raise TypeError(
                "best_path: the arguments are traced, and the length of a path depends on their "
                "values; in compiled or mapped code, call alignment with gamma=0"
            )
        return self.convert(path_on_host(call.on(operands)), "int64", x)

    def quiet(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def reals(self, operation: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[Array]:
        found, dtypes, beside = [], [], None
        for name, value in zip(names, arrays, strict=True):
            array = self._real_tensor(operation, name, value)
            if array is None:
                array = self.foreign_reals(operation, name, value)
            elif beside is None:
                beside = array
            found.append(array)
            dtypes.append(self._computed_in(operation, name, array))
        dtype = "float64" if "float64" in dtypes else "float32"
        return [self.convert(array, dtype, beside) for array in found]

    def foreign_reals(self, operation: str, name: str, value: Any) -> Array:
        """Return a list or a NumPy array as floats."""
        return coercion.reals(operation, (name,), (value,))[0]

    def integers(self, operation: str, name: str, array: Any) -> Array:
        if self._lists_tensors(operation, name, array):
            convert = lambda entry: self.integers(operation, name, entry)  # noqa: E731
            return stacked(self.xp, operation, name, array, convert)
        tensor = self.tensor(operation, name, held_tensor(array))
        if tensor is None:
            return self.convert(coercion.integers(operation, name, array), "int64")
        dtype = self.dtype_name(tensor)
        if "int" not in dtype and 0 not in tuple(tensor.shape):
            raise TypeError(f"{operation}: {name} must hold integers, got dtype {dtype}")
        return self.convert(tensor, "int64")

    def scalar(self, operation: str, name: str, value: Any) -> float | Array:
        tensor = self._real_tensor(operation, name, value)
        if tensor is None:
            return coercion.scalar(operation, name, value)
        if len(tensor.shape) != 0:
            raise ValueError(f"{operation}: {name} must be a scalar, got shape {(*tensor.shape,)}")
        if self.dtype_name(tensor) == "bool":
            raise TypeError(f"{operation}: {name} must be a real number, got dtype bool")
        return self.convert(tensor, self._computed_in(operation, name, tensor))

    def softmin(self, a: Array, gamma: float | Array, axis: int) -> Array:
        return SoftMinimum(self, a, gamma, axis).value()

    def softmin_weights(self, a: Array, gamma: float | Array, axis: int) -> Array:
        return SoftMinimum(self, a, gamma, axis).weights()

    def value(self, x: Array, y: Array, options: Options, divergence: bool) -> Array:
        return self.run(Call("divergence" if divergence else "soft_dtw", (x, y), options))[0]

    def value_and_grad(
        self, x: Array, y: Array, options: Options, divergence: bool
    ) -> tuple[Array, Array, Array]:
        call = Call("divergence" if divergence else "soft_dtw", (x, y), options, (X, Y))
        value, _, _, gx, gy = self.run(call)
        return value, self.sum_to(gx, x), self.sum_to(gy, y)

    def alignment(self, x: Array, y: Array, options: Options) -> Array:
        return self.run(Call("alignment", (x, y), options))[0]

    def value_from_cost(self, cost: Array, options: Options) -> Array:
        return self.run(Call("from_cost", (cost,), options))[0]

    def derivative(self, cost: Array, directions: Sequence[Array], options: Options) -> Array:
        if len(directions) > _native.max_directions:
            raise NotImplementedError(
                f"{options.operation}: this needs derivative {len(directions) + 1} of Soft-DTW, "
                f"and the limit is {_native.max_directions + 1}; an alignment counts as the first"
            )
        return self.run(Call("derivative", (cost, *directions), options))[0]

    def _lists_tensors(self, operation: str, name: str, value: Any) -> bool:
        if not isinstance(value, LISTS):
            return False
        refuse_non_array(operation, name, value)
        found = [self.tensor(operation, name, held_tensor(array)) for array in arrays_in(value)]
        return any(tensor is not None for tensor in found)

    def _real_tensor(self, operation: str, name: str, value: Any) -> Array | None:
        """Return a tensor, or the stack of a list that has some, whose numbers take their type."""
        if not self._lists_tensors(operation, name, value):
            return self.tensor(operation, name, held_tensor(value))
        inside = arrays_in(value)
        like = self.reals(operation, [name] * len(inside), inside)[0]

        def convert(entry: Any) -> Array:
            return self.cast(self.reals(operation, (name,), (entry,))[0], like)

        return stacked(self.xp, operation, name, value, convert)

    def _computed_in(self, operation: str, name: str, array: Array) -> str:
        dtype = self.dtype_name(array)
        if dtype.startswith(("int", "uint", "bool")):
            dtype = self.default_float()
        elif "float" not in dtype:
            raise TypeError(f"{operation}: {name} must hold real numbers, got dtype {dtype}")
        return "float64" if dtype == "float64" else "float32"


def path_on_host(call: Call) -> Array:
    """Return the hard path, from NumPy operands. Its length decides a shape, so no device helps."""
    _, penalty, x, y, *indices = call.operands
    x, y = coercion.reals("best_path", ("x", "y"), (x, y))
    indices = [a if a is None else coercion.integers("best_path", "an index", a) for a in indices]
    return NumpyAdapter().best_path(x, y, call.on((0.0, float(penalty), x, y, *indices)).options)
