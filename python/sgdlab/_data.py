"""NumPy arrays, sparse matrices and data frames, in the few forms that the native code reads."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgdlab._own import is_objective
from sgdlab._settings import items_of


@dataclass
class Arrays:
    features: Any
    labels: NDArray[Any] | list[str] | None
    weights: NDArray[np.float64] | None


@dataclass
class Layout:
    """How the training data was laid out, so that other rows are read alike."""

    is_ratings: bool = False
    # Of a data frame: the features' columns, and the label's and the weights' if it has those.
    columns: list[Any] | None = None
    label: Any = None
    weight: Any = None
    # The label that each class of the model stands for, if they are not plain text.
    labels: dict[str, Any] | None = None
    label_dtype: np.dtype[Any] | None = None

    def arrays(self, X: Any, y: Any, name: str, weight: Any = None) -> Arrays:
        X = in_memory(X, name)
        if is_frame(X) and self.columns is not None and columns_of(X) != self.columns:
            present = set(columns_of(X))
            missing = [column for column in self.columns if column not in present]
            if missing:
                raise ValueError(f"{name} lacks the column {missing[0]!r}, which training had")
            X = X.select(self.columns) if _is_arrow(X) else X[self.columns]
        features = _pairs(X, name) if self.is_ratings else _features(X, name)
        weights = None if weight is None else row_weights(weight, "weight")
        return Arrays(features, None if y is None else _labels(y, name), weights)

    def held_out(self, rows: Any, name: str) -> Arrays:
        rows = in_memory(rows, name)
        if is_frame(rows) and self.label in columns_of(rows):
            has_weights = self.weight is not None and self.weight in columns_of(rows)
            rows = rows, rows[self.label], rows[self.weight] if has_weights else None
        if not isinstance(rows, tuple | list) or len(rows) not in (2, 3):
            raise TypeError(
                f"{name} must be a path, a pair (X, y), (X, y, weight), or a data frame with the label"
            )
        return self.arrays(rows[0], rows[1], name, *rows[2:])


Splits = tuple[Arrays, Arrays | None, Arrays | None]


def is_source(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def in_memory(values: Any, name: str) -> Any:
    """Collects a lazy frame, and refuses masked values, which a conversion would uncover."""
    parts = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part) for part in parts):
        raise ValueError(f"{name} has masked values: fill them in, or leave their rows out")
    if hasattr(type(values), "null_count") and hasattr(getattr(values, "type", None), "index_type"):
        # NumPy would turn a null in a dictionary-encoded Arrow column into one of its values.
        return values.cast(values.type.value_type)
    is_lazy = all(hasattr(type(values), call) for call in ("collect", "collect_schema"))
    return values.collect() if is_lazy else values


def take_data(
    data: Any, y: Any, keywords: dict[str, Any], columns: list[Any] | None = None
) -> tuple[Splits | None, Layout]:
    """Moves what is in memory out of `keywords`, or else adds the data's name to them.

    `columns` names those of an array that was made from a data frame.
    """
    held_out = {
        name: keywords.pop(name)
        for name in ("test", "validation")
        if keywords.get(name) is not None and not is_source(keywords[name])
    }
    models = items_of(keywords.get("model"))
    layout = Layout(is_ratings=any(str(model).split(":")[0] == "mf" for model in models))
    if is_objective(data):
        if y is not None or held_out:
            raise TypeError("an objective takes no y, test or validation: score it with measure=")
        return None, layout
    if isinstance(data, list) and data and isinstance(data[0], str) and "quadratic" in data[0]:
        data = ",".join(data)
    if data is None or is_source(data):
        if y is not None:
            raise TypeError("y is for data in memory: name a file's label with label=")
        if held_out:
            raise TypeError(
                f"{next(iter(held_out))} must be a path, since the data is not in memory"
            )
        if any(
            not isinstance(it, str | int | None) for it in items_of(keywords.get("weight"))
        ) or isinstance(keywords.get("weight"), np.ndarray):
            raise TypeError("weight must name a column, since the data is not in memory")
        keywords["data"] = data
        return None, layout
    for name, remedy in ("one_hot", "encode the columns"), ("missing", "fill in or drop the rows"):
        if str(keywords.get(name)) not in ("None", "error"):
            raise ValueError(
                f"{name} is for files, and this data is in memory: {remedy} first, or pass a path"
            )
    data, y, layout.columns = in_memory(data, "X"), in_memory(y, "y"), columns
    if is_frame(data) or columns is not None:
        for name in ("test", "validation"):
            if is_source(keywords.get(name)):
                raise TypeError(
                    f"{name} must be in memory, since the data is a data frame: read the file into one"
                )
    weight = keywords.pop("weight", None)
    if is_frame(data):
        layout.weight = weight if isinstance(weight, str | int) else None
        y = _split_frame(data, y, keywords, layout)
        weight = weight if layout.weight is None else data[layout.weight]
    if y is None:
        raise TypeError("y is missing: data in memory needs its labels, as in train(X, y)")
    y = np.asarray(y)
    layout.label_dtype = y.dtype
    if y.dtype.kind in "OS":
        layout.labels = {}
        for word, label in zip(words(y.ravel()), y.ravel().tolist(), strict=True):
            if word != "NaN" and label != layout.labels.setdefault(word, label):
                raise ValueError(
                    f"y has both {label!r} and {layout.labels[word]!r}: give its labels one type"
                )
    test, validation = (
        layout.held_out(held_out[name], name) if name in held_out else None
        for name in ("test", "validation")
    )
    return (layout.arrays(data, y, "X", weight), test, validation), layout


def _split_frame(frame: Any, y: Any, keywords: dict[str, Any], layout: Layout) -> Any:
    """Chooses the columns as for a file, and returns the labels."""
    names = columns_of(frame)
    if len(set(names)) < len(names):
        raise ValueError("two columns of the data frame have the same name")

    def find(column: Any) -> Any:
        if column in names:
            return column
        if column not in ("first", "last") or not names:
            raise ValueError(f"the data frame has no column {column!r}, or it is dropped")
        return names[0 if column == "first" else -1]

    dropped = keywords.pop("drop", None)
    for column in [] if dropped is None else items_of(dropped):
        names.remove(find(column))
    if layout.weight is not None:
        layout.weight = find(layout.weight)
        names.remove(layout.weight)
    if y is None or isinstance(y, str | int):
        label = keywords.pop("label", None) if y is None else y
        usual = names[2] if layout.is_ratings and len(names) > 2 else "first"
        layout.label = find(usual if label is None else label)
        names.remove(layout.label)
        y = in_memory(frame[layout.label], "y")
    layout.columns = names[:2] if layout.is_ratings else names
    return y


def is_frame(data: object) -> bool:
    return _is_arrow(data) or (hasattr(data, "columns") and hasattr(data, "to_numpy"))


def _is_arrow(data: object) -> bool:
    return hasattr(type(data), "column_names") and hasattr(type(data), "select")


def columns_of(frame: Any) -> list[Any]:
    return list(frame.column_names if _is_arrow(frame) else frame.columns)


def _is_one_array(frame: Any) -> bool:
    first, *others = getattr(frame, "dtypes", [None])
    return (
        isinstance(first, np.dtype) and first.kind in "biuf" and all(it == first for it in others)
    )


def _numbers(values: Any, name: str) -> NDArray[Any]:
    """Aligned float32 or float64 in the machine's byte order. Those are not copied."""
    array = np.asarray(in_memory(values, name))
    if array.ndim == 0:
        raise TypeError(
            f"{name} must be an array, a sparse matrix or a data frame of real numbers, not {type(values).__name__}"
        )
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    is_small = array.dtype.kind != "O" and np.can_cast(array.dtype, np.float32)
    try:
        return np.require(array, np.float32 if is_small else np.float64, "A")
    except (TypeError, ValueError) as cause:
        raise TypeError(f"{name} must hold real numbers: {cause}") from None


def row_weights(weights: Any, name: str) -> NDArray[np.float64]:
    array = _numbers(weights, name).astype(np.float64, copy=False)
    if array.ndim != 1:
        raise ValueError(f"{name} needs one number for each row, but its shape is {array.shape}")
    return array


def _features(X: Any, name: str) -> Any:
    if hasattr(X, "tocsr") and X.ndim == 2:
        X = X.tocsr()
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        if X.shape[1] >= 2**32:
            raise ValueError(f"{name} has {X.shape[1]} columns, and the limit is below 2**32")
        columns = (
            X.indices.view(np.uint32) if X.indices.itemsize == 4 else X.indices.astype(np.uint32)
        )
        values = _numbers(X.data, name).astype(np.float64, copy=False)
        return X.shape[1], X.indptr.astype(np.int64), columns, values
    if is_frame(X) and columns_of(X) and not _is_one_array(X):
        # As a whole, such a frame would become an array of Python objects.
        X = np.column_stack([_numbers(X[key], f"{name}'s column {key!r}") for key in columns_of(X)])
    array = _numbers(X, name)
    if array.ndim != 2:
        raise ValueError(
            f"{name} needs a row for each example and a column for each feature, but its shape is {array.shape}"
        )
    return array


def _pairs(X: Any, name: str) -> tuple[list[str], list[str]]:
    if np.ndim(X) != 2 or np.shape(X)[1] != 2:
        raise ValueError(f"for model='mf', {name} needs two columns: the user and the item")
    users, items = [X[column] for column in columns_of(X)] if is_frame(X) else np.asarray(X).T
    return words(in_memory(users, name)), words(in_memory(items, name))


def words(values: Any) -> list[str]:
    """Spells ids and classes as a file would. What is missing becomes NaN, which is refused."""

    def spell(value: Any) -> str:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if isinstance(value, bool):
            return str(int(value))
        word = value.decode() if isinstance(value, bytes) else str(value)
        return "NaN" if not isinstance(value, str) and word in ("None", "nan", "<NA>") else word

    return [spell(value) for value in np.asarray(values).tolist()]


def _labels(y: Any, name: str) -> NDArray[Any] | list[str]:
    name = "y" if name == "X" else f"{name}'s y"
    array = np.asarray(in_memory(y, name))
    if array.ndim == 2 and array.shape[1] == 1:
        array = np.ravel(array)
    if array.ndim != 1:
        raise ValueError(f"{name} needs one label for each row, but its shape is {array.shape}")
    is_mixed = array.dtype.kind == "O" and any(isinstance(label, str | bytes) for label in array)
    if array.dtype.kind in "UST" or is_mixed:
        return words(array)
    if array.dtype.kind in "iu" and array.max(initial=0) < 2**63:
        return array.astype(np.int64)
    return _numbers(array, name).astype(np.float64, copy=False)
