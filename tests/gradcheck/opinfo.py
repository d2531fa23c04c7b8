"""PyTorch's operator database, read from the installed package, as functions to check."""

import random
from dataclasses import dataclass
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import DecorateInfo
from torch.utils import _pytree as pytree

OPERATORS = {op.full_name: op for op in op_db if op.supports_autograd}

_REPEATED = "with a repeated index the last value wins, and all get the gradient"
_SAMPLED = "the gradient of a sample is defined as zero"

# PyTorch's own gradcheck tests skip these, or expect them to fail. The others that they skip pass.
SKIPPED = {
    "__rpow__": "a negative base makes the output NaN",
    "as_strided_scatter": "the gradient of the input is wrong",
    "grid_sampler_3d": "its samples have half a million entries, and take minutes",
    "linalg.norm.subgradients_at_zero": "the samples are at a kink",
    "native_group_norm": "mean and rstd get no gradient unless the output is used too",
    "nn.functional.max_unpool1d": _REPEATED,
    "nn.functional.max_unpool2d": _REPEATED,
    "nn.functional.max_unpool3d": _REPEATED,
    "normal": _SAMPLED,
    "normal.number_mean": _SAMPLED,
}

FORWARD_BUGS = {
    "cholesky_inverse": "the tangent depends on the triangle that the function ignores",
    "logcumsumexp": "the tangent underflows where a later entry is far larger",
}

_LABELS = "the labels 1 and -1 require grad, and the loss jumps there"
_ONE_ENTRY = "over one entry the output is constant, and the gradient is rounding alone"

# Inconclusive on some samples even in float64.
UNMEASURABLE = {
    "native_layer_norm": _ONE_ENTRY,
    "nn.functional.cosine_embedding_loss": _LABELS,
    "nn.functional.hinge_embedding_loss": _LABELS,
    "nn.functional.multi_head_attention_forward": "a saturated softmax leaves gradients of 1e-50",
    "round.decimals_3": "stairs so fine cannot be told from rounding",
}


def supports(name, dtype):
    return getattr(torch, dtype) in OPERATORS[name].supported_backward_dtypes("cpu")


def is_skipped_by_pytorch(name):
    """Whether PyTorch skips its own gradcheck of an operator, or expects it to fail."""

    def probe():
        pass

    test = "TestBwdGradients", "test_fn_grad", "cpu", torch.float64, {}
    rules = [rule for rule in OPERATORS[name].decorators if isinstance(rule, DecorateInfo)]
    marked = [mark(probe) for rule in rules if rule.is_active(*test) for mark in rule.decorators]
    flags = "__unittest_skip__", "__unittest_expecting_failure__"
    return any(getattr(each, flag, False) for each in marked for flag in flags)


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
    return [
        read(sample)
        for sample in op.sample_inputs("cpu", getattr(torch, dtype), requires_grad=True)
    ]


def few(samples, count=3):
    """A seeded choice among the samples of one operator."""
    chosen = random.Random(0).sample(range(len(samples)), min(count, len(samples)))
    return [samples[k] for k in sorted(chosen)]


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
