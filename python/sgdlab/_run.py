"""One run, and its model."""

import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgdlab import _core
from sgdlab._data import Arrays, Layout, columns_of, in_memory, is_frame, is_source, take_data
from sgdlab._feedback import progress_line, warn
from sgdlab._own import Own
from sgdlab._schema import feature_names, stored, with_classes, with_names
from sgdlab._settings import Path, manual, spell


def read_only(array: NDArray[np.float64]) -> NDArray[np.float64]:
    """For a copy of a model's weights, where a write would change no prediction."""
    array.flags.writeable = False
    return array


class Model:
    """A trained model, which applies to rows in the data's own units."""

    def __init__(self, fitted: _core.Fitted, layout: Layout) -> None:
        self._fitted, self._layout = fitted, layout

    def _arrays(self, X: Any) -> Arrays:
        X = in_memory(X, "X")
        if is_frame(X) and self._layout.columns is None:
            self._layout.columns = feature_names(
                self._fitted, self._layout.is_ratings, columns_of(X)
            )
        return self._layout.arrays(X, None, "X")

    @property
    def weights(self) -> NDArray[np.float64]:
        """A linear model's weight for each feature. For any other model, all its parameters.

        Under `prep="unit-rows"` they apply to rows that are scaled to unit length.
        """
        return read_only(self._fitted.weights())

    @property
    def intercept(self) -> float:
        """A linear model's score for a row of zeros. Zero for any other model."""
        return self._fitted.intercept()

    @property
    def classes(self) -> NDArray[Any] | None:
        """The classes in sorted order, or None if the label is a quantity."""
        names, dtype = self._fitted.classes(), self._layout.label_dtype
        if not names:
            return None
        if self._layout.labels is not None:
            return np.array([self._layout.labels.get(name, name) for name in names], dtype=dtype)
        if dtype is not None and dtype.kind in "biu":
            return np.array([int(name) for name in names], dtype=dtype)
        if dtype is not None and dtype.kind == "S":
            return np.array([name.encode() for name in names])
        if dtype is not None and dtype.kind != "f":
            return np.array(names)
        try:
            numbers = np.array(names, dtype=dtype or np.float64)
        except ValueError:
            return np.array(names)
        return numbers if len(set(numbers)) == len(names) else np.array(names)

    def predict(self, X: Any) -> NDArray[Any]:
        """A value or a class for each row of an array, a sparse matrix, a data frame or a file."""
        rows = os.fsdecode(X) if is_source(X) else self._arrays(X)
        values, notes = self._fitted.predict(rows)
        warn(notes)
        classes = self.classes
        return values if classes is None else classes[values.astype(np.intp)]

    def scores(self, X: Any) -> NDArray[np.float64]:
        """The raw scores of rows in memory: a margin, or a logit for each class, or the prediction."""
        return self._fitted.scores(self._arrays(X))

    def save(self, path: Path) -> None:
        """Writes the model as JSON, which `load_model` and `sgdlab predict` read."""
        classes = None if self._layout.label_dtype is None else self.classes
        (self._fitted if classes is None else with_classes(self._fitted, classes)).save(path)


class Run(Model):
    """A run's model, with all that was measured.

    result: what `sgdlab train --json` prints, as a dict.
    trace: an array for each figure of the curve, such as "epoch" and "gap". NaN means unknown.
        A figure that a method logs under such a name is there as "logged_gap", and so on.
    """

    def __init__(self, result: dict[str, Any], fitted: _core.Fitted, layout: Layout) -> None:
        super().__init__(fitted, layout)
        self.result = result
        self.trace = trace_of(result)

    def __repr__(self) -> str:
        end = self.result["final"]
        return f"Run(stop={self.result['stop']!r}, lr={self.result['lr']}, objective={end['objective']}, gap={end['gap']})"


def trace_of(result: dict[str, Any]) -> dict[str, NDArray[np.float64]]:
    points = result["trace"]
    names = dict.fromkeys(name for point in points for name in point)
    columns = {name: [point.get(name) for point in points] for name in names}
    for name, values in result.get("logged", {}).items():
        columns[f"logged_{name}" if name in names else name] = values
    return {name: np.array(values, dtype=np.float64) for name, values in columns.items()}


def load_model(path: Path) -> Model:
    """Reads a model that `save` or `--save-model` wrote."""
    fitted = _core.Fitted.load(path)
    model = stored(fitted)
    layout = Layout(is_ratings=model["model"].split(":")[0] == "mf")
    try:
        layout.label_dtype = np.dtype(model["label_dtype"]) if "label_dtype" in model else None
    except TypeError as cause:
        raise ValueError(f"{path}: label_dtype: {cause}") from None
    return Model(fitted, layout)


def train(
    data: Any = None,
    y: Any = None,
    *,
    progress: bool | None = None,
    record: Path | None = None,
    save_model: Path | None = None,
    **settings: Any,
) -> Run:
    """Makes one run, as `sgdlab train` does. Ctrl-C stops it.

    data: a path, a generator's name, an array, a SciPy sparse matrix, a data frame or an `Objective`.
    y: the labels of data in memory, or the name of a data frame's column.
    weight: a weight for each row in memory, or the name of a column.
    test, validation: a path, (X, y), (X, y, weight), or a data frame that has the label.
    method: a built-in method's name, or a `Method` of your own.
    measure: names such as "gradient", or a dict of your own functions of the parameters.
    compress: a name, or a function (vector, rng) that returns the decoded vector and its bits.
    cluster: a path, or a dict of columns, where numbers are seconds or bits a second.
    speeds, delay, topology: also an array, in place of a file.
    compute: also a function (worker, job, rng) that returns a job's seconds.
    progress: whether to show it. By default, in a terminal or a notebook.
    record, save_model: files to write.

    Every other keyword is a flag of the command, with underscores:

    """
    if save_model is not None:
        _core.check_writable(save_model)
    run = train_quietly(data, y, progress, record, settings)
    warn(warning["message"] for warning in run.result["warnings"])
    if save_model is not None and run.result["stop"] == "diverged":
        warn([f"{save_model} is not written, since the run diverged"])
    elif save_model is not None:
        run.save(save_model)
    return run


train.__doc__ = (train.__doc__ or "").rstrip(" ") + manual()


def train_quietly(
    data: Any,
    y: Any,
    progress: bool | None,
    record: Path | None,
    keywords: dict[str, Any],
    columns: list[Any] | None = None,
) -> Run:
    """Its warnings are only in its result."""
    arrays, layout = take_data(data, y, keywords, columns)
    own = Own(data)
    settings = spell(keywords, own, lists=False)
    with progress_line(progress) as show:
        result, fitted = _core.train(settings, arrays, own.describe(), record, show)
    if layout.columns is not None:
        fitted = with_names(fitted, layout.columns, layout.label)
    return Run(json.loads(result), fitted, layout)
