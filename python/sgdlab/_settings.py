"""Keywords, as the text of the flags that they stand for."""

import difflib
import numbers
import os
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sgdlab import _core
from sgdlab._own import Own
from sgdlab._tables import is_table, table_text

Path = str | os.PathLike[str]
Settings = list[tuple[str, str]]

_TABLE = {name.replace("-", "_"): (value, help) for name, value, help in _core.settings()}


def text_of(keyword: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, numbers.Real):
        return str(value)
    raise TypeError(f"{keyword} must be text, a number or a path, not {type(value).__name__}")


def items_of(value: Any) -> list[Any]:
    """The items of a list, or else the one value."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_list else [value]


def spell(keywords: Mapping[str, Any], own: Own, *, lists: bool) -> Settings:
    """None leaves a setting at its default. The user's code is added to `own`."""
    settings = []
    for keyword, value in keywords.items():
        if keyword not in _TABLE:
            near = difflib.get_close_matches(keyword, _TABLE, n=1)
            hint = f"did you mean '{near[0]}'?" if near else "help(sgdlab.train) lists them"
            raise TypeError(f"unknown keyword '{keyword}': {hint}")
        if value is None:
            continue
        items = [value] if is_table(keyword, value, lists=lists) else items_of(value)
        if not items:
            raise ValueError(f"{keyword} is an empty list")
        if len(items) > 1 and not lists and _TABLE[keyword][0] not in ("COLUMNS", "MEASURES"):
            raise TypeError(f"{keyword} has several values: use sgdlab.compare for a list")
        texts = [
            table_text(keyword, item)
            if is_table(keyword, item, lists=False)
            else own.add(keyword, item) or text_of(keyword, item)
            for item in items
        ]
        settings.append((keyword.replace("_", "-"), ",".join(texts)))
    return settings


def manual() -> str:
    """Every keyword and its help, for a docstring."""
    lines = (f"{keyword}: {help}" for keyword, (_, help) in _TABLE.items() if keyword != "data")
    wrapped = (
        textwrap.fill(line, 96, initial_indent="    ", subsequent_indent="        ")
        for line in lines
    )
    return "\n".join(wrapped)
