"""scikit-learn estimators."""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sgdlab._data import columns_of, in_memory, is_frame
from sgdlab._feedback import warn
from sgdlab._run import Run, read_only, train_quietly

# sgdlab finds values that are not finite as it copies the rows, which saves a pass over them.
_CHECKS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}
# Beyond so many values, the optimum would cost more than a fit that needs no tuning.
_FEW_VALUES = 5e6
# A fit is far from the optimum if it misses this share of what can be gained on a constant,
_FAR_GAP = 0.02
# unless that is less than this share of the constant's objective.
_NEGLIGIBLE = 5e-3
# With no optimum, it is unfinished if its second half made this share of its progress.
_LATE_PROGRESS = 0.1


def _numbered(rows: Any, classes: NDArray[Any], name: str) -> tuple[Any, NDArray[np.intp]]:
    """Held-out rows, with their classes numbered as the training rows' are."""
    if not isinstance(rows, tuple | list) or len(rows) != 2:
        raise TypeError(f"a classifier's {name} must be a pair (X, y)")
    y = np.asarray(in_memory(rows[1], f"{name}'s y"))
    if not np.isin(y, classes).all():
        raise ValueError(f"{name} has a class that the training rows lack")
    return rows[0], np.searchsorted(classes, y)


def _shortfall(run: Run) -> str | None:
    """What shows that the run ended far from the optimum, if anything does."""
    result, epochs, objectives = run.result, run.trace["epoch"], run.trace["objective"]
    if result["stop"] in ("early-stop", "target"):
        return None
    end, gap, constant = (
        result["final"]["objective"],
        result["final"]["gap"],
        result["constant_objective"],
    )
    if result["optimum"] is not None:
        is_far = gap is not None and gap > _FAR_GAP
        is_far = is_far and end - result["optimum"]["objective"] > _NEGLIGIBLE * constant
        return f"its gap is {gap:.3g}, where a constant's is 1" if is_far else None
    if end > (1 + _FAR_GAP) * constant:
        return "a constant fits better"
    # The least of each half, since single points are noisy.
    late = objectives[epochs <= epochs[-1] / 2].min() - objectives.min()
    is_falling = late > _LATE_PROGRESS * (objectives[0] - objectives.min())
    if is_falling and (late > _NEGLIGIBLE * constant or result["tuning"] is None):
        return "the objective was still falling"
    return None


class _Linear(BaseEstimator):
    def __init__(
        self,
        *,
        loss: str | None = None,
        l2: float = 0.0,
        rule: str = "sgd",
        lr: float | str = "auto",
        schedule: str = "constant",
        epochs: float = 20,
        batch: int | str = 32,
        strategy: str = "serial",
        workers: int | None = None,
        fit_intercept: bool = True,
        random_state: Any = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.loss = loss
        self.l2 = l2
        self.rule = rule
        self.lr = lr
        self.schedule = schedule
        self.epochs = epochs
        self.batch = batch
        self.strategy = strategy
        self.workers = workers
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.settings = settings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.non_deterministic = not str(self.strategy).startswith(("serial", "sync"))
        return tags

    def _validate(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any, list[Any] | None]:
        """The arrays, and the names that held-out frames are matched to."""
        X, y = in_memory(X, "X"), in_memory(y, "y")
        columns = columns_of(X) if is_frame(X) else None
        X, y = validate_data(self, X, y, **_CHECKS, **checks)
        return X, y, columns

    def _loss(self) -> Any:
        return dict(self.settings or {}).get("loss", self.loss)

    def _train(
        self,
        X: Any,
        y: Any,
        columns: list[Any] | None,
        losses: tuple[str, ...],
        classes: Any = None,
        **own: Any,
    ) -> None:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        names = ("l2", "rule", "lr", "schedule", "epochs", "batch", "strategy", "workers")
        keywords = {name: getattr(self, name) for name in names} | own
        keywords |= {"no_intercept": not self.fit_intercept, "seed": seed}
        if self.lr != "auto" and X.size > _FEW_VALUES:
            keywords["optimum"] = "none"
        keywords |= {"loss": self.loss or losses[0]} | dict(self.settings or {})
        if str(keywords["loss"]).split(":")[0] not in losses:
            raise ValueError(
                f"{type(self).__name__}'s loss is {' or '.join(losses)}, not {keywords['loss']!r}"
            )
        for name in ("test", "validation"):
            if classes is not None and keywords.get(name) is not None:
                keywords[name] = _numbered(keywords[name], classes, name)
        run = train_quietly(X, y, None, None, keywords, columns)
        # A fit needs no gap, and a batch that is cut to the few rows there are does no harm.
        caveats = [it for it in run.result["warnings"] if it["kind"] not in ("no-gap", "batch-cut")]
        if run.result["stop"] == "diverged":
            raise ValueError(next(it["message"] for it in caveats if it["kind"] == "diverged"))
        warn((it["message"] for it in caveats), stacklevel=4)
        if shortfall := _shortfall(run):
            message = f"the fit ended far from the optimum: {shortfall}. Try more epochs, another lr or schedule, or rule='newton'"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.run_ = run

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.run_.scores(validate_data(self, in_memory(X, "X"), reset=False, **_CHECKS))

    def _linear_parts(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A row of weights and an intercept for each score, in the data's own units."""
        check_is_fitted(self)
        rows, config = self.run_._fitted.coefficients(), self.run_.result["config"]
        if rows is None:
            raise AttributeError(
                f"model {config['model']} with prep {config['prep']} is not linear in the features"
            )
        weights, intercepts = (np.array(part) for part in zip(*rows, strict=True))
        if len(rows) == 2:
            # A softmax over two classes has one margin.
            weights, intercepts = np.diff(weights, axis=0), np.diff(intercepts)
        return read_only(weights), read_only(intercepts)


class SGDRegressor(RegressorMixin, _Linear):
    """A linear regressor for scikit-learn, trained by sgdlab.

    The parameters are the keywords of `sgdlab.train`, and `settings` is a dict of any others. `loss`
    is "squared" (the default) or "huber". Dense features are standardized for you. After `fit`, `run_`
    is the whole `Run`.
    """

    def fit(self, X: Any, y: Any) -> "SGDRegressor":
        """Trains on a dense or sparse matrix."""
        self._train(*self._validate(X, y, y_numeric=True), ("squared", "huber"))
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row."""
        return self._scores(X)[:, 0]

    @property
    def coef_(self) -> NDArray[np.float64]:
        """A weight for each feature."""
        return self._linear_parts()[0].ravel()

    @property
    def intercept_(self) -> float:
        """The prediction for a row of zeros."""
        return float(self._linear_parts()[1][0])


class SGDClassifier(ClassifierMixin, _Linear):
    """A linear classifier for scikit-learn, trained by sgdlab.

    Its parameters are those of `SGDRegressor`. `loss` is "logistic" (the default), or for two classes
    "hinge". More than two classes get a softmax.
    """

    def fit(self, X: Any, y: Any) -> "SGDClassifier":
        """Trains on a dense or sparse matrix."""
        X, y, columns = self._validate(X, y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only 1 class, but two or more are needed")
        if len(classes) > 2 and self._loss() == "hinge":
            raise ValueError(
                f"loss='hinge' needs two classes, but y has {len(classes)}: use loss='logistic', or OneVsRestClassifier"
            )
        model = "linear" if len(classes) == 2 else "softmax"
        self._train(X, codes, columns, ("logistic", "hinge"), classes, model=model)
        self.classes_ = classes
        # The run was trained on their numbers, but predicts and saves the classes themselves.
        self.run_._layout.labels = {str(code): label for code, label in enumerate(classes)}
        self.run_._layout.label_dtype = classes.dtype
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each row's margin for the second of two classes, or its logit for each of more."""
        scores = self._scores(X)
        if len(self.classes_) > 2:
            return scores
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """A class for each row."""
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_[
                (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
            ]
        )

    @available_if(lambda self: self._loss() in (None, "logistic"))
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's probability of each class."""
        scores = self.decision_function(X)
        return np.asarray(
            expit(np.column_stack([-scores, scores]))
            if scores.ndim == 1
            else softmax(scores, axis=1)
        )

    @property
    def coef_(self) -> NDArray[np.float64]:
        """A row of weights for the margin, or for each class's logit."""
        return self._linear_parts()[0]

    @property
    def intercept_(self) -> NDArray[np.float64]:
        """The scores of a row of zeros."""
        return self._linear_parts()[1]
