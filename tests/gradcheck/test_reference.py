"""A kernel held against a plain implementation in float64."""

import ml_dtypes
import numpy as np
import pytest

from gradcheck.collection import relu, softmax, softmax_vjp, with_entry
from gradcheck.operations import torch_operation
from softwarp.gradcheck import assert_grad, check_grad

SCORES = np.random.default_rng(0).standard_normal((129, 128))
X = np.linspace(-2, 2, 12)
HALVES = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def fused_softmax(dtype, spoil=lambda gradient: gradient):
    """A kernel that works in float32, and a vjp that uses its rounded result."""

    def f(x):
        return softmax(x.astype("float32")).astype(dtype)

    def vjp(args, u):
        y, u = f(*args).astype("float32"), u.astype("float32")
        return spoil(y * (u - (u * y).sum(-1, keepdims=True))).astype(dtype)

    return f, vjp


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_a_reference_without_autodiff_shows_a_lost_row(dtype):
    x = SCORES.astype(dtype)
    f, vjp = fused_softmax(dtype)
    assert assert_grad(f, x, vjp=vjp, reference=softmax).resolution < 0.088
    f, vjp = fused_softmax(dtype, lambda gradient: with_entry(gradient, -1, 0))
    (finding,) = check_grad(f, x, vjp=vjp, reference=softmax).findings
    assert (finding.index[0], finding.pattern) == (128, "zero at the last step of axis 0")


@HALVES
@pytest.mark.parametrize(
    ("spoil", "pattern"),
    [
        (1.0, None),
        (with_entry(np.ones((129, 128)), -1, 0), "zero at the last step of axis 0"),
        (with_entry(np.ones((129, 128)), (7, 9), -1), "only this entry is wrong"),
        (0.5, "half the measured value"),
    ],
)
def test_a_half_precision_kernel_is_held_entry_by_entry(each_framework, dtype, spoil, pattern):
    math, seen = each_framework.math, set()
    x, spoil = (each_framework.array(each, dtype) for each in (SCORES / 4, spoil))
    kernel = each_framework.operation(math.exp, lambda u, x: u * math.exp(x) * spoil)

    def plain(x):
        seen.add(str(x.dtype))
        return math.exp(x)

    report = check_grad(kernel, x, reference=plain)
    assert [finding.pattern for finding in report.findings] == ([pattern] if pattern else [])
    assert all("float64" in name for name in seen)


def test_jax_runs_the_reference_in_float64_and_f_as_it_is():
    jax = pytest.importorskip("jax")
    seen = set()

    def f(x):
        seen.add((str(x.dtype), str(jax.numpy.zeros(()).dtype)))
        return jax.numpy.sin(x)

    assert assert_grad(f, jax.numpy.asarray(X), reference=f, order=2).resolution < 1e-5
    assert seen == {("float32", "float32"), ("float64", "float64")}


@pytest.mark.parametrize(
    ("dtype", "small", "large"),
    [("float64", 1e-13, 1e-9), ("float32", 1e-6, 3e-4), ("float16", 1e-3, 2e-2)],
)
def test_the_error_bars_follow_from_the_dtype(dtype, small, large):
    torch = pytest.importorskip("torch")
    x = torch.tensor(X.astype(dtype))

    def check(error, **options):
        sine = torch_operation(torch.sin, lambda u, x: (1 + error) * u * x.cos())
        return check_grad(sine, x, reference=torch.sin, **options)

    assert check(small).resolution >= small
    assert check(large).verdict == "fail"
    assert check(large, tolerance=1.1 * large).resolution >= large


def test_a_wrong_value_fails_though_its_gradient_is_consistent():
    report = check_grad(
        lambda x: with_entry(np.sin(x), 3, 0),
        X,
        vjp=lambda args, u: with_entry(u * np.cos(args[0]), 3, 0),
        reference=np.sin,
    )
    assert "f differs from the reference: output[3] is 0, and not -0.7889" in str(report)


@pytest.mark.parametrize("autodiff", [False, True])
def test_a_gradient_that_is_right_only_at_the_given_point_fails(autodiff):
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, dtype=torch.float32)
    stale = torch_operation(torch.sin, lambda u, _: u * x.cos())
    report = check_grad(stale, x, reference=torch.sin if autodiff else lambda x: x.detach().sin())
    assert "at a point near the given one" in report.findings[0].message


def test_a_wrong_tangent_and_a_wrong_second_order_fail():
    jax = pytest.importorskip("jax")
    jnp = jax.numpy
    cosine, sine = jax.custom_jvp(jnp.cos), jax.custom_jvp(jnp.sin)
    cosine.defjvps(lambda v, _, x: v * jnp.sin(x))
    sine.defjvps(lambda v, _, x: v * cosine(x))
    x = jnp.asarray(X, "float16")
    assert_grad(sine, x, reference=jnp.sin)
    assert check_grad(sine, x, reference=jnp.sin, order=2).findings[0].order == 2
    assert check_grad(cosine, x, reference=jnp.cos, modes="forward").findings[0].mode == "forward"


@HALVES
@pytest.mark.parametrize("seed", range(3))
def test_what_half_precision_does_to_a_right_kernel_is_not_blamed(dtype, seed):
    torch = pytest.importorskip("torch")
    torch.manual_seed(seed)
    functional = torch.nn.functional
    kernels = {
        "ties": (lambda x: x.max(-1).values, lambda x: x.amax(-1), torch.randn(50, 6).round()),
        "saturated": (torch.tanh, torch.tanh, 4 + torch.rand(9)),
        "cancelled": (lambda x: x.softmax(0).sum(),) * 2 + (torch.randn(9),),
        "norm": (lambda x: functional.layer_norm(x, (64,)),) * 2 + (5 + torch.randn(8, 64),),
        "network": (lambda x: (x @ x.T).relu() @ x,) * 2 + (torch.randn(40, 16),),
        "overflow": (torch.exp, torch.exp, torch.tensor([1.0, 100.0])),
    }
    for name, (f, plain, x) in kernels.items():
        report = check_grad(f, x.to(getattr(torch, dtype)), reference=plain, seed=seed)
        assert report.verdict != "fail", (name, report)
        assert report or name in ("ties", "saturated", "overflow", "network"), (name, report)


def test_ties_do_not_mislead_a_reference_without_autodiff():
    x = np.array([0, 0, 1, -1, 2], "float16")
    report = check_grad(relu, x, vjp=lambda args, u: u * (args[0] > 0), reference=relu)
    assert report.verdict == "inconclusive"


def test_a_nan_gradient_fails_though_the_reference_has_it_too():
    torch = pytest.importorskip("torch")

    def f(x):
        return torch.where(x > 0, x.sqrt(), 0)

    assert "the gradient is NaN" in str(check_grad(f, torch.tensor(X), reference=f))


@pytest.mark.parametrize(("cut", "verdict"), [(False, "pass"), (True, "fail")])
def test_a_reference_runs_on_the_parameters_of_f(cut, verdict):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)

    class Fused(torch.nn.Linear):
        def forward(self, x):
            return x @ self.weight.T + (self.bias.detach() if cut else self.bias)

    fused, x = Fused(4, 3).half(), torch.randn(5, 4).half()
    for plain in torch.nn.Linear(4, 3), lambda x: x @ fused.weight.T + fused.bias:
        assert check_grad(fused, x, reference=plain).verdict == verdict
    assert fused.weight.dtype == torch.float16
    with pytest.raises(
        ValueError, match=r"reference has parameters and buffers of shapes \[\(3, 4\)\]"
    ):
        check_grad(fused, x, reference=torch.nn.Linear(4, 3, bias=False))


def test_a_reference_with_other_outputs_is_named():
    with pytest.raises(ValueError, match=r"reference returns float64 \(\), and f float64 \(12,\)"):
        check_grad(softmax, X, vjp=lambda args, u: softmax_vjp(u, *args), reference=np.sum)


def test_a_reference_module_gets_the_buffers_of_f_and_frozen_ones_are_widened():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    norm, x = torch.nn.BatchNorm1d(3), torch.randn(5, 3)
    norm(x)
    assert_grad(norm.eval().forward, x, reference=torch.nn.BatchNorm1d(3).eval())
    assert assert_grad(norm.requires_grad_(False), x, reference=norm)


def test_a_keras_layer_may_be_the_reference_of_another():
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    x = keras.ops.convert_to_tensor(X.reshape(4, 3), "float32")
    f, same, other = (keras.layers.Dense(2, name) for name in ("tanh", "tanh", "sigmoid"))
    assert_grad(f, x, reference=same)
    assert check_grad(f, x, reference=other).verdict == "fail"


@pytest.mark.parametrize("scale", [1, 1e-3, 1e-6])
def test_a_lost_gradient_fails_however_small_its_input(scale):
    torch = pytest.importorskip("torch")
    x, bias = torch.tensor(X).bfloat16(), torch.tensor(scale * X).bfloat16()
    assert check_grad(lambda x, b: x + b.detach(), x, bias, reference=torch.add).verdict == "fail"


def test_a_half_precision_constant_sets_the_error_bars_too():
    torch = pytest.importorskip("torch")

    def f(x, weight):
        return (x.sigmoid() * weight).sum()

    assert assert_grad(f, torch.tensor(X).half(), torch.tensor(X).float(), wrt=1, reference=f)


def test_the_differences_of_a_reference_place_a_fault_at_the_given_point():
    x = np.array([0.6, 0.9, 1.2])
    report = check_grad(np.sin, x, vjp=lambda args, u: 2 * u * np.cos(args[0]), reference=np.sin)
    assert report.findings[0].message == "the derivative is wrong (for a random cotangent)"
