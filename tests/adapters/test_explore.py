import pytest

import softwarp as sw
from adapters.libraries import *
from adapters.problems import *

C = [
    f"{f}-{m}-{l}"
    for (f, m) in [
        ("soft_dtw", "cosine"),
        ("divergence", "gak"),
        ("dilate", "euclidean"),
        ("sharp_divergence", "sqeuclidean"),
        ("mean_cost_divergence", "manhattan"),
        ("gradient", "sqeuclidean"),
        ("hvp", "sqeuclidean"),
    ]
    for l in ("ragged", "summed")
]


@pytest.mark.parametrize("case", C)
def test_checker(library, case):
    f, args = problem(case, library)
    sw.assert_grad(
        f,
        *args,
        order=2,
        modes=("reverse", "forward") if not isinstance(library, TensorFlow) else ("reverse",),
        unconnected="error",
    )


@pytest.mark.parametrize("case", C)
def test_torch_checkers(case):
    import torch

    f, args = problem(case, Torch())
    args = [a.requires_grad_() for a in args]
    torch.autograd.gradcheck(
        f, args, check_forward_ad=True, check_batched_grad=True, check_batched_forward_grad=True
    )
    torch.autograd.gradgradcheck(f, args, check_fwd_over_rev=True, check_batched_grad=True)
