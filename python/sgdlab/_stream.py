"""A linear model that is trained a chunk of rows at a time, for `partial_fit`."""

import json
import os
import pathlib
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from sgdlab._run import Run, train_quietly

Floats = NDArray[np.float64]

# A bound on each loss's second derivative, and the updates after which the step begins to fall.
# A classifier's curvature falls as it learns, so its step can stay large for longer.
_LOSSES = {"squared": (2, 10), "huber": (2, 10), "logistic": (0.5, 300), "hinge": (1, 30)}
# The scales of fewer rows than this are not to be trusted.
_FEW_ROWS = 30


class Stream:
    """Its weights are in the data's own units, with a row for each score."""

    def __init__(self, has_intercept: bool, updates: int = 0) -> None:
        self.coef: Floats = np.zeros((0, 0))
        self.intercept: Floats = np.zeros(0)
        self.has_intercept, self.updates = has_intercept, updates
        self.scaler = StandardScaler(with_mean=False)
        # How a run stores and prepares such rows, once it has seen some.
        self.is_sparse, self.is_scaled = False, True
        # The usual size of a residual of late, which only Huber's loss needs.
        self.residual = 0.0
        # The rows so far, and the sum of their weights.
        self.rows, self.weight = 0, 0.0
        # The sum of the chunks' curvatures, each times its rows, and those rows.
        self.curvatures = np.zeros(2)

    def follow(self, run: Run) -> None:
        data = run.result["data"]
        self.is_sparse, self.is_scaled = data["sparse"], data["prep"] != "none"

    def observe(self, X: Any, weights: Floats) -> None:
        self.rows, self.weight = self.rows + len(weights), self.weight + weights.sum()
        if self.is_scaled and weights.any():
            self.scaler.partial_fit(X.astype(np.float64), sample_weight=weights)

    def _standard(self) -> tuple[Floats, Floats]:
        """The centre and the scale of the rows so far. Sparse ones are not centred."""
        if not hasattr(self.scaler, "mean_"):
            return np.zeros(self.coef.shape[1]), np.ones(self.coef.shape[1])
        mean, scale = self.scaler.mean_, self.scaler.scale_
        if self.has_intercept and not self.is_sparse:
            return mean, scale
        size = np.hypot(mean, np.sqrt(self.scaler.var_))
        return np.zeros_like(mean), np.where(size > 0, size, 1)

    def _prepare(self, X: Any, weights: Floats) -> tuple[Any, Any, Floats, Floats]:
        """The rows to train on, with the columns that they have, and the centre and scale of those."""
        is_young = self.rows < _FEW_ROWS and hasattr(self.scaler, "var_")
        varied = self.scaler.var_ > 0 if is_young else False
        old_centre, old_scale = self._standard()
        self.observe(X, weights)
        centre, scale = self._standard()
        if is_young:
            # A weight that was learnt on a few nearly equal values says little about a wider range.
            cut = self.coef * np.maximum(1 - 2 * old_scale / scale, 0) * varied
            self.coef, self.intercept = self.coef - cut, self.intercept + cut @ old_centre
        if not self.is_sparse:
            return (
                ((X.toarray() if sparse.issparse(X) else X) - centre) / scale,
                slice(None),
                centre,
                scale,
            )
        # A sparse run sets to zero the weights of columns that none of its rows has.
        X = sparse.csr_array(X, copy=True)
        X.eliminate_zeros()
        used = np.unique(X.indices)
        if len(used) == 0:
            return np.zeros((X.shape[0], 1)), [0], centre[:1], scale[:1]
        parts = X.data / scale[X.indices], np.searchsorted(used, X.indices), X.indptr
        return (
            sparse.csr_array(parts, shape=(X.shape[0], len(used))),
            used,
            centre[used],
            scale[used],
        )

    def train(
        self, X: Any, y: Any, weights: Floats, classes: int, keywords: dict[str, Any]
    ) -> None:
        """Makes one pass. `classes` is 0 for a quantity, and otherwise `y` has their numbers."""
        if self.coef.size == 0:
            scores = classes if classes > 2 else 1
            self.coef, self.intercept = np.zeros((scores, X.shape[1])), np.zeros(scores)
        if not weights.any():
            return
        if self.updates == 0 and sparse.issparse(X):
            trial = {
                "lr": 1e-30,
                "updates": 1,
                "optimum": "none",
                "no_intercept": not self.has_intercept,
            }
            self.follow(train_quietly(X, np.zeros(len(y)), False, None, trial))
        if self.updates == 0 and self.has_intercept and not classes:
            self.intercept = np.array([np.average(y, weights=weights)])
        rows, used, centre, scale = self._prepare(X, weights)
        # A run scales its weights to a mean of 1, so the step carries this chunk's share.
        share = weights.mean() * self.rows / self.weight
        count, l2 = len(y), keywords["l2"]
        batch = count if keywords["batch"] == "full" else min(keywords["batch"], count)
        if count < (keywords["workers"] or os.cpu_count() or 1):
            keywords |= {"strategy": "serial", "workers": None}
        if keywords["loss"].startswith("huber"):
            residual = np.median(np.abs(X @ self.coef[0] + self.intercept - y))
            self.residual += (residual - self.residual) * min(count / min(self.rows, 100), 1)
        if keywords["lr"] == "auto" and keywords["rule"] == "sgd":
            shrink = self._choose_step(rows, weights, batch, share, keywords)
            rows, scale, keywords["l2"] = rows / shrink, scale * shrink, l2 / shrink**2
        if keywords["lr"] != "auto":
            keywords |= {"lr": float(keywords["lr"]) * share, "l2": keywords["l2"] / share}

        coef, intercept = self.coef[:, used] * scale, self.intercept + self.coef[:, used] @ centre
        # Training is in float32, which would round a large label.
        offset = 0 if classes else intercept[0]
        if classes:
            rows, y, weights = _with_every_class(rows, y, weights, classes)
        keywords |= {"weight": weights, "batch": -(-batch * len(y) // count)}
        run = _continue(
            coef,
            intercept - offset,
            rows,
            y - offset,
            classes,
            keywords | {"seed": keywords["seed"] + self.updates},
        )

        updates = run.result["final"]["updates"]
        # The penalty also shrinks the weights of the columns that this chunk lacks.
        self.coef = self.coef * np.exp(-keywords["l2"] * np.mean(run.trace["lr"]) * updates)
        trained = run.weights if classes > 2 else np.append(run.weights, run.intercept)
        trained = trained.reshape(-1, len(coef))
        self.coef[:, used] = trained[:-1].T / scale
        self.intercept = trained[-1] + offset - self.coef[:, used] @ centre
        self.updates += updates

    def _choose_step(
        self, rows: Any, weights: Floats, batch: int, share: float, keywords: dict[str, Any]
    ) -> float:
        """One over the curvature, falling as 1 / sqrt(t). A search would fit the step to one chunk.

        Short sparse rows need a larger step than the intercept stands. It returns what to divide them by.
        """
        bound, delay = _LOSSES[keywords["loss"].split(":")[0]]
        # Beyond delta, Huber's loss is flatter than a square.
        delta = float(keywords["loss"].partition("=")[2] or 1)
        bound /= max(self.residual / delta, 1)
        own = _curvature(rows, weights / weights.mean(), batch)
        self.curvatures += [own * len(weights), len(weights)]
        usual = self.curvatures[0] / self.curvatures[1]
        unit = min(usual, 1) if sparse.issparse(rows) and usual > 0 else 1
        usual_step, stable_step = (
            1 / (bound * (max(curvature / unit, 1e-3) + self.has_intercept) + keywords["l2"] / unit)
            for curvature in (usual, own)
        )
        keywords["lr"] = min(usual_step / np.sqrt(1 + self.updates / delay), stable_step / share)
        if keywords["schedule"] == "constant":
            keywords["schedule"] = f"inverse:power=0.5:steps={delay + self.updates}"
        return float(np.sqrt(unit))


def _curvature(rows: Any, weights: Floats, batch: int) -> float:
    """Of a batch's mean of squares: the largest eigenvalue of all the rows', plus the batch's noise."""
    direction, largest = np.random.default_rng(0).random(rows.shape[1]), 0.0
    for _ in range(6):
        direction = rows.T @ (weights * (rows @ direction)) / len(weights)
        largest = float(np.linalg.norm(direction))
        direction /= largest or 1
    squares = weights * (rows * rows).sum(axis=1)
    noise = (squares**2).sum() / (squares.sum() or 1)
    return float(largest * (1 - 1 / batch) + noise / batch)


def _with_every_class(rows: Any, y: Any, weights: Floats, classes: int) -> tuple[Any, Any, Floats]:
    """A run learns its classes from its rows, and wants two of each, so those that lack get rows of no weight."""
    lacking = np.flatnonzero(np.bincount(y, minlength=classes) < 2)
    if len(lacking) == 0:
        return rows, y, weights
    order = np.append(np.arange(len(y)), np.zeros(2 * len(lacking), dtype=int))
    return (
        rows[order],
        np.append(y, np.repeat(lacking, 2)),
        np.append(weights, np.zeros(2 * len(lacking))),
    )


def _continue(
    coef: Floats, intercept: Floats, rows: Any, y: Any, classes: int, keywords: dict[str, Any]
) -> Run:
    """An epoch from these parameters, which go to `init` as the file that docs/formats.md describes."""
    features, is_sparse = coef.shape[1], sparse.issparse(rows)
    names = [str(code) for code in range(classes)]
    schema = {"kind": "indexed", "first_index": 1, "features": features, "classes": names}
    model: dict[str, Any] = {
        "model": "linear",
        "weights": coef[0].tolist(),
        "intercept": intercept[0],
    }
    if classes > 2:
        setup = {
            "features": features,
            "classes": classes,
            "sparse": is_sparse,
            "label_mean": 0,
            "intercept": True,
        }
        model = {
            "model": "softmax",
            "parameters": np.append(coef.T, intercept).tolist(),
            "setup": setup,
        }
        model["transform"] = {"kind": "none", "label_offset": 0}
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "model.json")
        path.write_text(json.dumps(model | {"format": 1, "schema": schema}))
        own = {
            "model": model["model"],
            "init": path,
            "epochs": 1,
            "prep": "none",
            "optimum": "none",
        }
        own["storage"] = "sparse" if is_sparse else "dense"
        run = train_quietly(rows, y, False, None, keywords | own)
    if run.result["stop"] == "diverged":
        raise ValueError("partial_fit diverged: give a smaller lr")
    return run
