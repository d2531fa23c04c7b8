"""Pickled losses, their state, and an exported program, which stores calls of the operator."""

import functools
import subprocess
import sys

import pytest
import torch

from release.record import FILES, assert_as_released, ranges, wave
from softwarp.torch import SoftDTWLoss

SCHEMA = (
    "softwarp::kernel(Tensor gamma, Tensor warp_penalty, Tensor first, Tensor? second, "
    "Tensor? third, Tensor? fourth, Tensor? fifth, Tensor? ranges, Tensor? x_lengths, "
    "Tensor? y_lengths, str name, int metric, int? radius, int threads, int wanted) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)"
)
LOSSES = {
    "fixed": {
        "divergence": True,
        "reduction": "none",
        "divide_by_length": True,
        "metric": "euclidean",
        "band": 2,
        "threads": 1,
    },
    "learned": {"reduction": "sum", "metric": "cosine"},
    "ranges": {"metric": "manhattan", "band": ranges(5, 6)},
}


def variable(array):
    return torch.tensor(array, dtype=torch.float64, requires_grad=True)


def new_loss(name, gamma, warp_penalty):
    if name == "learned":
        gamma, warp_penalty = (torch.nn.Parameter(variable(a)) for a in (gamma, warp_penalty))
    return SoftDTWLoss(gamma, warp_penalty=warp_penalty, **LOSSES[name])


def load_loss(name):
    return torch.load(FILES / f"loss_{name}.pt", weights_only=False)


def loss_results(name, loss):
    x, y = variable(wave(0, 2, 5, 2)), variable(wave(1, 2, 6, 2))
    lengths = () if name == "ranges" else (torch.tensor([5, 3]), torch.tensor([4, 6]))
    value = loss(x, y, *lengths)
    inputs = {"x": x, "y": y, **dict(loss.named_parameters())}
    gradients = torch.autograd.grad(value.sum(), list(inputs.values()))
    return {"value": value.detach(), **dict(zip(inputs, gradients, strict=True))}


@pytest.mark.parametrize("name", LOSSES)
def test_a_pickled_loss_gives_the_same_values_and_gradients(name):
    assert_as_released(f"loss_{name}", loss_results(name, load_loss(name)))


@pytest.mark.parametrize("name", LOSSES)
def test_a_pickled_loss_is_printed_converted_and_annealed_as_a_new_one_is(name):
    loss, new = load_loss(name), new_loss(name, 0.125, 0.25)
    loss.double().gamma = 0.125
    assert (type(loss), repr(loss)) == (SoftDTWLoss, repr(new))
    torch.testing.assert_close(loss_results(name, loss), loss_results(name, new), rtol=0, atol=0)


@pytest.mark.parametrize("name", LOSSES)
def test_a_state_dict_loads_strictly(name):
    loss = new_loss(name, 1.0, 0.0)
    loss.load_state_dict(torch.load(FILES / "state_dicts.pt", weights_only=True)[name])
    assert_as_released(f"loss_{name}", loss_results(name, loss))


def program_inputs(batch, n, m):
    return {
        "x": variable(wave(0, batch, n, 2)),
        "y": variable(wave(1, batch, m, 2)),
        "cost": variable(wave(2, batch, n, m) + 1),
        "gamma": variable(0.6),
        "warp_penalty": variable(0.2),
        "directions": torch.tensor(wave(3, 4, batch, n, m)),
        "ranges": torch.tensor(ranges(n, m)),
        "x_lengths": n - torch.arange(batch) % 2,
        "y_lengths": m - 1 + torch.arange(batch) % 2,
    }


@functools.cache
def load_program():
    return torch.export.load(FILES / "program.pt2")


def program_results():
    """At other sizes than it was exported with."""
    inputs = program_inputs(2, 4, 5)
    variables = {name: a for name, a in inputs.items() if a.requires_grad}
    found = {}
    for name, output in load_program().module()(*inputs.values()).items():
        found[name] = output.detach()
        if name == "fifth derivative":  # there is no sixth
            continue
        weights = torch.tensor(wave(4, *output.shape), dtype=output.dtype)
        gradients = torch.autograd.grad(
            output, list(variables.values()), weights, retain_graph=True, allow_unused=True
        )
        for key, gradient in zip(variables, gradients, strict=True):
            if gradient is not None:
                # Its last step was in the output's type.
                found[f"{name}: gradient in {key}"] = gradient.to(output.dtype)
    return found


def test_an_exported_program_gives_the_same_values_and_gradients():
    assert_as_released("program", program_results())


def test_the_program_has_every_kind_of_call():
    operator = torch.ops.softwarp.kernel.default
    calls = [node.args for node in load_program().graph.nodes if node.target is operator]
    names = [argument.name for argument in operator._schema.arguments]
    seen = dict(zip(names, map(set, zip(*calls, strict=True)), strict=False))
    assert seen["name"] == {"soft_dtw", "divergence", "from_cost", "alignment", "derivative"}
    assert seen["metric"] == {0, 1, 2, 3}
    assert seen["wanted"] >= {0, 1, 2, 4, 8, 15}
    assert [name for name, values in seen.items() if len(values) < 2] == []


def operator_results(name, wanted):
    given = {key: tensor.detach() for key, tensor in program_inputs(2, 3, 4).items()}
    arrays = (given["cost"], None) if name == "from_cost" else (given["x"], given["y"])
    operands = given["gamma"], given["warp_penalty"], *arrays, *[None] * 6
    return torch.ops.softwarp.kernel(*operands, name, 0, None, 0, wanted)


SLOTS = "value", "gamma", "warp_penalty", "first", "second"
ALL_WANTED = {"soft_dtw": 0b1111, "divergence": 0b1111, "from_cost": 0b111}


def slot_results(name):
    return dict(zip(SLOTS, operator_results(name, ALL_WANTED[name]), strict=True))


@pytest.mark.parametrize("name", ALL_WANTED)
def test_each_wanted_bit_fills_its_own_output(name):
    full = slot_results(name)
    assert_as_released(f"operator_{name}", full)
    for wanted in range(ALL_WANTED[name]):
        value, *gradients = operator_results(name, wanted)
        torch.testing.assert_close(value, full["value"], rtol=1e-13, atol=0)
        for bit, (slot, gradient) in enumerate(zip(SLOTS[1:], gradients, strict=True)):
            expected = full[slot] if wanted >> bit & 1 else value.new_empty(0)
            torch.testing.assert_close(gradient, expected, rtol=0, atol=1e-13)


def test_importing_softwarp_torch_registers_the_same_schema(tmp_path):
    code = "import softwarp.torch, torch; print(torch.ops.softwarp.kernel.default._schema)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == (
        f"{SCHEMA}\n"
    )
