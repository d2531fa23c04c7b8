"""The public functions, and the climb from one order to the next."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ._arguments import Call, Selection
from ._contract import check_compiled, check_gradients, check_repeats, check_values
from ._examine import Examination
from ._function import Function
from ._library import Array
from ._modules import is_module
from ._points import neighbour
from ._probe import random_signed
from ._report import Finding, FindingError, Report

_MODES = "reverse", "forward"


def check_grad(
    f: Callable[..., Any],
    *args: Any,
    vjp: Callable[..., Any] | None = None,
    grad: Callable[..., Any] | None = None,
    order: int = 1,
    seed: int = 0,
    modes: str | Sequence[str] | None = None,
    wrt: Selection | None = None,
    stopped: Selection = (),
    modules: Any = (),
    cotangents: Any = None,
    unconnected: Literal["zero", "error"] = "zero",
    compiled: bool | Callable[..., Any] = False,
) -> Report:
    """Check the derivatives of ``f(*args)`` against differences of its own values.

    There is no step or tolerance to choose: each measurement comes with its own error bar.

    Parameters
    ----------
    f : callable
        A function of NumPy, CuPy, PyTorch, JAX or TensorFlow arrays. Its arguments and results
        may be nested in tuples, lists, dicts, dataclasses and JAX pytrees.
    *args
        The point of the check. Floating-point arrays are varied, and anything else is passed on.
        The parameters of a module that is `f` or an argument are inputs too.
    vjp : callable, optional
        ``vjp(args, cotangent)`` returns one gradient per argument; None means zero. The cotangent
        is nested as the output is. Without `vjp` or `grad`, the framework differentiates `f`.
    grad : callable, optional
        ``grad(*args)`` returns one gradient per argument, for a scalar `f`.
    order : int
        Check every derivative up to this one. Orders past 1 need a framework's autodiff.
    seed : int
        Seeds the random directions and cotangents.
    modes : {"reverse", "forward"} or a sequence of them, optional
        Modes that must work. The default is reverse mode, and in PyTorch and JAX also forward
        mode where `f` supports it.
    wrt : int, str or a sequence of them, optional
        The inputs to check, by position or by name, as in ``"params['w']"``.
    stopped : int, str or a sequence of them
        Inputs that must get no gradient, whether or not `f` depends on them.
    modules : module or a sequence of modules
        Further PyTorch, Keras or TensorFlow modules that `f` uses, whose parameters to check.
    cotangents : optional
        The first-order cotangents, nested as the output is, with None for an output to leave out.
        The default is random ones.
    unconnected : {"zero", "error"}
        Whether a gradient of None counts as zero or fails the check.
    compiled : bool or callable
        Also hold ``torch.compile``, ``jax.jit`` or ``tf.function`` of `f` against the eager values
        and gradients. A callable is used as the compiler.

    Returns
    -------
    Report
        Its `verdict` is ``"pass"``, ``"fail"`` or ``"inconclusive"``.

    Raises
    ------
    TypeError, ValueError
        If the options do not fit the function. An exception from ``f(*args)`` is passed on.

    See Also
    --------
    assert_grad : The same check, for tests.

    Examples
    --------
    >>> import numpy as np
    >>> from softwarp.gradcheck import check_grad
    >>> x = np.array([0.5, 1.0, 2.0])
    >>> check_grad(np.log, x, vjp=lambda args, u: [u / args[0]]).verdict
    'pass'
    >>> report = check_grad(lambda x: (x**2).sum(), x, grad=lambda x: 4 * x)
    >>> report.verdict, report.findings[0].pattern
    ('fail', 'twice the measured value')
    """
    explicit = vjp is not None or grad is not None
    modules = [modules] if is_module(modules) or not isinstance(modules, Sequence) else modules
    required = _required_modes(modes)
    _validate(f, vjp, grad, order, required, modules, unconnected, bool(compiled))
    report = Report(getattr(f, "__name__", type(f).__name__))
    call = Call(f, args, modules, explicit)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            # Steps leave the domain on purpose.
            warnings.simplefilter("ignore", RuntimeWarning)
            function = call.bind(wrt, stopped)
            if vjp is not None:
                call.use_vjp(function, vjp)
            elif grad is not None:
                call.use_grad(function, grad)
            elif not call.library.default_modes and function.inputs:
                raise TypeError(
                    f"check_grad: {call.library.name} cannot differentiate f; pass vjp or grad"
                )
            given = None if cotangents is None else call.read_cotangents(function, cotangents)
            wanted = ("reverse",) if explicit else required or call.library.default_modes
            rng = np.random.default_rng(seed)
            check = _Check(call, report, rng, required, unconnected == "error", compiled)
            check.climb(function, wanted, order, given)
    except FindingError as error:
        report.findings.append(error.finding)
    finally:
        call.restore()
    report.calls = call.calls
    report.notes[:0] = call.notes
    return report


def assert_grad(
    f: Callable[..., Any], *args: Any, allow_inconclusive: bool = False, **options: Any
) -> Report:
    """Run `check_grad`, and raise unless it passes.

    Parameters
    ----------
    f, *args, **options
        As for `check_grad`.
    allow_inconclusive : bool
        Raise only for a failure, and not where the derivative could not be measured.

    Returns
    -------
    Report

    Raises
    ------
    AssertionError
        With the text of the report.

    Examples
    --------
    >>> import numpy as np
    >>> from softwarp.gradcheck import assert_grad
    >>> assert_grad(lambda x: x @ x, np.array([1.0, 2.0]), grad=lambda x: 2 * x).verdict
    'pass'
    """
    __tracebackhide__ = True
    report = check_grad(f, *args, **options)
    if report.verdict == "fail" or (report.verdict == "inconclusive" and not allow_inconclusive):
        raise AssertionError(str(report))
    return report


def _required_modes(modes: str | Sequence[str] | None) -> tuple[str, ...]:
    if modes is None:
        return ()
    names = [modes] if isinstance(modes, str) else list(modes)
    if not names or not set(names) <= set(_MODES):
        raise ValueError(f"check_grad: modes is {modes!r}; use 'reverse', 'forward' or both")
    return tuple(mode for mode in _MODES if mode in names)


def _validate(
    f: Any,
    vjp: Any,
    grad: Any,
    order: Any,
    modes: tuple[str, ...],
    modules: Sequence[Any],
    unconnected: str,
    compiled: bool,
) -> None:
    for name, value in {"f": f, "vjp": vjp, "grad": grad}.items():
        if not callable(value) and (value is not None or name == "f"):
            raise TypeError(f"check_grad: {name} must be callable, not {type(value).__name__}")
    if not isinstance(order, int | np.integer) or order < 1:
        raise ValueError(f"check_grad: order is {order!r}; use an integer from 1 up")
    if unconnected not in ("zero", "error"):
        raise ValueError(f"check_grad: unconnected is {unconnected!r}; use 'zero' or 'error'")
    if not all(map(is_module, modules)):
        raise TypeError("check_grad: modules must be PyTorch, Keras or TensorFlow modules")
    if vjp is not None and grad is not None:
        raise ValueError("check_grad: pass vjp or grad, not both")
    if vjp is not None or grad is not None:
        if order > 1:
            raise ValueError(
                f"check_grad: order={order} needs autodiff, and vjp or grad gives only the first "
                "derivative; check the gradient as a function, with a vjp of its own"
            )
        options = {"modes='forward'": "forward" in modes, "modules": modules, "compiled": compiled}
        if option := next((name for name, given in options.items() if given), None):
            raise ValueError(f"check_grad: {option} needs autodiff; leave out vjp and grad")


@dataclass
class _Check:
    call: Call
    report: Report
    rng: np.random.Generator
    required: tuple[str, ...]
    strict_connection: bool
    compiled: bool | Callable[..., Any]

    def climb(
        self, function: Function, modes: tuple[str, ...], order: int, given: Array | None
    ) -> None:
        """Check a function, and then its derivatives as functions, up to an order."""
        modes = self._examine(function, modes, given)
        if function.order == order or not modes:
            return
        # Each mode is nested in itself, and checked in both at every level.
        for mode in function.history[:1] or self.required or ("reverse",):
            free = function.live if mode == "reverse" else function.movable
            weights = random_signed(self.rng, free.size) * free
            if mode == "reverse" and given is not None:
                weights = given
            self.climb(function.derivative(mode, weights), modes, order, None)

    def _examine(
        self, function: Function, modes: tuple[str, ...], given: Array | None
    ) -> tuple[str, ...]:
        """Check one order. Return the modes in which to go on, if there is a point in that."""
        report, first = self.report, not function.history
        # A second point exposes caches, reused buffers and lucky inputs.
        elsewhere = neighbour(function, self.rng)
        other, other_value = elsewhere or (function.point, function.value)
        obstacles = check_values(function)
        check_repeats(function, other_value, patient=not function.movable.any())
        if not function.inputs or not any(slot.active for slot in function.outputs):
            missing = "output" if function.inputs else "input"
            obstacles.append(Finding("inconclusive", f"f has no floating-point {missing} to check"))
        modes = () if obstacles else self._supported(function, modes)
        examination = Examination(function, modes, given, self.rng, report)
        cotangent = examination.cotangent() if "reverse" in modes else None
        if cotangent is not None:
            check_gradients(function, cotangent, other, self.strict_connection)
            self.call.check_constants()
        before = len(report.findings)
        report.findings += obstacles
        if modes:
            try:
                examination.run(elsewhere if first else None)
            finally:
                # Randomness is the cause of whatever else was found, and replaces it.
                if first and examination.erratic:
                    check_repeats(function, other_value, patient=True)
        if first and self.compiled:
            flat = self.call.compiled(self.compiled if callable(self.compiled) else None)
            check_compiled(function, flat, cotangent, other, self.rng)
        singular = any("not differentiable" in f.message for f in report.findings[before:])
        return () if singular or not function.movable.any() else modes

    def _supported(self, function: Function, modes: tuple[str, ...]) -> tuple[str, ...]:
        """Drop forward mode if nobody asked for it and the function does not offer it."""
        if self.required or "forward" not in modes:
            return modes
        try:
            tangents = function.push(function.point, function.movable.astype(float))
            if any(tangent is not None for tangent in tangents):
                return modes
            reason = "no output has a tangent"
        except FindingError as error:
            reason = error.finding.message.splitlines()[0]
        self.report.notes.append(
            f"forward mode is not checked from order {function.order}: {reason}"
        )
        return ("reverse",)
