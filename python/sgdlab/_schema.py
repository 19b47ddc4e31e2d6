"""The names of a model's columns, which its `schema` keeps as docs/formats.md describes."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgdlab import _core
from sgdlab._data import words


def stored(fitted: _core.Fitted) -> Any:
    return json.loads(fitted.__getnewargs__()[0])


def feature_names(fitted: _core.Fitted, is_ratings: bool, given: list[Any]) -> list[str] | None:
    """The columns that a data frame must have, if the training table named its features."""
    columns = stored(fitted)["schema"].get("columns", [])
    used = [it for it in columns if it["role"] not in ("label", "dropped")]
    encoded = [it.get("name") for it in used if it["role"] == "one-hot" and not is_ratings]
    if encoded and set(encoded) <= set(given):
        raise ValueError(
            f"the model one-hot encodes the column {encoded[0]!r}, which it can do only for a file: pass a path"
        )
    is_named = used and all("name" in it and (is_ratings or it["role"] == "number") for it in used)
    return [it["name"] for it in used] if is_named else None


def with_classes(fitted: _core.Fitted, classes: NDArray[Any]) -> _core.Fitted:
    """Stores their type too, since their text does not tell True from 1 or from "1"."""
    dtype = np.array(classes.tolist()).dtype if classes.dtype.kind in "OT" else classes.dtype
    name = {"U": "str", "S": "bytes", "O": "str"}.get(dtype.kind, dtype.name)
    model = stored(fitted) | {"label_dtype": name}
    model["schema"]["classes"] = words(classes)
    return _core.Fitted(json.dumps(model))


def with_names(fitted: _core.Fitted, features: list[Any], label: object) -> _core.Fitted:
    """Makes a data frame's model like a table's, so that files are matched to it by name."""
    if not all(isinstance(name, str) for name in features):
        return fitted
    label = label if isinstance(label, str) else "label"
    while label in features:
        label += "_"
    model = stored(fitted)
    schema = model["schema"]
    columns = schema.get("columns") or [*({"role": "number"} for _ in features), {"role": "label"}]
    for column, name in zip(columns, [*features, label], strict=True):
        column["name"] = name
    for key in ("first_index", "features"):
        schema.pop(key, None)
    schema.update(kind="table", columns=columns)
    return _core.Fitted(json.dumps(model))
