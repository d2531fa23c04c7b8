"""From a user's function, arguments and options to the `Function` that is checked."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from softwarp.gradcheck._libraries import NUMPY, library_of
from softwarp.gradcheck._libraries.formats import FORMATS

from .arguments import Arguments
from .call import Call
from .explicit import Explicit
from .function import Function, Source
from .layout import Layout
from .modules import is_module, is_unbuilt, lend
from .options import Options
from .roles import Roles
from .tree import Tree

_SEEDS = 2**32
"""How many seeds the global generators of all libraries accept."""


@contextlib.contextmanager
def _hinting(args: Sequence[Any]) -> Iterator[None]:
    """Add a hint to the error of a function that was given its arguments as one tuple."""
    try:
        yield
    except (TypeError, AttributeError) as error:
        if len(args) == 1 and type(args[0]) in (tuple, list):
            hint = "check_grad takes the arguments of f one by one, as in check_grad(f, *args)"
            error.args = (f"{error}; {hint}",)
        raise


class Subject:
    """What is checked: a function at its arguments, and perhaps a reference beside it."""

    def __init__(self, f: Callable[..., Any], args: Sequence[Any], options: Options) -> None:
        self._f, self._args, self._options = f, args, options
        self._arguments = arguments = Arguments(f, args)
        self._early_calls = 0
        if not options.explicit:
            owners = arguments.owners(f, options.modules)
            if any(is_unbuilt(owner.value) for owner in owners):
                self._call_early(args)
            for owner in owners:
                arguments.add_parameters(owner)
        values = [leaf.value for leaf in arguments.leaves]
        library = library_of(values)
        if library is None and not options.explicit:
            result = self._call_early(arguments.rebuild([NUMPY.copy(value) for value in values]))
            library = library_of(Tree(result).leaves)
        self.library = library or NUMPY
        self._roles = Roles(arguments, self.library, options.explicit, options.wrt, options.stopped)
        seed = int(np.random.default_rng(options.seed).integers(_SEEDS))
        self._seed = seed if options.reset_random else None
        self.call = self._prepare()
        self._written: set[int] = set()

    def _call_early(self, args: Sequence[Any]) -> Any:
        self._early_calls += 1
        with _hinting(args):
            return self._f(*args)

    @property
    def calls(self) -> int:
        """How many times f has been called."""
        return self._early_calls + self.call.count

    def notes(self) -> list[str]:
        """Name the inputs that are not checked, and those that f writes."""
        names = self._arguments.list_names(self._written)
        written = [f"f writes these constants, so each call gets a copy: {names}"] if names else []
        return self._roles.notes() + written

    def _prepare(self) -> Call:
        library, leaves, varied = self.library, self._arguments.leaves, self._roles.varied
        values = [library.copy(leaf.value) for leaf in leaves]
        beside = next(filter(library.is_inexact, values), None)
        for k in varied:
            if not self._options.explicit and not library.owns(values[k]):
                values[k] = library.adopt(values[k], beside)
            same = [leaf.name for leaf, x in zip(leaves, values, strict=True) if x is values[k]]
            if len(same) > 1 and library.is_variable(values[k]):
                raise ValueError(
                    f"check_grad: {' and '.join(same)} are one variable, and cannot be varied "
                    "apart; pass it once"
                )
            if (dtype := library.dtype(values[k])) not in FORMATS:
                raise TypeError(
                    f"check_grad: {leaves[k].name} is {dtype}; use one of {', '.join(FORMATS)}, "
                    "or leave it out of wrt"
                )
        return Call(self._f, self._arguments, library, values, varied, self._seed)

    def _function(self, call: Call, source: Source) -> Function:
        names = [self._arguments.leaves[k].name for k in call.varied]
        inputs = Layout(self.library, names, [call.values[k] for k in call.varied])
        inputs.keep([k in self._roles.checked for k in call.varied])
        return Function(source, inputs, call.output_names)

    def function(self) -> Function:
        """Call f, and return it as a function of the inputs that are checked or stopped."""
        call, library, options, roles = self.call, self.library, self._options, self._roles
        explicit = Explicit(call, self._arguments, library, options.vjp, options.grad)
        dtypes = [library.dtype(value) for value in call.values if library.owns(value)]
        source = Source(
            library,
            call,
            tolerance=float(options.tolerance or 0),
            explicit=explicit if options.explicit else None,
            takes_cotangent=options.grad is None,
            coarsest=max((FORMATS[each].eps for each in dtypes if each in FORMATS), default=0.0),
            seeded=options.reset_random,
        )
        with _hinting(self._args):
            function = self._function(call, source)
        self._validate(function)
        if not library.differentiates_constants:  # Such as the running mean of a batch norm.
            self._written = call.written() & roles.constants
            call.allow_writes(self._written)
        call.check_constants()
        if roles.optional and options.unconnected == "zero":
            gradients = function.pullback(function.point)(function.live.astype(float))
            pairs = zip(call.varied, gradients, strict=True)
            if unused := {k for k, gradient in pairs if gradient is None} & roles.optional:
                roles.hold_constant(unused)
                call.varied = roles.varied
                function = self._function(call, source)
        return function

    def _validate(self, function: Function) -> None:
        if not function.outputs:
            raise TypeError("check_grad: f returned no array or number")
        for slot in function.outputs:
            if slot.dtype.startswith("float8"):
                raise TypeError(f"check_grad: {slot.name} is {slot.dtype}; return it in bfloat16")
        if self._options.grad is not None and function.value.size != 1:
            raise ValueError(
                f"check_grad: grad is for real scalar functions, and f returns "
                f"{function.value.size} numbers; pass vjp"
            )
        if function.inputs and not (self._options.explicit or self.library.default_modes):
            raise TypeError(
                f"check_grad: {self.library.name} cannot differentiate f; pass vjp or grad"
            )

    def reference(self, g: Callable[..., Any], function: Function) -> Function:
        """Call g, and return it as a function of the same inputs in float64."""
        library, call = self.library, self.call

        def widened(value: Any) -> Any:
            owner = library if library.owns(value) else NUMPY
            return owner.widen(owner.copy(value)) if owner.is_inexact(value) else owner.copy(value)

        call.restore()
        with library.in_float64():
            values = [
                value if leaf.module and leaf.module.package != "torch" else widened(value)
                for leaf, value in zip(self._arguments.leaves, call.values, strict=True)
            ]
        twin = Call(g, self._arguments, library, values, call.varied, self._seed, wide=True)
        twin.allow_writes(self._written)
        modules = [getattr(each, "__self__", each) for each in (self._f, g)]
        if all(map(is_module, modules)) and modules[0] is not modules[1] and twin.modules:
            if is_unbuilt(modules[1]):
                g(*self._args)
            span, own = twin.modules[0]
            twin.modules.append((span, lend(own, modules[1])))
        reference = self._function(
            twin, Source(library, twin, trusted=True, context=library.in_float64)
        )
        theirs, ours = ([(s.shape, s.parts) for s in f.outputs] for f in (reference, function))
        if theirs != ours:
            theirs_text, ours_text = (
                ", ".join(f"{slot.dtype} {slot.shape}" for slot in f.outputs) or "no number"
                for f in (reference, function)
            )
            raise ValueError(f"check_grad: reference returns {theirs_text}, and f {ours_text}")
        return reference
