"""What a check found, as data and as text."""

import textwrap
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Finding:
    """One reason why a check did not pass.

    Attributes
    ----------
    verdict : {"fail", "inconclusive"}
        What this finding alone would make of the check.
    message : str
        What happened.
    order : int
        The order of the derivative.
    mode : str or None
        The mode at fault, such as ``"reverse"`` or ``"forward over reverse"``.
    input : str or None
        The name of the input, such as ``"x"`` or ``"params['w']"``.
    index : tuple of int or None
        The entry of that input.
    claimed, measured, error : float or None
        The derivative there by the code and by differences or the reference, and the error bar.
    pattern : str or None
        How the claimed gradient relates to the measured one, where a relation was seen.

    Examples
    --------
    >>> import numpy as np
    >>> from softwarp.gradcheck import check_grad
    >>> report = check_grad(lambda x: (x**2).sum(), np.array([3.0]), grad=lambda x: x)
    >>> finding = report.findings[0]
    >>> finding.input, finding.index, round(finding.claimed, 6), round(finding.measured, 6)
    ('x', (0,), 3.0, 6.0)
    """

    verdict: Verdict
    message: str
    order: int = 1
    mode: str | None = None
    input: str | None = None
    index: tuple[int, ...] | None = None
    claimed: float | None = None
    measured: float | None = None
    error: float | None = None
    pattern: str | None = None

    def __str__(self) -> str:
        place = [f"order {self.order}"]
        if self.mode:
            place.append(f"{self.mode} mode")
        if self.input:
            place.append(f"input {self.input}")
        if self.index:
            place.append(f"index {list(self.index)}")
        lines = [f"{', '.join(place)}: {self.message}"]
        if self.claimed is not None:
            lines.append(f"  claimed   {self.claimed: z.9g}")
        if self.measured is not None:
            lines.append(f"  measured  {self.measured: z.9g} +- {self.error:.1e}")
        if self.pattern:
            lines.append(f"  pattern    {self.pattern}")
        return "\n".join(lines)


class FindingError(Exception):
    """Ends a check with a finding that makes further measurement pointless, and points to plot."""

    def __init__(self, finding: Finding, samples: list["Sample"] | None = None) -> None:
        super().__init__(finding.message)
        self.finding, self.samples = finding, samples


class Sample(NamedTuple):
    """One claimed derivative beside its measurement."""

    label: str
    claimed: float
    measured: float
    error: float


class Agreement(NamedTuple):
    """An input that passed. `bound` is relative, or absolute where the gradient is zero."""

    order: int
    modes: str
    input: str
    bound: float
    zero: bool

    def __str__(self) -> str:
        result = "zero to within" if self.zero else "agrees to"
        return f"order {self.order}, {self.modes}, input {self.input}: {result} {self.bound:.1e}"


@dataclass(repr=False)
class Report:
    """The result of `check_grad`. Print it to read it; it is true only for a pass.

    Attributes
    ----------
    name : str
        The name of the function.
    findings : list of Finding
        Why the check did not pass; empty when it did.
    notes : list of str
        What was left out: each input or output that is not checked, and an unsupported mode.
    calls : int
        How many times the function was called.

    Examples
    --------
    >>> import numpy as np
    >>> from softwarp.gradcheck import check_grad
    >>> report = check_grad(np.sin, np.arange(3.0), vjp=lambda args, u: [u * np.cos(args[0])])
    >>> report.verdict, report.resolution < 1e-7
    ('pass', True)
    """

    name: str
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    calls: int = 0
    _agreements: list[Agreement] = field(default_factory=list)
    _samples: list[Sample] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """``"pass"``, ``"fail"`` or ``"inconclusive"``."""
        if any(finding.verdict == "fail" for finding in self.findings):
            return "fail"
        return "inconclusive" if self.findings else "pass"

    @property
    def resolution(self) -> float | None:
        """For a pass, the error that an input's whole gradient may still have; otherwise None.

        It bounds the relative L2 error, or the absolute one of a gradient that is zero, on at
        least 999 seeds in 1000.
        """
        if self.findings:
            return None
        return max((each.bound for each in self._agreements), default=0.0)

    def plot(self, ax: Any = None) -> Any:
        """Draw claimed against measured derivatives; right ones lie on the diagonal.

        A wrong gradient is drawn entry by entry, and any other by the directions probed.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                message = "Report.plot: matplotlib is missing; pip install 'softwarp[plot]'"
                raise ImportError(message) from error
            ax = pyplot.subplots(layout="constrained")[1]
        for label in dict.fromkeys(sample.label for sample in self._samples):
            rows = [sample[1:] for sample in self._samples if sample.label == label]
            claimed, measured, bars = zip(*rows, strict=True)
            ax.errorbar(measured, claimed, xerr=bars, fmt="o", markersize=4, label=label)
        ax.axline((0, 0), slope=1, color="0.6", linewidth=1, zorder=0, label="claimed = measured")
        ax.set(xlabel="measured", ylabel="claimed", title=f"{self.name}: {self.verdict}")
        ax.legend()
        return ax

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        head = f"gradient check of {self.name}: {self.verdict.upper()}"
        if self.resolution:
            head += f", resolution {self.resolution:.1e}"
        findings = sorted(self.findings, key=lambda finding: finding.verdict != "fail")
        body = [*map(str, findings), *map(str, self._agreements)]
        body += [f"note: {note}" for note in self.notes]
        lines = [f"{head} ({self.calls} calls)", *(textwrap.indent(text, "  ") for text in body)]
        return "\n".join(lines)
