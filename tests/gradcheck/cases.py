"""The whole collection, one entry per case and dtype."""

from gradcheck import compound, edges, right, wrong  # noqa: F401  (importing registers cases)
from gradcheck.collection import CASES

EVERY = [(case, dtype) for case in CASES.values() for dtype in case.dtypes]
