"""scikit-learn estimators."""

import copy
import dataclasses
import numbers
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sgdlab._data import columns_of, in_memory, is_frame, row_weights
from sgdlab._feedback import warn
from sgdlab._run import Run, read_only, train_quietly
from sgdlab._stream import Floats, Stream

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
# After `fit`, so many of its rows give `partial_fit` the features' means and scales.
_SAMPLED_ROWS = 1000


def _numbered(rows: Any, classes: NDArray[Any], name: str) -> tuple[Any, ...]:
    """Held-out rows, with their classes numbered as the training rows' are."""
    if not isinstance(rows, tuple | list) or len(rows) not in (2, 3):
        raise TypeError(f"a classifier's {name} must be (X, y) or (X, y, weight)")
    y = np.asarray(in_memory(rows[1], f"{name}'s y"))
    if not np.isin(y, classes).all():
        raise ValueError(f"{name} has a class that the training rows lack")
    return rows[0], np.searchsorted(classes, y), *rows[2:]


def _checked(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None or isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, 1 if sample_weight is None else sample_weight)
    weights = row_weights(sample_weight, "sample_weight")
    if len(weights) != rows:
        raise ValueError(f"there are {rows} rows, but sample_weight has {len(weights)} values")
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError("sample_weight and class_weight must be finite, and not negative")
    return weights


def _merged(X: Any, y: Any, weights: Floats, keeps_classes: bool) -> tuple[Any, Any, Floats]:
    """Each distinct row once, with its total weight, in an order that depends only on the rows."""

    def key(at: int) -> tuple[Any, ...]:
        parts = (X[[at]].indices, X[[at]].data) if sparse.issparse(X) else (X[at],)
        return y[at], *(part.tobytes() for part in parts)

    groups: dict[Any, list[int]] = {}
    # A class of no weight keeps its rows, since the model needs a score for it.
    for at in np.flatnonzero((weights > 0) | (keeps_classes & ~np.isin(y, y[weights > 0]))):
        groups.setdefault(key(int(at)), []).append(int(at))
    rows = [groups[own] for own in sorted(groups)]
    firsts = [own[0] for own in rows]
    return X[firsts], y[firsts], np.array([weights[own].sum() for own in rows])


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


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class _Linear(BaseEstimator):
    loss: str | None = None
    l2: float = 0.0
    rule: str = "sgd"
    lr: float | str = "auto"
    schedule: str = "constant"
    epochs: float = 20
    batch: int | str = 32
    strategy: str = "serial"
    workers: int | None = None
    fit_intercept: bool = True
    random_state: Any = 0
    settings: Mapping[str, Any] | None = None

    _LOSSES: ClassVar[tuple[str, ...]]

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

    def _validate_chunk(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        X, y, _ = self._validate(X, y, reset=not self.__sklearn_is_fitted__(), **checks)
        assert_all_finite(X, input_name="X")
        return X, y

    def _loss(self) -> Any:
        return dict(self.settings or {}).get("loss", self.loss)

    def _keywords(self) -> dict[str, Any]:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        names = ("l2", "rule", "lr", "schedule", "epochs", "batch", "strategy", "workers")
        keywords = {name: getattr(self, name) for name in names}
        keywords |= {"no_intercept": not self.fit_intercept, "seed": seed}
        keywords |= {"loss": self.loss or self._LOSSES[0]} | dict(self.settings or {})
        if str(keywords["loss"]).split(":")[0] not in self._LOSSES:
            raise ValueError(
                f"{type(self).__name__}'s loss is {' or '.join(self._LOSSES)}, not {keywords['loss']!r}"
            )
        return keywords

    def _train(
        self, X: Any, y: Any, weights: Floats, columns: list[Any] | None, classes: Any = None
    ) -> None:
        if not weights.any():
            raise ValueError("every row has a weight of zero")
        keywords = self._keywords()
        if classes is not None:
            keywords.setdefault("model", "linear" if len(classes) == 2 else "softmax")
        if self.lr != "auto" and X.size > _FEW_VALUES:
            keywords.setdefault("optimum", "none")
        is_one_batch = isinstance(self.batch, int) and len(y) <= min(self.batch, _SAMPLED_ROWS)
        if is_one_batch and self.strategy == "serial" and not self.settings:
            # The rows' order and repeats then change only the rounding. Without that, a weight of 2 and a
            # repeated row give the very same fit, which scikit-learn asks for.
            X, y, weights = _merged(X, y, weights, keeps_classes=classes is not None)
        if np.any(weights != 1):
            keywords["weight"] = weights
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
        self._stream = Stream(self.fit_intercept, run.result["final"]["updates"])
        self._stream.follow(run)
        if not self.settings:
            sample = np.random.default_rng(0).choice(
                len(y), min(len(y), _SAMPLED_ROWS), replace=False
            )
            self._stream.observe(X[sample], weights[sample])

    def _train_further(self, X: Any, y: Any, weights: Floats, classes: int) -> None:
        if self.settings:
            raise ValueError("partial_fit takes no settings: use the estimator's own parameters")
        if self.batch != "full" and not (
            isinstance(self.batch, int | np.integer) and self.batch > 0
        ):
            raise ValueError(f"batch must be a whole number from 1, or 'full', not {self.batch!r}")
        # A chunk that fails must leave the model as it was.
        stream = copy.deepcopy(getattr(self, "_stream", Stream(self.fit_intercept)))
        if hasattr(self, "run_"):
            stream.coef, stream.intercept = self._linear_parts()
        stream.train(X, y, weights, classes, self._keywords())
        self._stream = stream
        self.__dict__.pop("run_", None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "run_") or hasattr(self, "_stream")

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        X = validate_data(self, in_memory(X, "X"), reset=False, **_CHECKS)
        if hasattr(self, "run_"):
            return self.run_.scores(X)
        assert_all_finite(X, input_name="X")
        return np.asarray(X @ self._stream.coef.T + self._stream.intercept)

    def _linear_parts(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A row of weights and an intercept for each score, in the data's own units."""
        check_is_fitted(self)
        if not hasattr(self, "run_"):
            return read_only(self._stream.coef.view()), read_only(self._stream.intercept.view())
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

    _LOSSES = ("squared", "huber")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SGDRegressor":
        """Trains on a dense or sparse matrix. A row of weight 2 counts as two rows."""
        X, y, columns = self._validate(X, y, y_numeric=True)
        self._train(X, y, _checked(sample_weight, len(y)), columns)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SGDRegressor":
        """Continues with one pass over these rows."""
        X, y = self._validate_chunk(X, y, y_numeric=True)
        self._train_further(X, y, _checked(sample_weight, len(y)), 0)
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


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SGDClassifier(ClassifierMixin, _Linear):
    """A linear classifier for scikit-learn, trained by sgdlab.

    Its parameters are those of `SGDRegressor`. `loss` is "logistic" (the default), or for two classes
    "hinge". More than two classes get a softmax. `class_weight` is a dict from classes to weights, or
    "balanced" to give every class the same total weight.
    """

    class_weight: Mapping[Any, float] | str | None = None

    _LOSSES = ("logistic", "hinge")

    def _check_classes(self, count: int) -> None:
        if count < 2:
            raise ValueError("y has only 1 class, but two or more are needed")
        if count > 2 and self._loss() == "hinge":
            raise ValueError(
                f"loss='hinge' needs two classes, but y has {count}: use loss='logistic', or OneVsRestClassifier"
            )

    def _weights(
        self, sample_weight: Any, classes: NDArray[Any], codes: NDArray[np.intp]
    ) -> Floats:
        weights = _checked(sample_weight, len(codes))
        if self.class_weight == "balanced":
            totals = np.bincount(codes, weights)[codes]
            return np.asarray(
                weights * weights.sum() / len(classes) / np.where(totals > 0, totals, 1)
            )
        of_classes = compute_class_weight(self.class_weight, classes=classes, y=classes)
        return _checked(weights * of_classes[codes], len(codes))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SGDClassifier":
        """Trains on a dense or sparse matrix. A row of weight 2 counts as two rows."""
        X, y, columns = self._validate(X, y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        self._check_classes(len(classes))
        weights = self._weights(sample_weight, classes, codes)
        if np.count_nonzero(np.bincount(codes, weights)) == 1:
            raise ValueError("only 1 class has a weight above zero, but two or more are needed")
        self._train(X, codes, weights, columns, classes)
        self.classes_ = classes
        # The run was trained on their numbers, but predicts and saves the classes themselves.
        self.run_._layout.labels = {str(code): label for code, label in enumerate(classes)}
        self.run_._layout.label_dtype = classes.dtype
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> "SGDClassifier":
        """Continues with one pass over these rows. The first call needs all the `classes`."""
        known = getattr(self, "classes_", None)
        if classes is None and known is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        classes = known if classes is None else np.unique(classes)
        if known is not None and not np.array_equal(classes, known):
            raise ValueError(f"classes is {classes}, but it was {known} before")
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows: give partial_fit a dict, as from compute_class_weight"
            )
        self._check_classes(len(classes))
        X, y = self._validate_chunk(X, y)
        check_classification_targets(y)
        if not np.isin(y, classes).all():
            raise ValueError(f"y has {np.setdiff1d(y, classes)}, which classes lacks")
        codes = np.searchsorted(classes, y)
        self._train_further(X, codes, self._weights(sample_weight, classes, codes), len(classes))
        self.classes_ = classes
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
