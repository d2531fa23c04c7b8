"""Plain eager tensors go round the operator. Whatever looks on must still see it."""

import io
import json

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import reference
import softwarp as sw
from softwarp.torch import SoftDTWLoss

LOSSES = {
    "function": lambda x, y: sw.soft_dtw(x, y, gamma=0.5).sum(),
    "class": SoftDTWLoss(0.5, reduction="sum"),
}
each_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


@pytest.fixture
def series(rng):
    return torch.tensor(rng.standard_normal((3, 1, 5, 2)))


def textbook(x, y, gamma=0.5, **options):
    return reference.textbook(x[0].detach().numpy(), y[0].numpy(), gamma=gamma, **options)


class Watching(TorchDispatchMode):
    """Its presence alone sends a call through the operator."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.seen.add(function)
        return function(*arguments, **keywords or {})


def three_orders(loss, x, y):
    found = [loss(x.requires_grad_(), y)]
    for _ in range(3):
        found += torch.autograd.grad(found[-1].square().sum(), x, create_graph=True)
    return found


@each_loss
def test_both_routes_give_the_same_bits(loss, series):
    x, y, _ = series
    direct = three_orders(loss, x, y)
    with Watching() as mode:
        watched = three_orders(loss, x, y)
    assert torch.ops.softwarp.run.default in mode.seen
    assert direct[0].item() == pytest.approx(float(textbook(x, y).value))
    torch.testing.assert_close(direct, watched, rtol=0, atol=0)


TRACERS = {
    "make_fx": lambda f, *arrays: make_fx(f)(*arrays),
    "before dispatch": lambda f, *arrays: make_fx(f, pre_dispatch=True)(*arrays),
    "jit": lambda f, *arrays: torch.jit.trace(f, arrays),
}


@pytest.mark.filterwarnings("ignore")
@each_loss
@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_a_trace_of_real_tensors_holds_the_call_and_not_its_result(trace, loss, series):
    x, y, other = series
    assert trace(loss, x, y)(other, y).item() == pytest.approx(float(textbook(other, y).value))


def test_a_radius_that_changes_under_the_compiler_is_followed(series):
    torch.compiler.reset()
    x, y, _ = series
    step = torch.compile(sw.soft_dtw, fullgraph=True, backend="aot_eager")
    for band in range(3):
        expected = float(textbook(x, y, band=band).value)
        assert step(x, y, gamma=0.5, band=band).item() == pytest.approx(expected)


def test_options_that_are_equal_in_python_are_checked_apart(series):
    x, y, _ = series
    assert sw.soft_dtw(x, y, gamma=1).item() == pytest.approx(float(textbook(x, y, 1).value))
    with pytest.raises(TypeError, match=r"^soft_dtw: gamma must be a real number, got True"):
        sw.soft_dtw(x, y, gamma=True)


def test_the_loss_keeps_the_tangent_of_a_buffer_and_the_nan_of_a_bad_one(series):
    x, y, _ = series
    gamma, step = torch.tensor([0.5, 1e-5], dtype=torch.float64)
    with forward_ad.dual_level():
        value = SoftDTWLoss(forward_ad.make_dual(gamma, step))(x, y)
        change = forward_ad.unpack_dual(value).tangent.item()
    expected = (textbook(x, y, 0.5 + 1e-5).value - textbook(x, y, 0.5 - 1e-5).value) / 2
    assert change == pytest.approx(float(expected))
    assert SoftDTWLoss(-gamma)(x, y).isnan()


def test_the_loss_gives_a_tensor_for_numpy_arrays(series):
    x, y, _ = series
    assert isinstance(LOSSES["class"](x.numpy(), y.numpy()), torch.Tensor)


STORED = {
    "operation": "soft_dtw",
    "operands": ["gamma", "x", "y"],
    "constants": {"caller": "mine", "band": 1},
    "wanted": ["y"],
    "guessed": [],
}


def run_stored(x, y, **changes):
    return torch.ops.softwarp.run(json.dumps(STORED | changes), torch.tensor(0.5), x, y)


def test_a_stored_call_opens_with_defaults_for_the_options_that_it_lacks(series):
    x, y, _ = series
    value, gy, *rest = run_stored(x, y)
    expected = textbook(x, y, band=1)
    assert value.item() == pytest.approx(float(expected.value))
    reference.assert_gradient(gy[0].numpy(), expected.gy)
    assert [tensor.numel() for tensor in rest] == [0] * 4


@pytest.mark.parametrize("newer", [{"operation": "bend"}, {"constants": {"caller": "a", "new": 1}}])
def test_a_stored_call_of_a_newer_release_is_refused(series, newer):
    with pytest.raises(NotImplementedError, match="needs a newer release"):
        run_stored(*series[:2], **newer)


def test_an_exported_program_stores_its_call_in_that_form(series):
    torch.export.save(torch.export.export(LOSSES["class"], (*series[:2],)), file := io.BytesIO())
    nodes = torch.export.load(file).graph.nodes
    (call,) = [node.args[0] for node in nodes if node.target is torch.ops.softwarp.run.default]
    assert json.loads(call).keys() == STORED.keys()
    assert json.loads(call)["operands"] == ["gamma", "warp_penalty", "x", "y"]


def test_an_exported_program_keeps_the_triangle_of_a_data_set_with_itself(rng):
    class Distances(torch.nn.Module):
        def forward(self, x):
            return sw.cdist(x)

    x = torch.tensor(rng.standard_normal((3, 4, 2)), requires_grad=True)
    torch.export.save(torch.export.export(Distances(), (x,)), file := io.BytesIO())
    program = torch.export.load(file)
    run = torch.ops.softwarp.run.default
    calls = [json.loads(node.args[0]) for node in program.graph.nodes if node.target is run]
    assert [call["triangle"] for call in calls] == [[]]
    expected = [float(textbook(a, b, 1.0).value) for a in x[:, None] for b in x.detach()[:, None]]
    assert program.module()(x).flatten().tolist() == pytest.approx(expected)


def test_the_first_operator_takes_a_name_that_carries_its_caller(series):
    x, y, _ = series
    operands = torch.tensor(0.5), torch.tensor(0.0), x, y, *[None] * 6
    values, *_ = torch.ops.softwarp.kernel(*operands, "soft_dtw@SoftDTWLoss", 0, None, 0, 0)
    assert values.item() == pytest.approx(float(textbook(x, y).value))
