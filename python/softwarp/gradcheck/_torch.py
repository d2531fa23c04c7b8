"""PyTorch tensors and autograd."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._library import Array, Flat, Library


class Torch(Library):
    """PyTorch. Its graphs are kept, so one call of f serves any number of cotangents."""

    name = "PyTorch"
    default_modes = ("reverse", "forward")

    def __init__(self) -> None:
        self._torch: Any = sys.modules["torch"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._torch.Tensor)

    def is_float(self, value: Any) -> bool:
        dense = self.owns(value) and value.layout == self._torch.strided
        return bool(dense and value.is_floating_point())

    def dtype(self, value: Any) -> str:
        return super().dtype(value).removeprefix("torch.")

    def dense(self, value: Any, like: Any) -> Any:
        sparse = self.owns(value) and value.layout != self._torch.strided
        return value.to_dense() if sparse else value

    def to_host(self, value: Any) -> Array:
        if not self.owns(value):
            return super().to_host(value)
        value = self.dense(value.detach(), None)
        if value.dtype == self._torch.bfloat16:
            value = value.float()
        return np.array(value.numpy(force=True))

    def _fresh(self, values: Array, like: Any) -> Any:
        return self._torch.empty_like(like).copy_(self._torch.from_numpy(np.array(values)))

    def load(self, values: Array, like: Any) -> Any:
        if not self.owns(like):
            return self.from_host(values, like)
        # f may use autograd itself. The clone lets it write its input, which is then reported.
        with self._torch.enable_grad():
            return self.from_host(values, like).requires_grad_().clone()

    def copy(self, value: Any) -> Any:
        return value.detach().clone() if self.owns(value) else super().copy(value)

    def adopt(self, value: Any, beside: Any) -> Any:
        if isinstance(value, float) and beside is not None:
            return beside.new_tensor(value)
        return self._torch.tensor(np.array(value), device=getattr(beside, "device", None))

    def pullback(self, f: Flat, inputs: Sequence[Any], nested: bool) -> Flat:
        with self._torch.enable_grad():
            outputs = f(inputs)

        def pull(cotangents: Sequence[Any]) -> list[Any]:
            pairs = [
                (output, cotangent)
                for output, cotangent in zip(outputs, cotangents, strict=True)
                if cotangent is not None and getattr(output, "requires_grad", False)
            ]
            if not pairs:
                return [None] * len(inputs)
            ends, weights = zip(*pairs, strict=True)
            options = {"retain_graph": True, "create_graph": nested, "allow_unused": True}
            return list(self._torch.autograd.grad(ends, inputs, weights, **options))

        return pull

    def push(
        self, f: Flat, inputs: Sequence[Any], tangents: Sequence[Any], nested: bool
    ) -> list[Any]:
        # Only torch.func nests, and only forward_ad accepts every autograd.Function.
        if nested:
            return list(self._torch.func.jvp(f, (list(inputs),), (list(tangents),))[1])
        forward = self._torch.autograd.forward_ad
        with self._torch.enable_grad(), forward.dual_level():
            outputs = f([forward.make_dual(x, v) for x, v in zip(inputs, tangents, strict=True)])
            return [forward.unpack_dual(y).tangent if self.owns(y) else None for y in outputs]

    def compile(self, f: Flat) -> Flat:
        # Dynamo counts compilations per code object, which every check shares, and falls back to
        # eager in silence when there have been too many.
        self._torch.compiler.reset()
        compiled: Flat = self._torch.compile(f)
        return compiled
