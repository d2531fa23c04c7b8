"""PyTorch tensors and autograd."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .library import Array, Flat, Library


class Torch(Library):
    """PyTorch. Its graphs are kept, so one call of f serves any number of cotangents."""

    name = "PyTorch"
    default_modes = ("reverse", "forward")
    # Many operators raise if a weight or a running mean requires grad.
    differentiates_constants = False
    runs_without_cotangents = True

    def __init__(self) -> None:
        self._torch: Any = sys.modules["torch"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._torch.Tensor)

    def is_variable(self, value: Any) -> bool:
        return self.owns(value) and bool(value.requires_grad)

    def dtype(self, value: Any) -> str:
        return super().dtype(value).removeprefix("torch.")

    def dense(self, value: Any, like: Any) -> Any:
        if not self.owns(value) or value.layout == self._torch.strided:
            return value
        return value.values() if value.is_nested else value.to_dense()

    def to_host(self, value: Any) -> Array:
        if not self.owns(value):
            return super().to_host(value)
        value = self.dense(value.detach(), None)
        if value.dtype in (self._torch.bfloat16, self._torch.complex32):  # NumPy has neither.
            value = self.widen(value)
        return np.asarray(value.numpy(force=True))

    def _borrow(self, values: Array) -> Any:
        # PyTorch crashes on complex entries that are aligned only as their parts are.
        aligned = values.ctypes.data % values.itemsize == 0
        return self._torch.from_numpy(values if aligned else values.copy())

    def _fresh(self, values: Array, like: Any) -> Any:
        fresh = self._torch.empty(values.shape, dtype=like.dtype, device=like.device)
        return fresh.copy_(self._borrow(values))

    def adopt(self, value: Any, beside: Any) -> Any:
        if isinstance(value, float) and beside is not None:
            return beside.real.new_tensor(value)
        return self._torch.tensor(np.array(value), device=getattr(beside, "device", None))

    def widen(self, value: Any) -> Any:
        return value.cdouble() if value.is_complex() else value.double()

    def strides(self, value: Any) -> tuple[int, ...] | None:
        return tuple(value.stride()) if self.owns(value) and value.numel() else None

    def view(self, storage: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
        return storage.as_strided(shape, strides, offset)

    def _is_plain(self, value: Any) -> bool:
        """Tell whether a tensor is no more than strides over a storage."""
        return type(value) is self._torch.Tensor and not (value.is_quantized or value.is_conj())

    def copy(self, value: Any) -> Any:
        if not self.owns(value):
            return super().copy(value)
        if value.is_conj():
            return self.copy(value.conj()).conj()
        value = value.detach().resolve_neg()
        if not self._is_plain(value):
            return value.clone()
        layout = value.storage_offset(), value.shape, value.stride()
        return value.new_empty(0).set_(value.untyped_storage().clone(), *layout)

    def load(self, values: Array | None, like: Any) -> Any:
        if not self.owns(like):
            return super().load(values, like)
        if values is None:
            return self.copy(like).requires_grad_()
        if self.overlaps(like):
            blank = like.new_empty(like.shape)
        elif self._is_plain(like) and like.nbytes == like.untyped_storage().nbytes():
            blank = self._torch.empty_like(like)
        else:
            blank = self.copy(like)
        # f may use autograd itself. The input is no leaf, so a write succeeds and is reported.
        with self._torch.enable_grad():
            return blank.copy_(self._borrow(values).requires_grad_())

    def pullback(self, f: Flat, inputs: Sequence[Any], used: Sequence[bool], nested: bool) -> Flat:
        with self._torch.enable_grad():
            outputs = f(inputs)

        def pull(cotangents: Sequence[Any]) -> list[Any]:
            pairs = [
                (output, cotangent)
                for output, cotangent in zip(outputs, cotangents, strict=True)
                if self.is_variable(output) and (cotangent is not None or not any(used))
            ]
            if not pairs:
                return [None] * len(inputs)
            ends, weights = zip(*pairs, strict=True)
            if not any(used):
                ends, weights = (self._dead_end(ends),), (None,)
            options = {"retain_graph": True, "create_graph": nested, "allow_unused": True}
            return list(self._torch.autograd.grad(ends, inputs, weights, **options))

        return pull

    def _dead_end(self, outputs: Sequence[Any]) -> Any:
        """Return a scalar whose backward runs that of the outputs, and hands them all None."""
        torch = self._torch

        class DeadEnd(torch.autograd.Function):  # type: ignore[misc,name-defined]
            forward = staticmethod(lambda ctx, *tensors: torch.zeros(()))
            backward = staticmethod(lambda ctx, cotangent: (None,) * len(outputs))

        with torch.enable_grad():
            return DeadEnd.apply(*outputs)

    def connected(self, f: Flat, inputs: Sequence[Any]) -> list[bool]:
        with self._torch.enable_grad():
            return [self.is_variable(output) for output in f(inputs)]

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

    def compile(self, f: Flat, compiler: Callable[[Flat], Flat] | None) -> Flat:
        # Dynamo counts compilations per code object, which every check shares, and falls back to
        # eager in silence when there have been too many.
        self._torch.compiler.reset()
        compiled: Flat = (compiler or self._torch.compile)(f)
        return compiled

    def seed(self, seed: int) -> None:
        super().seed(seed)
        self._torch.manual_seed(seed)

    @contextlib.contextmanager
    def keeping_random_state(self) -> Iterator[None]:
        cuda = self._torch.cuda
        devices = range(cuda.device_count() if cuda.is_initialized() else 0)
        with super().keeping_random_state(), self._torch.random.fork_rng(devices):
            yield
