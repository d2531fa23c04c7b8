"""The sample covers each axis, is the same in every run, and differs between tests."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

import sampling
from sampling import sample

AXES = range(7), ["soft", "hard", None], [[1], [1, 2]]

SCRIPT = """
import itertools
from sampling import sample

CASES = list(itertools.product("abcdefgh", range(9)))

def printing(cases):
    print(cases)
    return lambda function: function

@printing(sample(CASES, 1))
def first(): ...

@printing(sample(CASES, 1))
def second(): ...

def third():
    print(sample(CASES, 1))

third()
print(sample(CASES, 1))
"""


@pytest.fixture(autouse=True)
def sampled(monkeypatch):
    monkeypatch.setattr(sampling, "EVERYTHING", False)


@pytest.mark.parametrize(("keep", "size"), [(1, 7), (20, 20), (99, 42)])
def test_tuples_cover_each_axis_and_keep_their_order(keep, size):
    cases = list(itertools.product(*AXES))
    chosen = sample(iter(cases), keep)
    assert len(chosen) == size
    assert chosen == [case for case in cases if case in chosen]
    for values, taken in zip(AXES, zip(*chosen, strict=True), strict=True):
        assert [value for value in values if value not in taken] == []


def test_dicts_cover_each_key_and_a_rare_value():
    cases = [{"n": n, "band": band} for n in range(5) for band in range(3)] + [{"gamma": 0}]
    chosen = sample(cases, 1)
    assert len(chosen) == 6
    assert set().union(*map(dict.items, chosen)) == set().union(*map(dict.items, cases))


@pytest.mark.parametrize("cases", [range(50), ["one", "two", "three", "four"]], ids=str)
def test_scalars_and_strings_have_no_axes(cases):
    chosen = sample(cases, 3)
    assert len(chosen) == len(set(chosen) & set(cases)) == 3


def test_everything_is_kept_on_request(monkeypatch):
    monkeypatch.setattr(sampling, "EVERYTHING", True)
    assert sample(range(50), 1) == list(range(50))


def test_no_cases_are_refused():
    with pytest.raises(ValueError, match=r"^sample: there are no cases"):
        sample([], 1)


def test_a_sample_depends_on_its_test_and_not_on_the_process_folder_or_line(tmp_path):
    def samples(number):
        script = tmp_path / str(number) / "script.py"
        script.parent.mkdir()
        script.write_text("\n" * number + SCRIPT)
        settings = {"PYTHONHASHSEED": str(number), "SOFTWARP_TEST_ALL": ""}
        environment = os.environ | settings | {"PYTHONPATH": str(Path(__file__).parent)}
        printed = subprocess.check_output([sys.executable, script], env=environment, text=True)
        return printed.splitlines()

    first = samples(1)
    assert len(set(first)) == 4
    assert samples(9) == first
