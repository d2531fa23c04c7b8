"""Score check_grad, torch.autograd.gradcheck and jax.test_util.check_grads on the same functions.

    python bench/checker.py [--seeds 3] [--only softwarp]

The functions are those of tests/gradcheck. Every checker runs with its default settings, at first
order in reverse mode; the other two get each function as an opaque custom operation. The faults
that such a wrapper would mask, by copying or casting, are left out for all three, and so are
inputs of over 1,000 entries; `--only softwarp` scores every function.
"""

import argparse
import collections
import pathlib
import sys
import warnings

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "tests"))

from gradcheck.bridges import in_jax, in_torch
from gradcheck.cases import EVERY
from softwarp.gradcheck import check_grad

# torch.autograd.gradcheck builds the whole Jacobian, in fast_mode too once it fails.
LARGE = 1000


def by_softwarp(f, vjp, args, seed):
    return check_grad(f, *args, vjp=vjp, seed=seed).verdict


def by_torch(f, vjp, args, seed):
    import torch

    torch.manual_seed(seed)
    with in_torch(f, vjp, args) as (operation, tensors):
        torch.autograd.gradcheck(operation, tensors)


def by_jax(f, vjp, args, seed):
    import jax.test_util

    with in_jax(f, vjp, args) as (operation, arrays):
        jax.test_util.check_grads(operation, arrays, order=1, modes=["rev"])


def raising_fails(checker):
    def verdict(*arguments):
        try:
            checker(*arguments)
        except ImportError:
            raise
        except Exception:
            return "fail"
        return "pass"

    return verdict


CHECKERS = {"softwarp": by_softwarp, "torch": raising_fails(by_torch), "jax": raising_fails(by_jax)}
GROUPS = {
    ("fail",): "wrong",
    ("pass",): "right",
    ("fail", "inconclusive"): "wrong, under rounding",
    ("pass", "inconclusive"): "right, under rounding",
    ("inconclusive",): "not differentiable",
}


def is_comparable(case, dtype):
    return case.portable and sum(x.size for x in case.make(0, dtype)[2]) <= LARGE


def score(name, cases, seeds):
    counts, misses = collections.defaultdict(collections.Counter), collections.Counter()
    for case, dtype in cases:
        for seed in range(seeds):
            verdict = CHECKERS[name](*case.make(seed, dtype), seed)
            counts[case.verdicts, dtype][verdict] += 1
            if verdict not in case.verdicts:
                misses[f"{case.name} {dtype}: {verdict}"] += 1
    return counts, misses


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=CHECKERS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [each for each in EVERY if options.only == "softwarp" or is_comparable(*each)]
    for name in [options.only] if options.only else CHECKERS:
        counts, misses = score(name, cases, options.seeds)
        print(f"\n{f'{name}, {options.seeds} seeds':32}{'pass':>8}{'fail':>8}{'inconclusive':>14}")
        for verdicts, group in GROUPS.items():
            for dtype in ("float32", "float64"):
                row = counts[verdicts, dtype]
                print(f"{group:23}{dtype:9}{row['pass']:8}{row['fail']:8}{row['inconclusive']:14}")
        if name == "softwarp":
            for miss, count in misses.items():
                print(f"unexpected, {count} of {options.seeds}: {miss}")


if __name__ == "__main__":
    main()
