"""Each public name stays, and each parameter keeps its name, kind, order and default.

In 0.1.0/signatures.txt a default of ``...`` is any default. What ``**options`` takes may stay there
or become parameters: test_options.py holds it either way.
"""

import importlib
import inspect
import pkgutil
from importlib import metadata
from inspect import Parameter

import numpy as np
import pytest

import softwarp as sw
from release.record import FILES

POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD, Parameter.VAR_POSITIONAL


def parse(text):
    return inspect.signature(eval(f"lambda {text}: None"))


def released():
    """Return the parameters of each name, as text."""
    lines = (FILES / "signatures.txt").read_text().splitlines()
    return dict(line.removesuffix(")").split("(", 1) for line in lines)


def breaks(old, new):
    """Return how a call that fits the old signature could go wrong with the new one."""
    old, new = old.parameters, new.parameters
    old = {name: was for name, was in old.items() if was.kind is not was.VAR_KEYWORD}
    faults = []
    if [name for name in new if name in old] != [name for name in old if name in new]:
        faults.append("the order has changed")
    for name, was in old.items():
        if name not in new:
            faults.append(f"{name} is gone")
        elif new[name].kind is not was.kind:
            faults.append(f"{name} is of another kind")
        elif was.kind in POSITIONAL and list(new).index(name) != list(old).index(name):
            faults.append(f"{name} has moved")
        elif was.default is ...:
            if new[name].default is was.empty:
                faults.append(f"{name} is required")
        elif repr(new[name].default) != repr(was.default):
            faults.append(f"{name} has another default")
    for name, added in new.items():
        variadic = added.kind in (added.VAR_POSITIONAL, added.VAR_KEYWORD)
        if name not in old and added.default is added.empty and not variadic:
            faults.append(f"{name} is new and required")
    return faults


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", released())


def test_a_signature_takes_the_same_calls(name):
    old, new = parse(released()[name]), inspect.signature(pkgutil.resolve_name(name))
    assert breaks(old, new) == []


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("a, b=1, *, c=2.0", True),
        ("a, b=1, d=0, *, e=0, c=2.0", True),
        ("a, b=1, *, c=2.0, **options", True),
        ("a, b=1", False),
        ("z, b=1, *, c=2.0", False),
        ("a, d=0, b=1, *, c=2.0", False),
        ("a, *, b=1, c=2.0", False),
        ("a, b=True, *, c=2.0", False),
        ("a, b, *, c=2.0", False),
        ("a, b=1, *, c=2.0, d", False),
    ],
)
def test_only_optional_parameters_may_be_added(new, fits):
    assert (breaks(parse("a, b=1, *, c=2.0"), parse(new)) == []) == fits


def test_each_module_exports_the_same_names():
    for name in released():
        module, member = name.split(":")
        assert member.split(".")[0] in importlib.import_module(module).__all__
    assert "bands" in sw.__all__


def test_the_package_describes_itself_under_the_same_keys():
    info = sw.build_info()
    assert info["version"] == sw.__version__
    assert info.keys() >= {"isa", "available_isas", "threads"}
    assert info.keys() >= {"cuda_built", "cuda_available", "cuda_unavailable_reason"}


def test_the_extras_keep_their_names():
    extras = set(metadata.metadata("softwarp").get_all("Provides-Extra"))
    assert extras >= {"torch", "jax", "tensorflow", "keras"}
    assert extras >= {"barycenter", "estimators", "progress", "plot"}


def test_a_report_and_its_findings_have_the_same_attributes():
    def square(x):
        return (x**2).sum()

    right = sw.check_grad(square, np.array([3.0]), grad=lambda x: 2 * x)
    assert isinstance(right, sw.gradcheck.Report)
    assert (bool(right), right.verdict, right.findings, right.notes) == (True, "pass", [], [])
    assert "square" in right.name
    assert right.calls > 0
    assert right.resolution < 1e-6

    wrong = sw.check_grad(square, np.array([3.0]), grad=lambda x: x)
    assert (bool(wrong), wrong.verdict, wrong.resolution) == (False, "fail", None)
    found = wrong.findings[0]
    assert isinstance(found, sw.gradcheck.Finding)
    assert (found.verdict, found.order, found.input, found.index) == ("fail", 1, "x", (0,))
    assert (found.claimed, found.measured, found.error) == pytest.approx((3, 6, 0), abs=1e-6)
    assert found.mode == "reverse"
    assert isinstance(found.message, str)
    assert isinstance(found.pattern, str)
