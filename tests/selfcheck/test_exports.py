import itertools

import pytest

import softwarp as sw
from reference import METRICS
from sampling import sample
from softwarp._selfcheck.backends import LIBRARIES, instruction_set
from softwarp._selfcheck.cases import cases

NOT_DIFFERENTIABLE = {
    "Moves",
    "assert_grad",
    "bands",
    "barycenter",
    "best_path",
    "best_path_from_cost",
    "build_info",
    "check_grad",
    "get_include",
    "search",
}
NO_METRIC = {"softmin", "softmin_weights"} | {name for name in cases() if "from_cost" in name}
ISAS = sw.build_info()["available_isas"]


def variants(name):
    return itertools.product(
        METRICS[:1] if name in NO_METRIC else METRICS, ["float32", "float64"], ISAS
    )


def check(library, name, metric, dtype, isa):
    backend = next(LIBRARIES[library]())._replace(setting=lambda: instruction_set(isa))
    report = backend.check(cases(metric)[name], dtype)
    assert report.verdict == "pass", str(report)


def test_every_export_has_a_check():
    assert set(sw.__all__) - NOT_DIFFERENTIABLE == set(cases())


@pytest.mark.parametrize(
    "case",
    [
        (name, *rest)
        for name, case in cases().items()
        if case.vjp
        for rest in sample(variants(name), 5)
    ],
    ids="-".join,
)
def test_explicit_gradients_pass_the_checker(case):
    check("numpy", *case)


@pytest.mark.parametrize(
    "case",
    [
        (name, *rest)
        for name, case in cases().items()
        if not case.vjp
        for rest in sample(variants(name), 4)
    ],
    ids="-".join,
)
def test_what_only_a_framework_differentiates_passes_the_checker(case):
    check("torch", *case)


def test_no_differentiable_function_is_left_out_of_the_tests_of_sharding():
    from adapters.test_jax_sharding import FUNCTIONS

    assert FUNCTIONS.keys() == cases().keys()
