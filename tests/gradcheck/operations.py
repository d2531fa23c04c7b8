"""Custom operations with a backward of one's own, in each framework."""

import contextlib

import numpy as np
import pytest

FRAMEWORKS = "torch", "jax", "tensorflow"


def torch_operation(forward, backward, materialize=True, non_differentiable=()):
    """`backward` takes the cotangents and then the inputs."""
    torch = pytest.importorskip("torch")

    class Operation(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.inputs, outputs = inputs, forward(*inputs)
            ctx.set_materialize_grads(materialize)
            ctx.mark_non_differentiable(*(outputs[k] for k in non_differentiable))
            return outputs

        @staticmethod
        def backward(ctx, *cotangents):
            return backward(*cotangents, *ctx.inputs)

    return Operation.apply


class Framework:
    """The little of one framework that a test needs to run in any of them."""

    def __init__(self, name):
        self.name, self.module = name, pytest.importorskip(name)
        self.math = {"jax": "numpy", "tensorflow": "math"}.get(name)
        self.math = getattr(self.module, self.math) if self.math else self.module

    def in_float64(self):
        return self.module.enable_x64() if self.name == "jax" else contextlib.nullcontext()

    def array(self, values, dtype=None):
        values = np.asarray(values)
        if self.name == "torch":
            return self.module.tensor(values, dtype=dtype and getattr(self.module, dtype))
        if self.name == "jax":
            return self.math.asarray(values, dtype)
        return self.module.cast(values, dtype or values.dtype)

    def stop(self, x):
        if self.name == "torch":
            return x.detach()
        return (self.module.lax if self.name == "jax" else self.module).stop_gradient(x)

    def operation(self, forward, backward):
        """A function of one array, with the gradient ``backward(cotangent, x)``."""
        if self.name == "torch":
            return torch_operation(forward, backward)
        if self.name == "tensorflow":
            return self.module.custom_gradient(lambda x: (forward(x), lambda u: backward(u, x)))
        operation = self.module.custom_vjp(lambda x: forward(x))
        operation.defvjp(lambda x: (forward(x), x), lambda x, u: (backward(u, x),))
        return operation
