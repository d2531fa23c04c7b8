"""The PyTorch losses whose gradients are second derivatives."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import softwarp as sw
from reference import textbook
from softwarp.torch import DILATELoss, SoftDTWLoss


def dilate(x, y):
    solution, lags = textbook(x, y, gamma=0.5), np.subtract.outer(range(len(x)), range(len(y)))
    return 0.3 * solution.value + 0.7 * (solution.alignment * lags**2).mean()


def sharp(x, y):
    def expected_cost(x, y):
        return (textbook(x, y, gamma=0.5).alignment * np.subtract.outer(x, y) ** 2).sum()

    return expected_cost(x, y) - expected_cost(x, x) / 2 - expected_cost(y, y) / 2


every_loss = pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda **settings: DILATELoss(alpha=0.3, gamma=0.5, **settings), dilate),
        (lambda **settings: SoftDTWLoss(0.5, "sharp", **settings), sharp),
    ],
    ids=["dilate", "sharp"],
)


@every_loss
def test_a_matrix_is_a_batch_of_forecasts(make, expected, rng):
    x, y = rng.normal(size=(2, 3, 8))
    values = np.array(list(map(expected, x, y)), float)
    x, y = torch.tensor(x, requires_grad=True), torch.tensor(y)
    assert make()(x, y).item() == pytest.approx(values.mean())
    assert_allclose(make(reduction="none")(x[..., None], y).detach(), values)
    sw.assert_grad(make(), x, y)


@every_loss
def test_lengths_leave_steps_out_and_divide(make, expected, rng):
    (x, y), lengths = rng.normal(size=(2, 2, 8)), [8, 5]
    loss = make(reduction="sum", divide_by_length=True)
    total = loss(torch.tensor(x), torch.tensor(y), lengths, lengths)
    assert total.item() == pytest.approx(
        expected(x[0], y[0]) / 8 + expected(x[1, :5], y[1, :5]) / 5
    )


def test_alpha_is_annealed_without_compiling_again_or_learned():
    x, y = torch.tensor([[[1.0, 2, 2, 3]], [[1, 2, 3, 4]]], dtype=torch.float64)
    shape, timing, graphs = -0.8954437807217474, 0.1747221957511105, []
    loss = DILATELoss()
    compiled = torch.compile(loss, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)
    for loss.alpha in 0.0, 1.0, 0.25:
        assert compiled(x, y).item() == pytest.approx(timing + loss.alpha.item() * (shape - timing))
    assert len(graphs) == 1
    loss.alpha = torch.nn.Parameter(torch.tensor(0.5))
    loss(x, y).backward()
    assert loss.alpha.grad.item() == pytest.approx(shape - timing)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: DILATELoss(alpha=1.5), "DILATELoss: alpha must be from 0 to 1"),
        (lambda: DILATELoss(moves="symmetric2"), "DILATELoss: moves must have weights of 1"),
        (lambda: DILATELoss(persistent="no"), "DILATELoss: persistent must be True or False"),
        (lambda: SoftDTWLoss(divergence="blunt"), "SoftDTWLoss: divergence must be .* 'sharp'"),
        (lambda: setattr(SoftDTWLoss(), "divergence", "Sharp"), "SoftDTWLoss: divergence must be"),
        (lambda: SoftDTWLoss(divergence="sharp", moves="monotonic"), "SoftDTWLoss: a divergence"),
        (
            lambda: DILATELoss()(torch.ones(2, 3, 9), torch.ones(2, 9, 3)),
            "DILATELoss: x has 9 channels .* transposing x would fit",
        ),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=f"^{message}"):
        make()
