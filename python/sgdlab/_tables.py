"""Arrays and dicts of columns, as the text of the files that they stand for."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_UNITS = {"time": "s", "latency": "s", "joins": "s", "leaves": "s", "bandwidth": "bit"}


def is_table(keyword: str, value: Any, *, lists: bool) -> bool:
    """In a study a flat list of delays is a grid, and not one table."""
    if keyword == "cluster":
        return isinstance(value, Mapping) or hasattr(value, "columns")
    if keyword not in ("speeds", "delay", "topology") or isinstance(value, str | bytes | Mapping):
        return False
    try:
        array = np.asarray(value)
    except ValueError:
        return False
    is_grid = keyword == "delay" and (lists or array.size == 1)
    is_shaped = array.ndim == (2 if keyword == "topology" else 1)
    return array.dtype.kind in "biuf" and array.size > 0 and is_shaped and not is_grid


def table_text(keyword: str, value: Any) -> str:
    """It has no comma, which would separate the values of a list."""
    lines: Iterable[Iterable[Any]]
    if keyword == "cluster":
        names = list(value if isinstance(value, Mapping) else value.columns)
        columns = [[_cell(name, cell) for cell in _column(value, name)] for name in names]
        if len({len(column) for column in columns}) != 1:
            raise ValueError("cluster needs columns of one length, with a value for each worker")
        lines = [names, *zip(*columns, strict=True)]
    else:
        array = np.asarray(value, dtype=np.float64)
        lines = array.reshape(len(array), -1).tolist()
    return "\n".join([f"# {keyword}", *("\t".join(map(str, line)) for line in lines)])


def _column(table: Any, name: Any) -> list[Any]:
    if isinstance(table[name], str) or not isinstance(table[name], Iterable):
        raise TypeError(f"cluster's column {name!r} must be a list, with a value for each worker")
    return list(table[name])


def _cell(name: str, cell: Any) -> str:
    if str(cell) in ("None", "nan", "<NA>", "") or (name == "leaves" and str(cell) == "inf"):
        return "NA"
    if name == "bandwidth" and str(cell) == "inf":
        return "unlimited"
    return f"{float(cell)}{_UNITS.get(name, '')}" if isinstance(cell, numbers.Real) else str(cell)
