"""The three frameworks behind one small interface. Each is imported when a test asks for it."""

import functools

import numpy as np


class Torch:
    def __init__(self):
        import torch

        self.module, self.kind, self.sum = torch, torch.Tensor, torch.sum

    def tensor(self, array, dtype=None):
        tensor = self.module.tensor(np.asarray(array))
        return tensor.to(getattr(self.module, dtype)) if dtype else tensor

    def numpy(self, tensor):
        tensor = tensor.float() if tensor.dtype == self.module.bfloat16 else tensor
        return tensor.numpy(force=True)

    def grad(self, f):
        """The gradients of sum(f) in every argument, themselves differentiable."""

        def gradients(*args):
            args = [a if a.requires_grad else a.detach().requires_grad_() for a in args]
            return self.module.autograd.grad(f(*args).sum(), args, create_graph=True)

        return gradients

    def compile(self, f):
        self.module.compiler.reset()
        return self.module.compile(f, fullgraph=True, backend="aot_eager")


class Jax:
    def __init__(self):
        import jax

        self.module, self.kind, self.sum = jax, jax.Array, jax.numpy.sum
        self.compile = jax.jit

    def tensor(self, array, dtype=None):
        return self.module.numpy.asarray(np.asarray(array), dtype)

    def numpy(self, tensor):
        return np.array(tensor, np.float32 if tensor.dtype == "bfloat16" else None)

    def grad(self, f):
        return lambda *args: self.module.grad(lambda args: f(*args).sum())(args)


class TensorFlow:
    def __init__(self):
        import tensorflow as tf

        self.module, self.kind, self.sum = tf, tf.Tensor, tf.reduce_sum
        self.compile = functools.partial(tf.function, autograph=False)

    def tensor(self, array, dtype=None):
        tensor = self.module.constant(np.asarray(array))
        return self.module.cast(tensor, dtype) if dtype else tensor

    def numpy(self, tensor):
        return np.array(tensor, np.float32 if tensor.dtype.name == "bfloat16" else None)

    def grad(self, f):
        def gradients(*args):
            with self.module.GradientTape() as tape:
                tape.watch(args)
                total = self.sum(f(*args))
            return tape.gradient(total, args)

        return gradients


LIBRARIES = {"torch": Torch, "jax": Jax, "tensorflow": TensorFlow}


def dtype_name(tensor):
    return getattr(tensor.dtype, "name", None) or str(tensor.dtype).removeprefix("torch.")


def climb(library, f, directions, order):
    """Return a function that gives the gradients of f, then their slope along the directions..."""

    def along(gradients):
        return lambda *args: sum(
            library.sum(g * v) for g, v in zip(gradients(*args), directions, strict=True)
        )

    gradients = library.grad(f)
    for _ in range(order - 1):
        gradients = library.grad(along(gradients))
    return gradients
