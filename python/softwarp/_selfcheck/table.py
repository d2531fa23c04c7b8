"""What ``python -m softwarp check`` runs and prints."""

import time
import traceback
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import softwarp as sw
from softwarp._core import DEFAULTS
from softwarp._core.options import METRIC_NAMES
from softwarp._selfcheck.backends import LIBRARIES, Backend
from softwarp._selfcheck.cases import GENERAL, cases
from softwarp.gradcheck import Report

_ROW = "{:<15} {:<8} {:>6} {:>10} {:>7}  {}"
_DTYPES = "float32", "float64"


def run(libraries: Sequence[str]) -> bool:
    """Check these libraries, or all that are installed, and return whether everything passed."""
    info = sw.build_info()
    cuda = "available" if info["cuda_available"] else "not available"
    print(f"softwarp {info['version']}, {info['isa']}, {info['threads']} threads, CUDA {cuda}")
    print(_ROW.format("back end", "dtype", "checks", "resolution", "seconds", "verdict"))
    faults: list[str] = []
    for library in libraries or filter(find_spec, LIBRARIES):
        try:
            backends = list(LIBRARIES[library]())
            for backend in backends:
                for dtype in _DTYPES:
                    faults += _row(backend, dtype)
            if not backends:
                print(_ROW.format(library, "", 0, "", "", "no device"))
        except Exception:
            print(_ROW.format(library, "", "", "", "", "error"))
            faults.append(f"{library}:\n{traceback.format_exc()}")
    for fault in faults:
        print(f"\n{fault}")
    return not faults


def _reports(backend: Backend, dtype: str) -> Iterator[tuple[str, Report]]:
    if backend.own_cases is not None:
        for name, case in backend.own_cases.items():
            yield name, backend.check(case, dtype)
        return
    everything = cases()
    if backend.autodiff:  # The kernels are those checked below, so this is about the adapter.
        yield "soft_dtw", backend.check(everything["soft_dtw"], dtype, 1 + (dtype == "float64"))
        yield "divergence", backend.check(everything["divergence"], dtype)
        yield "soft_dtw_from_cost", backend.check(everything["soft_dtw_from_cost"], dtype)
        yield "soft_dtw, weighted", backend.check(cases(**GENERAL["weighted"])["soft_dtw"], dtype)
        return
    for name, case in everything.items():
        if case.vjp is not None:
            yield name, backend.check(case, dtype)
    for metric in METRIC_NAMES:
        if metric != DEFAULTS["metric"]:
            yield f"soft_dtw, {metric}", backend.check(cases(metric)["soft_dtw"], dtype)
    for kind, options in GENERAL.items():
        for name in "soft_dtw_value_and_grad", "derivative_from_cost":
            yield f"{name}, {kind}", backend.check(cases(**options)[name], dtype)


def _row(backend: Backend, dtype: str) -> list[str]:
    start = time.perf_counter()
    reports = dict(_reports(backend, dtype))
    verdicts = {report.verdict for report in reports.values()}
    verdict = next(worst for worst in ("fail", "inconclusive", "pass") if worst in verdicts)
    resolution = max(report.resolution or 0.0 for report in reports.values())
    seconds = time.perf_counter() - start
    row = backend.name, dtype, len(reports), f"{resolution:.0e}", f"{seconds:.1f}", verdict
    print(_ROW.format(*row), flush=True)
    return [
        f"{backend.name}, {dtype}, {name}:\n{report}"
        for name, report in reports.items()
        if report.verdict != "pass"
    ]
