"""A seeded sample of each large test matrix, or all of it under ``make test-all``."""

import os
import random

EVERYTHING = os.environ.get("SOFTWARP_TEST_ALL") == "1"


def sample(cases, keep):
    cases = list(cases)
    if EVERYTHING or len(cases) <= keep:
        return cases
    return [cases[k] for k in sorted(random.Random(0).sample(range(len(cases)), keep))]
