"""A NumPy function and its vjp, as an opaque custom operation of each framework."""

import contextlib

import numpy as np


def _outputs(result):
    return result if isinstance(result, tuple) else (result,)


def _flat(f, vjp):
    """Return f and vjp over tuples of arrays, with zeros for None."""

    def forward(*args):
        return tuple(np.array(y) for y in _outputs(f(*args)))

    def backward(args, cotangents):
        gradients = vjp(args, tuple(cotangents) if len(cotangents) > 1 else cotangents[0])
        return tuple(
            np.zeros_like(x) if g is None else np.array(g)
            for g, x in zip(gradients, args, strict=True)
        )

    return forward, backward


@contextlib.contextmanager
def in_torch(f, vjp, args):
    import torch

    forward, backward = _flat(f, vjp)

    class Opaque(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *tensors):
            ctx.args = [tensor.detach().numpy().copy() for tensor in tensors]
            return tuple(map(torch.from_numpy, forward(*ctx.args)))

        @staticmethod
        def backward(ctx, *cotangents):
            return tuple(map(torch.from_numpy, backward(ctx.args, [u.numpy() for u in cotangents])))

    yield Opaque.apply, [torch.tensor(x, requires_grad=True) for x in args]


@contextlib.contextmanager
def in_jax(f, vjp, args):
    import jax

    forward, backward = _flat(f, vjp)

    @jax.custom_vjp
    def opaque(*arrays):
        return tuple(map(jax.device_put, forward(*map(np.array, arrays))))

    def pull(arrays, cotangents):
        gradients = backward([np.array(x) for x in arrays], [np.array(u) for u in cotangents])
        return tuple(map(jax.device_put, gradients))

    opaque.defvjp(lambda *arrays: (opaque(*arrays), arrays), pull)
    with jax.enable_x64():
        yield opaque, [jax.numpy.asarray(x) for x in args]


@contextlib.contextmanager
def in_tensorflow(f, vjp, args):
    import tensorflow as tf

    forward, backward = _flat(f, vjp)

    @tf.custom_gradient
    def opaque(*tensors):
        arrays = [np.array(tensor) for tensor in tensors]

        def pull(*cotangents):
            return [tf.constant(g) for g in backward(arrays, [np.array(u) for u in cotangents])]

        return [tf.constant(y) for y in forward(*arrays)], pull

    yield opaque, [tf.constant(x) for x in args]


BRIDGES = {"torch": in_torch, "jax": in_jax, "tensorflow": in_tensorflow}
