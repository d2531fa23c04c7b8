"""Complex numbers, in each framework's convention, and half precision."""

import ml_dtypes
import numpy as np
import pytest

from softwarp.gradcheck import assert_grad, check_grad

X = np.array([0.5, -1.0, 2.0])
Z = X + 1j * np.array([1.5, 0.25, -0.75])


def square_vjp(args, u):
    return 2 * u * args[0].conj()


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_numpy_takes_the_convention_of_pytorch(dtype):
    z = Z.astype(dtype)
    assert_grad(np.square, z, vjp=square_vjp)
    assert_grad(lambda z: (z * z.conj()).real.sum(), z, grad=lambda z: 2 * z)
    assert check_grad(np.square, z, vjp=lambda args, u: 2 * u * args[0]).verdict == "fail"


def test_a_real_input_may_have_a_complex_output_and_needs_a_real_gradient():
    assert_grad(np.fft.fft, X, vjp=lambda args, u: 3 * np.fft.ifft(u).real)
    report = check_grad(np.fft.fft, X, vjp=lambda args, u: 3 * np.fft.ifft(u))
    assert "the gradient has dtype complex128, not float64" in str(report)


def test_python_complex_numbers_and_those_on_the_real_axis_are_inputs():
    assert_grad(lambda z: abs(z) ** 2, 1 + 2j, grad=lambda z: 2 * z)
    report = check_grad(np.square, X + 0j, vjp=lambda args, u: square_vjp(args, u).real + 0j)
    assert "wrong in the imaginary part" in str(report)


def test_a_complex_input_may_follow_a_real_one_of_odd_size(each_framework):
    x, z = each_framework.array(X), each_framework.array(Z)
    assert assert_grad(lambda x, z: (x * x, z * z), x, z)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_the_complex_derivatives_of_each_framework_pass(each_framework, dtype):
    math = each_framework.math
    z = each_framework.array(Z, dtype)
    assert assert_grad(lambda z: (z * math.conj(math.exp(z)), math.abs(z)), z, order=2)


def test_the_convention_of_another_framework_is_named(each_framework):
    math, z = each_framework.math, each_framework.array(Z)
    gradients = [lambda z: 2 * z, lambda z: 2 * math.conj(z)]
    own, other = gradients[:: -1 if each_framework.name == "jax" else 1]

    def energy(z):
        return math.abs(z[1]) ** 2 + math.abs(z[0]) ** 2 + math.abs(z[2]) ** 2

    assert_grad(energy, z, grad=own)
    (finding,) = check_grad(energy, z, grad=other).findings
    assert finding.pattern == "the complex conjugate of the measured gradient"
    assert "imaginary part" in finding.message
    assert finding.claimed == pytest.approx(complex(other(z)[finding.index[0]]).imag)


def test_a_given_complex_cotangent_arrives_as_it_was_given(each_framework):
    z, seen = each_framework.array(Z), []

    def vjp(args, u):
        seen.append(complex(u[0]))
        return u

    assert_grad(lambda z: z + 1, z, vjp=vjp, cotangents=z)
    assert Z[0] in seen


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_shows_gross_faults_in_each_framework(each_framework, dtype):
    x = each_framework.array(np.linspace(-2, 2, 40), dtype)
    for factor, verdict in (2, "pass"), (-2, "fail"), (1, "fail"), (0, "fail"):
        square = each_framework.operation(lambda x: x * x, lambda u, x, k=factor: k * u * x)
        assert check_grad(square, x).verdict == verdict, factor


@pytest.mark.parametrize("seed", range(6))
def test_a_lone_entry_passes_through_a_cast_to_bfloat16(seed):
    torch = pytest.importorskip("torch")
    assert_grad(torch.Tensor.bfloat16, torch.tensor(-8.4784), seed=seed)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_is_checked_in_numpy(dtype):
    x = X.astype(dtype)
    assert_grad(np.square, x, vjp=lambda args, u: (u + u) * args[0])
    assert check_grad(np.square, x, vjp=lambda args, u: -(u + u) * args[0]).verdict == "fail"


def test_an_infinite_slope_is_not_blamed_in_half_precision():
    torch = pytest.importorskip("torch")
    report = check_grad(torch.asin, torch.tensor([0.25, 1.0], dtype=torch.bfloat16))
    assert (report.verdict, "slope is infinite" in str(report)) == ("inconclusive", True)


def test_a_dtype_that_is_not_supported_is_named():
    with pytest.raises(TypeError, match="x is float8_e4m3fn; use one of bfloat16, float16"):
        check_grad(lambda x: x, X.astype(ml_dtypes.float8_e4m3fn), vjp=lambda args, u: u)
