"""PyTorch's operator database, read from the installed package, as functions to check."""

import unittest
from dataclasses import dataclass
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

OPERATORS = {op.full_name: op for op in op_db if op.supports_autograd}


def supports(name, dtype):
    return dtype in OPERATORS[name].supported_backward_dtypes("cpu")


def is_skipped_by_pytorch(name, suite="TestBwdGradients", test="test_fn_grad"):
    """Whether PyTorch skips its own gradcheck of an operator, or expects it to fail."""

    def probe():
        pass

    for rule in OPERATORS[name].decorators:
        if hasattr(rule, "is_active") and rule.is_active(suite, test, "cpu", torch.float64, {}):
            for decorator in rule.decorators:
                if decorator is unittest.expectedFailure or getattr(
                    decorator(probe), "__unittest_skip__", False
                ):
                    return True
    return False


@dataclass
class Sample:
    """An operator as a function of all the tensors in one of its samples."""

    f: Any
    tensors: list

    @property
    def variables(self):
        return [k for k, tensor in enumerate(self.tensors) if tensor.requires_grad]


@dataclass
class Spoiled(Sample):
    """A sample with a planted fault, and the L2 error of that input's gradient."""

    input: str
    relative: float
    absolute: float

    def is_within(self, report):
        """Whether a pass has admitted that the gradient may be as wrong as it is."""
        zero = f"input {self.input}: zero to within" in str(report)
        return report.resolution >= (self.absolute if zero else self.relative)


def samples(name, dtype):
    """PyTorch seeds each sample, and the wrapper seeds the operators that are random."""
    op = OPERATORS[name]

    def read(sample):
        leaves, layout = pytree.tree_flatten(
            (sample.input, sample.args, sample.kwargs), lambda x: isinstance(x, torch.Size)
        )
        places = [k for k, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

        def f(*tensors):
            given = dict(zip(places, tensors, strict=True))
            filled = [given.get(k, leaf) for k, leaf in enumerate(leaves)]
            first, args, keywords = pytree.tree_unflatten(filled, layout)
            output = op.gradcheck_wrapper(op.get_op(), first, *args, **keywords)
            return sample.output_process_fn_grad(output)

        return Sample(f, [leaves[k] for k in places])

    torch.manual_seed(0)
    return [read(sample) for sample in op.sample_inputs("cpu", dtype, requires_grad=True)]


def _one_entry(factor):
    def spoil(gradient, entry):
        factors = torch.ones(gradient.numel(), dtype=gradient.dtype)
        factors[entry] = factor
        return gradient * factors.view(gradient.shape)

    return spoil


FAULTS = {
    "factor": lambda gradient, entry: 1.001 * gradient,
    "zeroed": _one_entry(0),
    "flipped": _one_entry(-1),
    "transposed": lambda g, entry: g.mT.reshape(g.shape) if g.ndim > 1 else g,
}


def _gradients(sample, position, generator, count=16):
    """PyTorch's own gradients of one tensor, under normal cotangents."""
    outputs = pytree.tree_leaves(sample.f(*sample.tensors))
    ends = [y.to_dense() for y in outputs if isinstance(y, torch.Tensor) and y.requires_grad]
    for _ in range(count if ends else 0):
        weights = [torch.randn(y.shape, generator=generator).to(y.dtype) for y in ends]
        yield torch.autograd.grad(
            ends, sample.tensors[position], weights, retain_graph=True, materialize_grads=True
        )[0]


def plant(sample, fault, seed):
    """Spoil the gradient of a sample's first variable; None if that would change nothing."""
    if not sample.variables or sample.tensors[sample.variables[0]].layout != torch.strided:
        return None
    position, generator = sample.variables[0], torch.Generator().manual_seed(seed)
    right = [g.to_dense().double() for g in _gradients(sample, position, generator)]
    if not right or not right[0].any():
        return None
    entries = right[0].flatten().nonzero()
    entry = int(entries[torch.randint(len(entries), (), generator=generator)])
    error = float(torch.stack([FAULTS[fault](g, entry) - g for g in right]).norm())
    sizes = error / float(torch.stack(right).norm()), error / len(right) ** 0.5

    class Spoil(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.detach())
        backward = staticmethod(lambda ctx, gradient: FAULTS[fault](gradient.to_dense(), entry))

    def f(*tensors):
        return sample.f(*(Spoil.apply(x) if k == position else x for k, x in enumerate(tensors)))

    return Spoiled(f, sample.tensors, f"args[{position}]", *sizes) if error > 0 else None
