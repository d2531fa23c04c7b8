"""The public functions."""

import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from ._function.modules import is_module
from ._function.options import Options, read_modes
from ._function.roles import Selection
from ._function.subject import Subject
from ._orders import Check
from ._report import Report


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
    reference: Callable[..., Any] | None = None,
    tolerance: float | None = None,
    reset_random: bool = False,
) -> Report:
    """Check the derivatives of ``f(*args)`` against differences of its own values.

    There is no step or tolerance to choose: each measurement comes with its own error bar.

    Parameters
    ----------
    f : callable
        A function of NumPy, CuPy, PyTorch, JAX or TensorFlow arrays. Its arguments and results
        may be nested in tuples, lists, dicts, dataclasses and JAX pytrees.
    *args
        The point of the check. Floating-point arrays are varied, whether real or complex, dense
        or sparse, and so are the parameters of a module that is `f` or an argument. If some
        tensors require grad, the others are constants. The report names all that is not checked.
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
        Further PyTorch, Keras or TensorFlow modules that `f` closes over, whose parameters to
        check. They cannot be found otherwise.
    cotangents : optional
        The first-order cotangents, nested as the output is, with None for an output to leave out.
        The default is random ones.
    unconnected : {"zero", "error"}
        Whether a gradient of None counts as zero or fails the check. With ``"error"``, outputs
        that autodiff takes for non-differentiable are checked too.
    compiled : bool or callable
        Also hold ``torch.compile``, ``jax.jit`` or ``tf.function`` of `f` against the eager values
        and gradients. A callable is used as the compiler.
    reference : callable, optional
        A plain implementation of `f`. It is run in float64 on the same inputs, and its values and
        derivatives take the place of differences of `f`. Use it for half precision.
    tolerance : float, optional
        A relative error to allow besides, for a function with a solver inside.
    reset_random : bool
        Seed the global random generators of Python, NumPy and the framework before each call.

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
    if not callable(f):
        raise TypeError(f"check_grad: f must be callable, not {type(f).__name__}")
    options = Options(
        vjp=vjp,
        grad=grad,
        reference=reference,
        order=order,
        seed=seed,
        modes=read_modes(modes),
        wrt=wrt,
        stopped=stopped,
        modules=[modules] if is_module(modules) or not isinstance(modules, Sequence) else modules,
        cotangents=cotangents,
        unconnected=unconnected,
        compiled=compiled,
        tolerance=tolerance,
        reset_random=reset_random,
    )
    report = Report(getattr(f, "__name__", type(f).__name__))
    with contextlib.ExitStack() as stack, np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Steps leave the domain on purpose.
        if torch := sys.modules.get("torch"):  # In inference mode every gradient would be lost.
            stack.enter_context(torch.inference_mode(False))
        subject = Subject(f, args, options)
        stack.callback(subject.call.restore)
        if reset_random:
            stack.enter_context(subject.library.keeping_random_state())
        Check(subject, options, report).run()
    report.calls = subject.calls
    report.notes[:0] = subject.notes()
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


def _with_options_by_name(function: Callable[..., Any]) -> inspect.Signature:
    """Return a signature in which the keywords of `check_grad` stand for ``**options``."""
    signature = inspect.signature(function)
    *named, _ = signature.parameters.values()
    options = [p for p in inspect.signature(check_grad).parameters.values() if p not in named]
    return signature.replace(parameters=named + options)


assert_grad.__signature__ = _with_options_by_name(assert_grad)  # type: ignore[attr-defined]
