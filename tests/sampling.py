"""A seeded sample of each large test matrix, or all of it under ``make test-all``."""

import ast
import inspect
import os
import random
from collections import Counter
from pathlib import Path

EVERYTHING = os.environ.get("SOFTWARP_TEST_ALL") == "1"


def sample(cases, keep):
    """Return `keep` of the cases, in their order, or more if the axes need them.

    A tuple or a dict has one axis per entry, and the sample has every value of every axis. The
    names of the calling file and test seed it, so each test has its own, the same in every run.
    """
    cases = list(cases)
    if not cases:
        raise ValueError("sample: there are no cases, so the test would check nothing")
    if EVERYTHING or len(cases) <= keep:
        return cases

    values = [_values_of(case) for case in cases]
    uses = Counter(dict.fromkeys(set().union(*values), 0))

    def staleness(k):
        counts = [uses[value] for value in values[k]]
        return -counts.count(0), sum(counts)

    rest, chosen = list(range(len(cases))), []
    random.Random(_name_of(inspect.currentframe().f_back)).shuffle(rest)
    while len(chosen) < keep or not all(uses.values()):
        chosen.append(min(rest, key=staleness))
        rest.remove(chosen[-1])
        uses.update(values[chosen[-1]])
    return [cases[k] for k in sorted(chosen)]


def _values_of(case):
    """Pairs of an axis and a value. A value is known by its repr, as not all have a hash."""
    if isinstance(case, tuple):
        case = dict(enumerate(case))
    return (
        {(axis, repr(value)) for axis, value in case.items()} if isinstance(case, dict) else set()
    )


def _name_of(caller):
    """The file, and the function that the call is in or decorates, or else its statement."""
    path = Path(caller.f_globals["__file__"])
    source = path.read_text()
    node = next(node for node in ast.parse(source).body if node.end_lineno >= caller.f_lineno)
    return f"{path.name}:{getattr(node, 'name', None) or ast.get_source_segment(source, node)}"
