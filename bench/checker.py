"""Score check_grad beside torch.autograd.gradcheck on PyTorch's operator database, and time both.

    python bench/checker.py scores        # float64, three samples of each operator
    python bench/checker.py speed         # a million entries, against fast_mode=True
    python bench/checker.py collection --seeds 100

Both checkers have their default settings, except that gradcheck is told which operators jitter and
neither is asked for a forward mode that is known to be wrong. `collection` runs the hard functions
of tests/gradcheck on more seeds than the tests do, and lists each unexpected verdict.
"""

import argparse
import collections
import pathlib
import sys
import timeit
import warnings

import torch
from torch.autograd.gradcheck import GradcheckError

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "tests"))

from gradcheck import opinfo
from gradcheck.cases import EVERY
from softwarp.gradcheck import check_grad

# gradcheck builds the whole Jacobian, with two calls for each entry.
MOST_ENTRIES = 2000


def by_softwarp(name, sample, seed):
    modes = "reverse" if name in opinfo.FORWARD_BUGS else None
    report = check_grad(sample.f, *sample.tensors, seed=seed, modes=modes)
    if report and isinstance(sample, opinfo.Spoiled) and not sample.is_within(report):
        return "pass outside the resolution"
    return report.verdict


def by_pytorch(name, sample, seed):
    def f(*tensors):
        outputs = torch.utils._pytree.tree_leaves(sample.f(*tensors))
        return tuple(y for y in outputs if isinstance(y, torch.Tensor))

    torch.manual_seed(seed)
    jitter = opinfo.OPERATORS[name].gradcheck_nondet_tol
    try:
        torch.autograd.gradcheck(f, sample.tensors, nondet_tol=jitter)
    except GradcheckError:
        return "fail"
    except Exception:
        return "raise"
    return "pass"


def runs():
    """Each sample as it is, and with each fault, for the operators that PyTorch itself checks."""
    for name in opinfo.OPERATORS:
        if opinfo.supports(name, "float64") and not opinfo.is_skipped_by_pytorch(name):
            small = [
                each
                for each in opinfo.samples(name, "float64")
                if each.variables and sum(x.numel() for x in each.tensors) <= MOST_ENTRIES
            ]
            for seed, sample in enumerate(opinfo.few(small)):
                yield "right", name, sample, seed
                for fault in opinfo.FAULTS:
                    if spoiled := opinfo.plant(sample, fault, seed):
                        yield fault, name, spoiled, seed


def scores(_):
    counts, names = collections.defaultdict(collections.Counter), set()
    for kind, name, sample, seed in runs():
        names.add(name)
        for checker in by_softwarp, by_pytorch:
            counts[kind, checker.__name__][checker(name, sample, seed)] += 1
    print(f"{len(names)} operators")
    for (kind, checker), verdicts in counts.items():
        print(f"{kind:12}{checker:14}{verdicts.total():6} runs: {dict(verdicts.most_common())}")


def speed(_):
    torch.manual_seed(0)
    x, weights = torch.randn(2, 1000, 1000, dtype=torch.float64)
    x = x.clone().requires_grad_()
    functions = {
        "sum of squares": lambda x: (x * x).sum(),
        "x * x": lambda x: x * x,
        "sin": torch.sin,
        "relu": torch.relu,
        "softmax": lambda x: x.softmax(-1),
        "layer norm": lambda x: torch.nn.functional.layer_norm(x, (1000,)),
        "dense layer": lambda x: (x @ weights / 30).tanh(),
    }

    def seconds(check, f, **options):
        assert check(f, x, **options)
        return timeit.timeit(lambda: check(f, x, **options), number=1)

    for name, f in functions.items():
        # Taking turns lets both meet the same load on the machine.
        turns = [
            (seconds(check_grad, f), seconds(torch.autograd.gradcheck, f, fast_mode=True))
            for _ in range(7)
        ]
        ours, theirs = map(min, zip(*turns, strict=True))
        print(f"{name:16}{ours:6.2f} s {ours / theirs:6.1f} times gradcheck(fast_mode=True)")


def collection(options):
    misses = collections.Counter()
    for case, dtype in EVERY:
        for seed in range(options.seeds):
            f, vjp, args = case.make(seed, dtype)
            if (verdict := check_grad(f, *args, vjp=vjp, seed=seed).verdict) not in case.verdicts:
                misses[f"{case.name}, {dtype}: {verdict}"] += 1
    print(f"{misses.total()} unexpected verdicts in {len(EVERY) * options.seeds} runs")
    for miss, count in misses.items():
        print(f"{count:4} {miss}")


def main():
    parts = {part.__name__: part for part in (scores, speed, collection)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[options.part](options)


if __name__ == "__main__":
    main()
