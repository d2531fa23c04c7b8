"""Where the PyTorch loss keeps gamma and the penalty, and tensors on mixed devices."""

import copy

import pytest
import torch

import reference
import softwarp as sw
from adapters.problems import A, B
from softwarp.torch import DILATELoss, SoftDTWLoss

X, Y = torch.tensor([[A], [B]], dtype=torch.float64)


def assert_has(loss, **options):
    assert loss(X, Y).item() == pytest.approx(float(reference.textbook(A, B, **options).value))


@pytest.mark.parametrize("name", ["gamma", "warp_penalty"])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_annealing_keeps_the_address_of_the_buffer(name, mode):
    with mode():
        loss = SoftDTWLoss().half()
    address = getattr(loss, name).data_ptr()
    setattr(loss, name, 0.3)
    assert getattr(loss, name).data_ptr() == address
    assert_has(loss, **{name: 0.3})


@pytest.mark.parametrize("way", ["grad", "compile"])
def test_gamma_may_be_assigned_inside_a_transform(way):
    loss = SoftDTWLoss()

    def f(x):
        loss.gamma = 0.3
        return loss(x, Y)

    if way == "grad":
        _, value = torch.func.grad_and_value(f)(X)
    else:
        value = torch.compile(f, backend="aot_eager")(X)
    assert value.item() == pytest.approx(float(reference.textbook(A, B, gamma=0.3).value))
    loss.gamma = 0.5
    assert_has(loss, gamma=0.5)


def test_annealing_between_the_passes_leaves_the_backward_one_alone():
    loss, x = SoftDTWLoss(), X.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(loss(x, Y), x, create_graph=True)
    loss.gamma = 0.1
    gradient[0, 0].backward()
    assert x.grad[0].tolist() == pytest.approx(
        [1.757263, -0.317963, -0.092835, -0.018452], abs=1e-6
    )


@pytest.mark.parametrize("dtype", [torch.float64, torch.int64])
def test_a_tensor_that_was_given_is_followed_and_never_written(dtype):
    gamma = torch.tensor(1, dtype=dtype)
    loss = SoftDTWLoss(gamma)
    gamma += 1
    assert_has(loss, gamma=2)
    loss.gamma = 0.3
    assert_has(loss, gamma=0.3)
    assert gamma == 2


@pytest.mark.parametrize("value", [0.5, torch.tensor(0.5)], ids=["number", "tensor"])
def test_once_a_cuda_graph_has_read_the_buffer_nothing_replaces_it(monkeypatch, value):
    loss = SoftDTWLoss(gamma := torch.tensor(1.0))
    with monkeypatch.context() as capture:
        capture.setattr(torch.cuda, "is_initialized", lambda: True)
        capture.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        loss(X, Y)
    with pytest.warns(RuntimeWarning, match="gamma is on the CPU.*move the loss to the GPU"):
        loss.gamma = value
    assert loss.gamma is gamma
    assert_has(loss, gamma=0.5)


def test_a_loss_on_the_meta_device_is_refused_until_it_is_moved_and_then_has_its_numbers():
    with torch.device("meta"):
        built = SoftDTWLoss(0.3, warp_penalty=0.2)
    for loss in copy.deepcopy(built), SoftDTWLoss(0.3, warp_penalty=0.2).to("meta"):
        with pytest.raises(ValueError, match=r"^SoftDTWLoss: .* both cpu and meta, x and gamma"):
            loss(X, Y)
        assert_has(loss.half().to_empty(device="cpu"), gamma=0.3, warp_penalty=0.2)
        assert_has(loss.to_empty(device="cpu"), gamma=0.3, warp_penalty=0.2)


ON_META = {
    "gamma": torch.tensor(1.0),
    "warp_penalty": torch.tensor(0.0),
    "x_lengths": torch.tensor(4),
    "y_lengths": torch.tensor(4),
    "band": torch.tensor([[0, 4]] * 4),
}


@pytest.mark.parametrize("name", ON_META)
@pytest.mark.parametrize("function", [sw.soft_dtw, sw.alignment, sw.dilate, sw.alignment_from_cost])
def test_an_option_on_the_meta_device_is_refused(function, name):
    arrays = (torch.ones(4, 4),) if function is sw.alignment_from_cost else (X[0], Y[0])
    with pytest.raises(ValueError, match="got tensors on both cpu and meta"):
        function(*arrays, **{name: ON_META[name].to("meta")})


@pytest.mark.parametrize(
    "call",
    [
        lambda meta: sw.soft_dtw(X[0], meta),
        lambda meta: sw.sharp_divergence(meta, Y[0]),
        lambda meta: sw.soft_dtw_hvp(X[0], Y[0], (meta, Y[0])),
        lambda meta: sw.derivative_from_cost(X, meta[None]),
        lambda meta: sw.cdist([X[0], meta]),
        lambda meta: sw.softmin(X, gamma=meta[0]),
        lambda meta: sw.dilate(X[0], Y[0], alpha=meta[0]),
        lambda meta: torch.func.vmap(lambda x: sw.soft_dtw(x, B, gamma=meta[0]))(X),
    ],
)
def test_an_array_on_the_meta_device_is_refused_beside_real_ones(call):
    with pytest.raises(ValueError, match=r"got tensors on both (cpu and meta|meta and cpu)"):
        call(torch.empty(4, dtype=torch.float64, device="meta"))


@pytest.mark.parametrize("kind", [SoftDTWLoss, DILATELoss])
def test_a_loss_that_is_not_persistent_stays_out_of_a_checkpoint(kind):
    def model(**losses):
        return torch.nn.ModuleDict({"layer": torch.nn.Linear(1, 1), **losses})

    trained = model(criterion=kind(gamma=0.5, persistent=False))
    trained.criterion.gamma = torch.tensor(0.25)
    trained.criterion.warp_penalty = 0.1
    state = copy.deepcopy(trained).half().state_dict()
    assert list(state) == ["layer.weight", "layer.bias"]
    model().load_state_dict(state)
    trained.load_state_dict(state)
    assert trained.criterion.gamma == 0.25


def test_it_still_loads_a_state_that_has_its_settings_and_keeps_a_parameter():
    loss = SoftDTWLoss(persistent=False)
    loss.load_state_dict(SoftDTWLoss(0.3, warp_penalty=0.2).state_dict())
    assert_has(loss, gamma=0.3, warp_penalty=0.2)
    assert not loss.state_dict()
    loss.gamma = torch.nn.Parameter(torch.tensor(0.5))
    assert list(loss.state_dict()) == ["gamma"]
    loss.persistent = True
    assert list(loss.state_dict()) == ["gamma", "warp_penalty"]


def test_repr_shows_the_settings():
    loss = SoftDTWLoss(0.1, "sharp", band=3, divide_by_length=True, persistent=False)
    loss.warp_penalty = 0.5
    assert repr(loss) == (
        "SoftDTWLoss(gamma=0.1, warp_penalty=0.5, divergence='sharp', metric='sqeuclidean', "
        "band=3, divide_by_length=True, reduction='mean', persistent=False)"
    )
    learned = DILATELoss(alpha=torch.nn.Parameter(torch.tensor(0.1)), band=sw.bands.itakura(9, 9))
    assert "(alpha=<learned: 0.1>, gamma=1.0, " in repr(learned)
    assert "band=<ranges for 9 steps>" in repr(learned)
    assert "alpha=<learned: 0.1000977>" in repr(learned.bfloat16())
    assert "alpha=<learned>" in repr(learned.to("meta"))
    assert "gamma=0.25" in repr(SoftDTWLoss(0.25).to("meta"))
