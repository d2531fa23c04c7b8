"""PyTorch's operator database: no right gradient is blamed, and no planted fault slips through."""

import pytest

from sampling import EVERYTHING, sample
from softwarp.gradcheck import check_grad

torch = pytest.importorskip("torch")

from gradcheck import opinfo  # noqa: E402
from gradcheck.opinfo import FORWARD_BUGS, SKIPPED, UNMEASURABLE  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


def operators(*dtypes):
    names = [name for name in opinfo.OPERATORS if name not in SKIPPED]
    return [(name, dtype) for name in names for dtype in dtypes if opinfo.supports(name, dtype)]


def at(cases, positions):
    """Positions are sampled, as a sample of the pairs would have every operator."""
    return [pytest.param(*cases[k], id="-".join(map(str, cases[k]))) for k in positions]


def numbered(name, dtype):
    """Each sample with its number, which is also its seed."""
    samples = [(k, each) for k, each in enumerate(opinfo.samples(name, dtype)) if each.variables]
    return samples if EVERYTHING else opinfo.few(samples)


REAL, COMPLEX = operators("float64", "float32"), operators("complex128")


@pytest.mark.parametrize(
    ("name", "dtype"),
    at(REAL, sample(range(len(REAL)), 120)) + at(COMPLEX, sample(range(len(COMPLEX)), 30)),
)
def test_a_right_gradient_is_not_blamed(name, dtype):
    modes = "reverse" if name in FORWARD_BUGS else None
    measurable = dtype != "float32" and name not in UNMEASURABLE
    for seed, each in numbered(name, dtype):
        report = check_grad(each.f, *each.tensors, seed=seed, modes=modes)
        assert report.verdict == "pass" if measurable else report.verdict != "fail", (seed, report)


@pytest.mark.parametrize(("name", "dtype"), at(REAL, sample(range(len(REAL)), 60)))
def test_no_planted_fault_passes_outside_the_resolution(name, dtype):
    faults = list(opinfo.FAULTS)
    for count, (seed, each) in enumerate(numbered(name, dtype)):
        # The first samples get every fault, and the hundreds that some operators have one each.
        for fault in faults if count < 3 else [faults[count % len(faults)]]:
            if spoiled := opinfo.plant(each, fault, seed):
                report = check_grad(spoiled.f, *spoiled.tensors, seed=seed, modes="reverse")
                assert not report or spoiled.is_within(report), (seed, fault, report)


@pytest.mark.parametrize("name", ["__rmod__", "logcumsumexp", "native_layer_norm", "round"])
def test_the_operators_that_need_an_excuse_are_always_run(name):
    for seed, each in enumerate(opinfo.samples(name, "float32")):
        report = check_grad(each.f, *each.tensors, seed=seed, modes="reverse")
        assert report.verdict != "fail", (seed, report)


@pytest.mark.parametrize("name", SKIPPED)
def test_an_operator_is_left_out_only_if_pytorch_leaves_it_out(name):
    assert opinfo.is_skipped_by_pytorch(name)


@pytest.mark.parametrize("name", [name for name in SKIPPED if name != "grid_sampler_3d"])
def test_what_pytorch_skips_for_a_cause_does_not_pass(name):
    reports = (check_grad(each.f, *each.tensors) for each in opinfo.samples(name, "float64"))
    assert not all(reports)


@pytest.mark.parametrize("name", FORWARD_BUGS)
def test_the_bugs_in_forward_mode_are_found(name):
    samples = opinfo.samples(name, "float64")
    reports = [check_grad(each.f, *each.tensors, seed=k) for k, each in enumerate(samples)]
    assert {finding.mode for report in reports for finding in report.findings} == {"forward"}


def test_the_forward_mode_of_logcumsumexp_is_wrong_on_paper():
    x, direction = torch.tensor([0.0, 1000.0]).double(), torch.tensor([1.0, 0.0]).double()
    tangent = torch.func.jvp(lambda x: x.logcumsumexp(0), (x,), (direction,))[1]
    assert tangent[0] != 1  # The first output is x[0].


def test_the_forward_mode_of_cholesky_inverse_is_wrong_on_paper():
    factor, above = torch.tensor([[2.0, 0.0], [1.0, 3.0]]), torch.tensor([[0.0, 1.0], [0.0, 0.0]])
    assert torch.equal(torch.cholesky_inverse(factor + above), torch.cholesky_inverse(factor))
    assert torch.func.jvp(torch.cholesky_inverse, (factor,), (above,))[1].any()
