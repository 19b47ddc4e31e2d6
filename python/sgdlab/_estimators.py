"""scikit-learn estimators."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import identity
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sgdlab._feedback import warn
from sgdlab._run import train_quietly

# sgdlab finds values that are not finite as it copies the rows, which saves a pass over them.
_CHECKS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}


def _numbered(rows: Any, classes: NDArray[Any], name: str) -> tuple[Any, NDArray[np.intp]]:
    """Held-out rows, with their classes numbered as the training rows' are."""
    if not isinstance(rows, tuple | list) or len(rows) != 2:
        raise TypeError(f"a classifier's {name} must be a pair (X, y)")
    if not np.isin(rows[1], classes).all():
        raise ValueError(f"{name} has a class that the training rows lack")
    return rows[0], np.searchsorted(classes, np.asarray(rows[1]))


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

    def _train(
        self, X: Any, y: Any, losses: tuple[str, ...], classes: Any = None, **own: Any
    ) -> None:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        names = ("l2", "rule", "lr", "schedule", "epochs", "batch", "strategy", "workers")
        keywords = {name: getattr(self, name) for name in names} | own
        keywords |= {"no_intercept": not self.fit_intercept, "seed": seed, "optimum": "none"}
        keywords |= {"loss": self.loss or losses[0]} | dict(self.settings or {})
        if str(keywords["loss"]).split(":")[0] not in losses:
            raise ValueError(
                f"{type(self).__name__}'s loss is {' or '.join(losses)}, not {keywords['loss']!r}"
            )
        for name in ("test", "validation"):
            if classes is not None and keywords.get(name) is not None:
                keywords[name] = _numbered(keywords[name], classes, name)
        run = train_quietly(X, y, None, None, keywords)
        # No gap was asked for, and a batch that is cut to the few rows there are does no harm.
        caveats = [it for it in run.result["warnings"] if it["kind"] not in ("no-gap", "batch-cut")]
        if run.result["stop"] == "diverged":
            raise ValueError(next(it["message"] for it in caveats if it["kind"] == "diverged"))
        warn((it["message"] for it in caveats), stacklevel=4)
        self.run_ = run

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.run_.scores(validate_data(self, X, reset=False, **_CHECKS))

    def _linear_parts(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A row of weights and an intercept for each score, in the data's own units."""
        check_is_fitted(self)
        model, config = self.run_, self.run_.result["config"]
        if config["model"] not in ("linear", "softmax") or config["prep"] == "unit-rows":
            raise AttributeError(
                f"model {config['model']} with prep {config['prep']} is not linear in the features"
            )
        if config["model"] == "linear":
            return model.weights[None, :], np.array([model.intercept])
        # Its parameters are for prepared rows, but its scores are linear in the raw ones too.
        intercepts = model.scores(np.zeros((1, self.n_features_in_)))
        return (
            model.scores(identity(self.n_features_in_, format="csr")) - intercepts
        ).T, intercepts[0]


class SGDRegressor(RegressorMixin, _Linear):
    """A linear regressor for scikit-learn, trained by sgdlab.

    The parameters are the keywords of `sgdlab.train`, and `settings` is a dict of any others. `loss`
    is "squared" (the default) or "huber". Dense features are standardized for you. After `fit`, `run_`
    is the whole `Run`.
    """

    def fit(self, X: Any, y: Any) -> "SGDRegressor":
        """Trains on a dense or sparse matrix."""
        X, y = validate_data(self, X, y, y_numeric=True, **_CHECKS)
        self._train(X, y, ("squared", "huber"))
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
        X, y = validate_data(self, X, y, **_CHECKS)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only 1 class, but two or more are needed")
        model = "linear" if len(classes) == 2 else "softmax"
        self._train(X, codes, ("logistic", "hinge"), classes, model=model)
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

    @available_if(lambda self: self.loss in (None, "logistic"))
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
