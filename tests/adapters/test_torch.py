"""PyTorch's transforms, compilers and checkers, and the loss class."""

import copy
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import func

import reference
import softwarp as sw
from adapters.libraries import Torch
from adapters.problems import A, B, problem, share_of, textbook_hessian
from sampling import EVERYTHING, sample
from softwarp._adapters.torch.operators import RUN, encoded
from softwarp._core.call import Call
from softwarp._core.options import DEFAULTS
from softwarp._operations import KERNELS
from softwarp.torch import SoftDTWLoss


@pytest.fixture(autouse=True)
def fresh_compiler_and_seed():
    torch.compiler.reset()
    torch.manual_seed(0)


def randn(*shape, grad=False):
    return torch.randn(shape, dtype=torch.float64, requires_grad=grad)


def compiled(f, **options):
    return torch.compile(f, fullgraph=True, **{"backend": "aot_eager", **options})


def compiling_allowed(allowed):
    return torch.compiler.set_stance("default" if allowed else "fail_on_recompile")


def assert_textbook(losses, gx, x, y, solve=reference.textbook, **options):
    for k in range(len(x)):
        expected = solve(x[k].detach().numpy(), y[k].numpy(), **options)
        assert losses[k].item() == pytest.approx(float(expected.value), rel=1e-12)
        reference.assert_gradient(gx[k].numpy(), expected.gx)


@pytest.mark.parametrize("case", share_of("torch checkers"))
def test_the_checkers_of_pytorch_pass(case):
    f, args = problem(case, Torch())
    args = [a.requires_grad_() for a in args]
    assert torch.autograd.gradcheck(
        f, args, check_forward_ad=True, check_batched_grad=True, check_batched_forward_grad=True
    )
    assert torch.autograd.gradgradcheck(
        f, args, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True
    )


@pytest.mark.parametrize("kernel", sample(list(KERNELS), 3))
def test_the_operator_passes_opcheck(kernel):
    costs = {"cost": randn(2, 4, 3, grad=True)}
    series = {"x": randn(2, 4, 2, grad=True), "y": randn(3, 2, grad=True)}
    directed = costs | {"directions[0]": randn(2, 4, 3)}
    arrays = {
        "from_cost": costs,
        "derivative": directed,
        "move_counts": directed,
        "warp": series | {"signal": randn(3, 5, grad=True)},
    }.get(kernel, series)
    if kernel.startswith("dilate"):
        arrays["alpha"] = randn().sigmoid()
    if "slope" in kernel:
        arrays["vx"] = randn(2, 4, 2)
    options = {"caller": kernel, "gamma": randn().abs().requires_grad_(), "warp_penalty": randn()}
    call = Call(KERNELS[kernel], arrays, DEFAULTS | options | {"x_lengths": torch.tensor([4, 2])})
    if call.operation.sums:
        call = call._replace(arrays=arrays | {"weights": randn(2)}, wanted=("y",))
    template, operands = call.wanting(["x", "cost"]).split()
    results = torch.library.opcheck(RUN, (encoded(template), *operands))
    assert set(results.values()) == {"SUCCESS"}


HESSIANS = {
    "hessian": func.hessian,
    "jacfwd of jacfwd": lambda f: func.jacfwd(func.jacfwd(f)),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(f)),
    "jacrev of jacrev": lambda f: func.jacrev(func.jacrev(f)),
    "compiled hessian": lambda f: compiled(func.hessian(f)),
    "compiled jacfwd of jacfwd": lambda f: compiled(func.jacfwd(func.jacfwd(f))),
    "vectorised": lambda f: lambda x: torch.autograd.functional.hessian(f, x, vectorize=True),
    "hvp": lambda f: (
        lambda x: torch.stack(
            [torch.autograd.functional.hvp(f, x, v)[1] for v in torch.eye(4, dtype=x.dtype)]
        )
    ),
}


@pytest.mark.parametrize("hessian", HESSIANS.values(), ids=HESSIANS)
def test_every_way_to_a_hessian_gives_the_textbook_one(hessian):
    a, b = torch.tensor([A, B], dtype=torch.float64)
    assert_allclose(hessian(lambda x: sw.soft_dtw(x, b))(a), textbook_hessian(), atol=1e-9)


@pytest.mark.parametrize("way", [name for name in HESSIANS if "compiled" not in name])
def test_no_way_to_a_hessian_builds_the_costs(way, native_calls):
    a, b = torch.tensor([A, B], dtype=torch.float64)
    HESSIANS[way](lambda x: sw.divergence(x, b))(a)
    assert {call.operation for call in native_calls} == {"divergence", "divergence_slope"}


def test_three_forward_passes_give_the_third_cumulant():
    cost, direction = randn(2, 4, 3)

    def along(f):
        return lambda cost: func.jvp(f, (cost,), (direction,))[1]

    expected = reference.Paths(cost.numpy()).derivative(*[direction.numpy()] * 2)
    third = along(along(along(sw.soft_dtw_from_cost)))(cost)
    assert third.item() == pytest.approx(float((expected * direction.numpy()).sum()), rel=1e-10)


@pytest.mark.parametrize("wrap", [lambda f: f, compiled], ids=["eager", "compiled"])
def test_jvp_is_the_gradient_along_the_tangent(wrap):
    x, y, v = randn(3, 5, 2)
    slope = wrap(lambda x, v: func.jvp(lambda x: sw.divergence(x, y), (x,), (v,))[1])(x, v)
    expected = (reference.textbook_divergence(x.numpy(), y.numpy()).gx * v.numpy()).sum()
    assert slope.item() == pytest.approx(float(expected), rel=1e-10)


@pytest.mark.parametrize("gamma_axis", [None, 0], ids=["one gamma", "a gamma each"])
def test_vmap_of_grad_maps_series_lengths_and_gamma(gamma_axis):
    x, y, lengths = randn(5, 3, 2), randn(4, 2), torch.tensor([5, 2, 4])
    gammas = torch.tensor([0.5, 0.5, 0.5] if gamma_axis is None else [0.5, 0, 2]).double()
    each = func.grad_and_value(lambda x, n, gamma: sw.soft_dtw(x, y, x_lengths=n, gamma=gamma))
    gx, values = func.vmap(each, (1, 0, gamma_axis))(x, lengths, gammas if gamma_axis == 0 else 0.5)
    for k, n in enumerate(lengths):
        assert_textbook(values[[k]], gx[[k], :n], [x[:n, k]], [y], gamma=gammas[k].item())
        assert not gx[k, n:].any()


def test_nested_vmap_gives_every_pair_and_its_backward_pass():
    x, y = randn(2, 5, 1, grad=True), randn(3, 4, 1)
    table = func.vmap(lambda x: func.vmap(lambda y: sw.soft_dtw(x, y))(y))(x)
    table[:, 2].sum().backward()
    assert_textbook(table[:, 2], x.grad, x, y[[2, 2]])


@pytest.mark.parametrize("case", share_of("torch compile"))
def test_a_compiled_function_has_the_eager_gradients(case):
    f, args = problem(case, Torch())
    got, expected = (Torch().grad(lambda *a, g=g: g(*a) ** 2)(*args) for g in (compiled(f), f))
    torch.testing.assert_close(got, expected, rtol=1e-10, atol=1e-12)


def test_a_second_backward_pass_through_compiled_code_raises():
    x = randn(4, grad=True)
    value = compiled(lambda x: sw.soft_dtw(x, B))(x)
    (gradient,) = torch.autograd.grad(value, x, create_graph=True)
    with pytest.raises(RuntimeError, match="double backward"):
        (x + gradient).sum().backward()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"][: 1 + EVERYTHING])
def test_the_loss_is_compiled_once_for_every_size_and_gamma(backend):
    loss = SoftDTWLoss(divergence=True, reduction="none")
    step = compiled(loss, backend=backend, dynamic=True)
    for batch, n, m, gamma in (3, 6, 5, 0.5), (4, 9, 7, 0.2):
        x, y, loss.gamma = randn(batch, n, grad=True), randn(batch, m), gamma
        with compiling_allowed(batch == 3):
            losses = step(x, y)
        losses.sum().backward()
        assert_textbook(losses, x.grad, x, y, reference.textbook_divergence, gamma=gamma)


@pytest.mark.parametrize("kept_as", ["buffer", "parameter", "float argument"])
def test_annealing_gamma_recompiles_nothing(kept_as):
    loss = SoftDTWLoss(
        torch.nn.Parameter(randn()) if kept_as == "parameter" else 1.0, False, "none"
    )
    plain = kept_as == "float argument"
    step = compiled(sw.soft_dtw if plain else loss)
    x, y = randn(2, 5, 1, grad=True), randn(2, 4, 1)
    for k in range(12):
        loss.gamma = gamma = 0.9 * 0.75**k
        # PyTorch takes a float for a constant until it has seen a second value.
        with compiling_allowed(k <= plain):
            losses = step(x, y, gamma=gamma) if plain else step(x, y)
        assert_textbook(losses, *torch.autograd.grad(losses.sum(), x), x, y, gamma=gamma)


def test_a_parameter_gamma_is_learned_in_one_compilation():
    loss = SoftDTWLoss(torch.nn.Parameter(torch.tensor(0.5)))
    step, optimiser = compiled(loss), torch.optim.SGD(loss.parameters(), 0.03)
    for k in range(40):
        optimiser.zero_grad()
        with compiling_allowed(k == 0):
            value = step(torch.tensor([A]), torch.tensor([B]))
        (value + 0.8954437807217474).square().backward()  # the value at gamma 1
        optimiser.step()
    assert loss.gamma.item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_saved_and_differentiated_at_another_size(strict):
    sizes = torch.export.Dim("batch"), torch.export.Dim("n"), torch.export.Dim("m")
    program = torch.export.export(
        SoftDTWLoss(0.5, reduction="none", band=2),
        (randn(3, 6), randn(3, 5)),
        dynamic_shapes=({0: sizes[0], 1: sizes[1]}, {0: sizes[0], 1: sizes[2]}),
        strict=strict,
    )
    torch.export.save(program, file := io.BytesIO())
    x, y = randn(2, 4, grad=True), randn(2, 9)
    losses = torch.export.load(file).module()(x, y)
    losses.sum().backward()
    assert_textbook(losses, x.grad, x, y, gamma=0.5, band=2)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_leaves_the_loss_and_its_curvature_in_float32(dtype):
    layer, inputs, y = torch.nn.Linear(3, 6), 300 * torch.randn(2, 3), torch.randn(2, 5)
    with torch.autocast("cpu", dtype):
        x = layer(inputs)
        losses = SoftDTWLoss(reduction="none")(x, y)
        hessian = func.hessian(lambda a: sw.soft_dtw(a, torch.tensor(B)))(torch.tensor(A))
    gx, bias = torch.autograd.grad(losses.sum(), (x, layer.bias))
    assert (x.dtype, losses.dtype) == (dtype, torch.float32)
    expected = [reference.textbook(a, b) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    assert_allclose(losses.detach(), [float(e.value) for e in expected], rtol=1e-6)
    assert reference.relative_error(gx.tolist(), [e.gx for e in expected]) < 2**-8
    assert bias.tolist() == gx.sum(0).tolist()
    assert_allclose(hessian, textbook_hessian(), atol=1e-5)


@pytest.mark.parametrize("function", [sw.soft_dtw, sw.divergence, sw.alignment])
def test_backward_repeats_and_no_gradient_shares_memory(function):
    args = x, y, gamma = randn(2, 4, 1, grad=True), randn(2, 4, 1, grad=True), randn().abs()
    result = function(x, y, gamma=gamma.requires_grad_())
    cotangent = torch.ones_like(result)
    first = torch.autograd.grad(result, args, cotangent, retain_graph=True)
    kept = [gradient.clone() for gradient in first]
    for tensor in *first, result.detach():
        tensor.fill_(np.nan)
    second = torch.autograd.grad(result, args, cotangent)
    torch.testing.assert_close(second, kept, rtol=0, atol=0)
    tensors = *first, *second, *args, result, cotangent
    assert len({tensor.untyped_storage().data_ptr() for tensor in tensors}) == len(tensors)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_gives_the_gradient(reentrant):
    x, y = randn(2, 5, 2, grad=True), randn(2, 4, 2)
    losses = torch.utils.checkpoint.checkpoint(sw.soft_dtw, x, y, use_reentrant=reentrant)
    losses.sum().backward()
    assert_textbook(losses, x.grad, x, y)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_no_gradient_is_computed_where_none_is_recorded(mode, native_calls):
    x = torch.tensor([A], requires_grad=True)
    with mode():
        assert SoftDTWLoss()(x, torch.tensor([B])).item() == pytest.approx(-0.895444, abs=1e-6)
    assert [call.gradients for call in native_calls] == [[]]


def test_the_threads_are_those_of_pytorch_unless_given(native_calls, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    SoftDTWLoss()(randn(1, 4), randn(1, 4))
    SoftDTWLoss(threads=2)(randn(1, 4), randn(1, 4))
    assert [call.options["threads"] for call in native_calls] == [3, 2]


def test_meta_tensors_give_shapes():
    x, y = torch.empty(3, 1, 5, 2, device="meta"), torch.empty(2, 4, 2, device="meta")
    assert sw.alignment(x, y).shape == (3, 2, 5, 4)


def test_sparse_tensors_and_traced_paths_are_refused():
    with pytest.raises(TypeError, match=r"^soft_dtw: y is sparse or nested"):
        sw.soft_dtw(randn(3, 1), randn(3, 1).to_sparse())
    with pytest.raises(TypeError, match=r"^best_path: the arguments are traced"):
        func.vmap(sw.best_path)(randn(2, 3), randn(2, 3))


def test_forked_loaders_and_distributed_ranks_compute_what_one_process_does(tmp_path):
    command = [sys.executable, Path(__file__).with_name("torch_processes.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    for job in "epoch", "rank":
        *forked, alone = (torch.load(tmp_path / f"{job}{k}.pt") for k in (0, 1, ""))
        torch.testing.assert_close(forked, [alone, alone], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("channels", [(), (2,)], ids=["(batch, n)", "(batch, n, d)"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("ragged", [False, True], ids=["whole", "ragged"])
def test_the_loss_reduces_and_divides_by_the_steps_in_use(channels, reduction, ragged):
    options = {"gamma": 0.3, "metric": "manhattan", "band": 2, "warp_penalty": 0.2}
    x, y = randn(3, 6, *channels, grad=True), randn(3, 4, *channels)
    lengths = torch.tensor([[6, 2, 5], [3, 4, 1]] if ragged else [[6] * 3, [4] * 3])
    loss = SoftDTWLoss(divergence=True, reduction=reduction, divide_by_length=True, **options)
    result = loss(x, y, *lengths[: 2 * ragged])
    result.sum().backward()

    values, gx = np.zeros(3), np.zeros(x.shape)
    for k, (n, m) in enumerate(lengths.T.tolist()):
        solution = reference.textbook_divergence(x[k, :n].tolist(), y[k, :m].tolist(), **options)
        scale = 2 / (n + m) / (3 if reduction == "mean" else 1)
        values[k], gx[k, :n] = scale * solution.value, scale * solution.gx
    expected = values if reduction == "none" else values.sum()
    assert_allclose(result.detach().numpy(), expected, rtol=1e-12, strict=True)
    reference.assert_gradient(x.grad.numpy(), gx)


def test_an_annealed_gamma_survives_copies_checkpoints_and_half_precision():
    loss, restored = SoftDTWLoss(), SoftDTWLoss()
    loss.gamma = 0.1
    restored.load_state_dict(loss.state_dict())
    x, y = torch.tensor([[A], [B]], dtype=torch.float64)
    expected = float(reference.textbook(A, B, gamma=0.1).value)
    for other in restored, pickle.loads(pickle.dumps(loss)), copy.deepcopy(loss).bfloat16():
        assert other(x, y).item() == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"gamma": -1.0}, ValueError, "gamma must not be negative"),
        ({"gamma": torch.ones(2)}, ValueError, "gamma must be a scalar"),
        ({"warp_penalty": "1"}, TypeError, "warp_penalty must be a real number"),
        ({"reduction": "average"}, ValueError, "reduction must be one of"),
        ({"divergence": "mean"}, TypeError, "divergence must be True or False"),
        ({"metric": "l2"}, ValueError, "metric must be one of"),
        ({"band": [[0, 1]], "divergence": True}, ValueError, "the band's ranges are for"),
    ],
)
def test_a_bad_setting_is_refused_when_the_loss_is_made(settings, error, message):
    with pytest.raises(error, match=f"^SoftDTWLoss: {message}"):
        SoftDTWLoss(**settings)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((5,), r"y must have shape \(batch, n\) or \(batch, n, d\), got \(5,\)"),
        ((2, 5, 3), "x has 1 channels and y has 3"),
        ((3, 5), r"the batch axes of x, \(2,\), and of y, \(3,\)"),
    ],
)
def test_a_bad_batch_is_named(shape, message):
    with pytest.raises(ValueError, match=f"^SoftDTWLoss: {message}"):
        SoftDTWLoss()(randn(2, 5), randn(*shape))
