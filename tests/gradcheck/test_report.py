"""What a report says, and what it costs."""

import subprocess
import sys

import numpy as np
import pytest

from gradcheck.cases import EVERY
from gradcheck.collection import relu, softmax, softmax_vjp, with_entry
from softwarp.gradcheck import assert_grad, check_grad


def check(name, dtype="float64"):
    f, vjp, args = next(case for case, _ in EVERY if case.name == name).make(0, dtype)
    return check_grad(f, *args, vjp=vjp)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cut_but_for_the_last_step", "zero except at the last step"),
        ("sign", "wrong sign"),
        ("factor_summed", "half the measured value"),
        ("one_per_mille", "1.001 times the measured value"),
        ("transposed_gradient", "transpose"),
        ("reversed_summed", "reversed along axis 0"),
        ("ignored_cotangent", "the cotangent is ignored"),
        ("summed_cotangent", "only on the sum of the cotangent"),
        ("clipped_cotangent", "not linear in the cotangent"),
        ("swapped_inputs", "swapped"),
        ("dropped_input", "zero everywhere"),
        ("last_entry_missed", "index [256]"),
        ("broadcast_not_reduced", "shape (3, 4), not (4,); is a sum over broadcast axes missing?"),
        ("gradient_of_another_dtype", "the gradient has dtype"),
        ("value_overwritten", "a result is overwritten by the next call"),
        ("gradient_overwritten", "a gradient is overwritten by the next call"),
        ("gradient_accumulates", "the gradient is not repeatable"),
        ("slope_cached_by_shape", "at a point near the given one"),
        ("f_mutates_its_input", "f mutates its input x"),
        ("vjp_mutates_its_input", "the gradient mutates its input"),
        ("vjp_mutates_its_cotangent", "the gradient mutates its cotangent"),
        ("dropout", "not repeatable (random"),
        ("nan", "index [2]: the gradient is NaN"),
        ("gradient_in_the_padding", "index [4]: the input is nan"),
        ("abs_at_zero_summed", "index [2]: f is not differentiable here: it has a kink"),
        ("floor_at_a_step", "index [1]: f is not differentiable here: it jumps"),
        ("root_of_zero", "index [0]: f is not differentiable here: its slope is infinite"),
        ("wrong_on_a_kink_summed", "outside the slopes nearby"),
        ("flipped_under_an_offset", "the rounding of f hides its slope"),
    ],
)
def test_the_report_names_the_cause(name, words, dtype):
    assert words in str(check(name, dtype))


def test_a_finding_gives_the_true_and_the_claimed_derivative_of_a_scalar():
    x = np.array([[0.5, 1.0], [1.5, 2.0]])
    report = check_grad(
        lambda x: np.sin(x).sum(), x, grad=lambda x: with_entry(np.cos(x), (1, 0), 7)
    )
    (finding,) = report.findings
    assert (finding.order, finding.input, finding.index) == (1, "x", (1, 0))
    assert finding.claimed == pytest.approx(7)
    assert abs(finding.measured - np.cos(1.5)) <= finding.error < 1e-2
    assert report.resolution is None
    assert not report


def test_a_factor_near_one_and_a_negative_zero_are_written_plainly():
    x = np.array([1.0, 2.0])
    report = check_grad(lambda x: x @ x, x, grad=lambda x: 2.00006 * x)
    assert report.findings[0].pattern == "1.00003 times the measured value"
    for seed in range(4):
        assert "claimed    0\n" in str(
            check_grad(lambda x: x @ x, x, grad=lambda x: -0.0 * x, seed=seed)
        )


def test_a_gradient_of_the_last_step_alone_is_named_though_that_is_wrong_too():
    report = check_grad(
        lambda x: x.sum() ** 2, np.arange(1.0, 9), grad=lambda x: with_entry(0 * x, -1, 1)
    )
    assert report.findings[0].pattern == "zero except at the last step"


@pytest.mark.parametrize("error", [1e-7, 1e-6, 1e-5, 1e-4])
def test_a_pass_never_claims_a_resolution_finer_than_the_true_error(error):
    x = np.linspace(-1, 1, 9, dtype=np.float32)
    report = check_grad(
        lambda x: 100 + np.sin(x), x, vjp=lambda args, u: u * np.cos(args[0]) * (1 + error)
    )
    assert error <= report.resolution < 1e-2
    assert f"PASS, resolution {report.resolution:.1e}" in str(report)


LARGE = {
    "sum": (lambda x: np.sin(x).sum(), lambda u, x: u * np.cos(x)),
    "relu": (relu, lambda u, x: u * (x > 0)),
    "softmax": (softmax, softmax_vjp),
    "log": (lambda x: np.log(np.abs(x)), lambda u, x: u / x),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", LARGE)
def test_ten_thousand_entries_take_few_calls_and_one_bad_one_is_named(name, seed):
    rng = np.random.default_rng(seed)
    x, spot = rng.standard_normal((100, 100)), tuple(rng.integers(100, size=2))
    f, vjp = LARGE[name]
    seen = []

    def counted(x):
        seen.append(None)
        return f(x)

    def spoiled(args, u):
        gradient = vjp(u, *args)
        gradient[spot] += 0.1 * np.sqrt(np.square(gradient).mean())
        return gradient

    report = assert_grad(counted, x, vjp=lambda args, u: vjp(u, *args), seed=seed)
    assert report.calls == len(seen) <= 60
    seen.clear()
    report = check_grad(counted, x, vjp=spoiled, seed=seed)
    assert report.findings[0].index == spot
    assert report.calls == len(seen) <= 200


def test_assert_grad_raises_the_report():
    with pytest.raises(AssertionError, match=r"(?s)FAIL.*order 1.*input x.*twice the measured"):
        assert_grad(lambda x: x @ x, np.ones(2), grad=lambda x: 4 * x, allow_inconclusive=True)


def test_assert_grad_lets_inconclusive_through_only_when_told():
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        assert_grad(np.abs, 0.0, grad=np.sign)
    assert assert_grad(np.abs, 0.0, grad=np.sign, allow_inconclusive=True).verdict == "inconclusive"


def test_a_seed_fixes_the_report():
    reports = [
        str(check_grad(np.sin, np.ones(4), vjp=lambda args, u: u, seed=seed)) for seed in (1, 1, 2)
    ]
    assert reports[0] == reports[1] != reports[2]


@pytest.mark.parametrize("factor", [1, 2])
def test_the_plot_has_measured_across_and_claimed_up(factor):
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib import pyplot

    ax = check_grad(lambda x: x @ x, np.arange(1.0, 5), grad=lambda x: factor * 2 * x).plot()
    measured, claimed = (np.array(data, float) for data in ax.containers[0].lines[0].get_data())
    pyplot.close(ax.figure)
    assert len(claimed) > 1
    np.testing.assert_allclose(claimed, factor * measured, rtol=1e-6)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("measured", "claimed")


def test_plot_names_the_extra_when_matplotlib_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"softwarp\[plot\]"):
        check("sine").plot()


def test_a_numpy_check_imports_no_framework():
    script = (
        "import sys, math; from softwarp.gradcheck import assert_grad;"
        "assert_grad(math.sin, 1.0, grad=math.cos);"
        "print({'torch', 'jax', 'tensorflow', 'keras', 'cupy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
