"""What each move of a path costs, and how many steps a path may leave out."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from softwarp import _native

Triple: TypeAlias = tuple[float, float, float]
"""In the order diagonal, x alone, y alone."""

Numbers: TypeAlias = tuple[float, ...]
"""A checked option of several numbers. It is None for the default."""


_MAX_WEIGHT = _native.max_weight


@dataclasses.dataclass(frozen=True, init=False)
class Moves:
    """What each move costs as it enters ``(i, j)``: ``weight * cost[i, j] + penalty``.

    The moves are in the order diagonal, x alone (from ``(i - 1, j)``) and y alone (from
    ``(i, j - 1)``). The cell in which a path starts costs ``cost[i, j]`` once.

    Parameters
    ----------
    weights : three floats, default (1, 1, 1)
        Positive, from 1e-18 to 1e18.
    penalties : three floats, default (0, 0, 0)
        ``math.inf`` forbids a move. They are constants; ``warp_penalty`` can be learned.

    Examples
    --------
    >>> import softwarp as sw
    >>> x, y = [1, 3, 2], [0, 1.5, 2.5, 3, 1.5, 4]
    >>> print(sw.soft_dtw(x, y, gamma=0, moves=sw.Moves(penalties=(0, 0.5, 0.5))))
    7.25
    """

    weights: Triple
    penalties: Triple

    def __init__(
        self, weights: Sequence[float] = (1, 1, 1), penalties: Sequence[float] = (0, 0, 0)
    ) -> None:
        object.__setattr__(self, "weights", _triple("weights", weights))
        object.__setattr__(self, "penalties", _triple("penalties", penalties))
        if not all(0 < weight < math.inf for weight in self.weights):
            raise ValueError(
                f"Moves: weights must be positive and finite, got {self.weights}; to forbid a "
                "move, give it a penalty of math.inf"
            )
        if not all(1 / _MAX_WEIGHT <= weight <= _MAX_WEIGHT for weight in self.weights):
            raise ValueError(
                f"Moves: weights must be from {1 / _MAX_WEIGHT} to {_MAX_WEIGHT}, got "
                f"{self.weights}; to forbid a move, give it a penalty of math.inf"
            )
        if not all(penalty > -math.inf for penalty in self.penalties):
            raise ValueError(
                "Moves: penalties must be finite, or math.inf to forbid a move, got "
                f"{self.penalties}"
            )
        if min(self.penalties) == math.inf:
            raise ValueError("Moves: penalties forbids all three moves; make at least one finite")


def as_float(number: Any) -> float:
    """Convert a real number. One that is too large becomes an infinity."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _is_real(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _triple(name: str, given: Any) -> Triple:
    items = _listed(given)
    wanted = f"Moves: {name} must be three numbers, for the diagonal, x alone and y alone"
    if not isinstance(items, tuple | list) or not all(map(_is_real, items)):
        raise TypeError(f"{wanted}, and no tensor; got {given!r:.60}")
    if len(items) != 3:
        raise ValueError(f"{wanted}; got {len(items)}")
    diagonal, x_alone, y_alone = map(as_float, items)
    return diagonal, x_alone, y_alone


MovesName: TypeAlias = Literal["symmetric2", "monotonic"]
Slack: TypeAlias = float | tuple[float, float]

_NAMED = {"symmetric2": Moves(weights=(2, 1, 1)), "monotonic": Moves(penalties=(0, math.inf, 0))}
_DEFAULT = 1.0, 1.0, 1.0, 0.0, 0.0, 0.0


def checked_moves(caller: str, name: str, value: object) -> Numbers | None:
    """Return the weights and then the penalties. A forbidden move gets an allowed one's weight."""
    moves = _NAMED.get(value) if isinstance(value, str) else value
    if not isinstance(moves, Moves):
        raise (ValueError if isinstance(value, str) else TypeError)(
            f"{caller}: {name} must be {', '.join(map(repr, _NAMED))} or a "
            f"softwarp.Moves(weights, penalties), got {value!r:.60}"
        )
    allowed = [k for k in range(3) if moves.penalties[k] < math.inf]
    weights = [moves.weights[k if k in allowed else allowed[0]] for k in range(3)]
    both = (*weights, *moves.penalties)
    return None if both == _DEFAULT else both


def checked_slack(caller: str, name: str, value: Any) -> Numbers | None:
    """Return the steps at the beginning and at the end."""
    ends = _listed(value)
    ends = ends if isinstance(ends, tuple | list) else (ends, ends)
    typed = len(ends) == 2 and all(map(_is_real, ends))
    if not (typed and all(steps == math.inf or (steps >= 0 and steps % 1 == 0) for steps in ends)):
        raise (ValueError if all(map(_is_real, ends)) else TypeError)(
            f"{caller}: {name} must be a whole number of steps from 0 up, math.inf for any number, "
            f"or two of those as (begin, end); it is one constant for all pairs. Got {value!r:.60}"
        )
    begin, end = (float(min(steps, _native.max_length)) for steps in ends)
    return (begin, end) if begin or end else None


def weights_of(moves: Numbers | None) -> Numbers:
    """Return those of checked moves."""
    return (moves or _DEFAULT)[:3]


def penalties_of(moves: Numbers | None) -> Numbers:
    """Return those of checked moves."""
    return (moves or _DEFAULT)[3:]


def unpenalised(moves: Numbers | None) -> Numbers | None:
    """Return checked moves of which the same are allowed, with no penalty."""
    both = (*weights_of(moves), *[0.0 if a < math.inf else a for a in penalties_of(moves)])
    return None if both == _DEFAULT else both
