"""Every wrong function is caught and no right one is blamed, whatever the seed or the library."""

import pytest

from gradcheck.bridges import BRIDGES
from gradcheck.cases import EVERY
from sampling import EVERYTHING, sample
from softwarp.gradcheck import check_grad


def named(cases):
    return [pytest.param(case, dtype, id=f"{case.name}-{dtype}") for case, dtype in cases]


@pytest.mark.parametrize("seed", range(2 if EVERYTHING else 1))
@pytest.mark.parametrize(("case", "dtype"), named(sample(EVERY, 250)))
def test_a_numpy_function_gets_its_verdict(case, dtype, seed):
    f, vjp, args = case.make(seed, dtype)
    report = check_grad(f, *args, vjp=vjp, seed=seed)
    assert report.verdict in case.verdicts, report
    if case.verdicts == ("inconclusive",):
        assert "not differentiable" in str(report)


def assert_verdict_in_float32(name, seed):
    (case,) = (case for case, dtype in EVERY if (case.name, dtype) == (name, "float32"))
    f, vjp, args = case.make(seed, "float32")
    assert check_grad(f, *args, vjp=vjp, seed=seed).verdict in case.verdicts, seed


# Each of these needs one of the checker's safeguards on a few seeds only.
DELICATE = {
    "fast_wave": "f misrounds its input",
    "gradient_from_a_rounded_result": "the gradient's own rounding",
    "logistic_map_one_per_mille": "a doubt that keeps coming",
    "mixed_scales_summed": "a second opinion",
    "ranked_among_many_ties": "moving one entry of a kink alone",
    "underflow": "the error of a subnormal result",
}


@pytest.mark.parametrize("name", DELICATE)
def test_a_delicate_function_gets_its_verdict_on_many_seeds(name):
    for seed in range(20):
        assert_verdict_in_float32(name, seed)


@pytest.mark.parametrize(("name", "seed"), [("sine_of_huge", 89), ("ripple", 311)])
def test_a_wave_that_is_faster_than_the_last_place_is_no_wrong_kink(name, seed):
    assert_verdict_in_float32(name, seed)


@pytest.mark.parametrize("seed", [343, 517, 729])
def test_steps_widen_until_they_see_through_a_rounded_term(seed):
    assert_verdict_in_float32("residual_around_a_rounded_branch", seed)


@pytest.mark.parametrize("seed", [112, 426, 1655])
def test_small_entries_of_unlike_size_are_judged_apart(seed):
    assert_verdict_in_float32("residual_around_a_rounded_branch", seed)


@pytest.mark.parametrize("seed", [2400, 2401, 2568, 3740])
def test_outputs_that_meet_their_stairs_in_turn_are_no_ripple(seed):
    assert_verdict_in_float32("residual_around_a_rounded_branch", seed)


PORTABLE = [(case, dtype) for case, dtype in EVERY if case.portable]


# Positions are sampled, as a sample of the pairs would have every function.
@pytest.mark.parametrize("framework", BRIDGES)
@pytest.mark.parametrize(
    ("case", "dtype"), named(PORTABLE[k] for k in sample(range(len(PORTABLE)), 8))
)
def test_a_custom_operation_gets_its_verdict(case, dtype, framework):
    pytest.importorskip(framework)
    with BRIDGES[framework](*case.make(0, dtype)) as (f, args):
        report = check_grad(f, *args)
    assert report.verdict in case.verdicts, report
