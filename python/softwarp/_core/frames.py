"""What the labels of a DataFrame say against reading its numbers by position."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from softwarp._core.containers import arrays_in, is_a

Columns: TypeAlias = tuple[str, ...]


def columns_of(
    caller: str,
    names: Sequence[str],
    values: Sequence[Any],
    are_sets: bool = False,
    transposed: bool = False,
) -> Columns | None:
    """Check the frames among values and in their lists, and return the columns of the first.

    Each frame is one series, or if the values ``are_sets`` a series in each row. Series that are
    ``transposed`` name their channels in their index, which then stands for the columns.
    """
    found = []
    for name, value in zip(names, values, strict=True):
        for frame in arrays_in(value):
            if hasattr(frame, "to_numpy"):
                _refuse_long(caller, name, frame, are_sets)
                if transposed and is_a(frame, "pandas", "DataFrame"):
                    found.append((name, tuple(map(str, frame.index))))
                if is_a(frame, "pandas", "DataFrame") or is_a(frame, "polars", "DataFrame"):
                    found.append((name, tuple(map(str, frame.columns))))
    if not found:
        return None
    check_order(caller, found)
    return found[0][1]


def check_order(caller: str, named: Iterable[tuple[str, Columns | None]]) -> None:
    """Refuse columns that have the same names in another order."""
    seen: dict[Columns, tuple[str, Columns]] = {}
    for name, columns in named:
        if columns is not None:
            other, theirs = seen.setdefault(tuple(sorted(columns)), (name, columns))
            if columns != theirs:
                raise ValueError(
                    f"{caller}: {other} has the columns {_listed(theirs)}, and {name} has them in "
                    f"another order, {_listed(columns)}; columns are matched by position, so "
                    "select them in one order"
                )


def _refuse_long(caller: str, name: str, frame: Any, is_set: bool) -> None:
    """Refuse an (id, time) index. Nothing says which level is which, so it is not read as one."""
    index: Any = getattr(frame, "index", None)
    if not is_a(index, "pandas", "MultiIndex") or index.nlevels == 1 or _is_nested(frame):
        return
    if is_set or index.droplevel(-1).nunique() > 1:
        reading = "each row is a series" if is_set else "it is one series"
        raise ValueError(
            f"{caller}: {name} has an index of several levels, {list(index.names)}. If it is a "
            "long frame of (id, time) rows, split it into series: [series for _, series in "
            f"frame.groupby(level=0, sort=False)]. If {reading}, pass frame.to_numpy()"
        )


def _is_nested(frame: Any) -> bool:
    """Whether the cells are series themselves, so that the index only names those."""
    cells = frame[:1].to_numpy().flat
    return any(hasattr(cell, "__len__") and not isinstance(cell, str) for cell in cells)


def _listed(columns: Columns, most: int = 8) -> str:
    return f"[{', '.join(columns[:most])}{', ...' * (len(columns) > most)}]"
