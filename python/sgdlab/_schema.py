"""The names of a model's columns, which its `schema` keeps as docs/formats.md describes."""

import json
from typing import Any

from sgdlab import _core


def stored(fitted: _core.Fitted) -> Any:
    return json.loads(fitted.__getnewargs__()[0])


def feature_names(fitted: _core.Fitted, is_ratings: bool) -> list[str] | None:
    """The columns that a data frame must have, if the training table named its features."""
    columns = stored(fitted)["schema"].get("columns", [])
    used = [it for it in columns if it["role"] not in ("label", "dropped")]
    is_named = used and all("name" in it and (is_ratings or it["role"] == "number") for it in used)
    return [it["name"] for it in used] if is_named else None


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
