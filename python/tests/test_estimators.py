import pickle

import numpy as np
import pandas
import pytest
import scipy.sparse
import sgdlab
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::sgdlab.SgdlabWarning", "ignore:the fit ended far")


@parametrize_with_checks([sgdlab.SGDRegressor(), sgdlab.SGDClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", ["hogwild", "sync", "async"])
def test_workers_fit_the_same_weights(rows, strategy):
    model = sgdlab.SGDRegressor(strategy=strategy, workers=2, lr=0.02, epochs=100).fit(*rows)
    assert model.run_.result["config"]["workers"] == 2
    assert np.allclose(model.coef_, np.arange(6), atol=0.15)


@pytest.mark.parametrize("rows", [100, 150])
def test_a_classifiers_coefficients_are_in_the_datas_units(rows):
    X, y = (array[:rows] for array in load_iris(return_X_y=True))
    model = sgdlab.SGDClassifier(l2=0.01).fit(X, y)
    assert np.allclose(
        (X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X), atol=1e-3
    )


def test_settings_that_would_mislead_are_refused(rows):
    X, y = rows
    with pytest.raises(ValueError, match="logistic or hinge"):
        sgdlab.SGDClassifier(loss="squared").fit(X, y > 60)
    with pytest.raises(ValueError, match="squared or huber"):
        sgdlab.SGDRegressor(loss="logistic").fit(X, y > 60)
    assert not hasattr(sgdlab.SGDRegressor(settings={"prep": "unit-rows"}).fit(X, y), "coef_")


def test_a_classifier_scores_held_out_rows_with_its_own_labels(rows):
    X, y = rows[0], np.where(rows[1] > 60, 1, 2)
    model = sgdlab.SGDClassifier(settings={"test": (X, y)}).fit(X, y)
    assert model.run_.result["final"]["test"]["accuracy"] == pytest.approx(model.score(X, y))


@pytest.mark.parametrize("prep", ["standardize", "whiten", "center"])
@pytest.mark.parametrize("rows", [100, 150])
def test_a_softmaxs_coefficients_hold_at_large_offsets(prep, rows):
    X, y = (array[:rows] for array in load_iris(return_X_y=True))
    X = X + [1.7e9, 0, 1e6, -3e7]
    model = sgdlab.SGDClassifier(l2=0.01, settings={"prep": prep, "model": "softmax"}).fit(X, y)
    scores = (X @ model.coef_.T + model.intercept_).squeeze()
    assert np.allclose(scores, model.decision_function(X), atol=1e-3)


def test_a_write_to_the_weights_is_refused(rows):
    X, y = rows
    regressor, classifier = sgdlab.SGDRegressor().fit(X, y), sgdlab.SGDClassifier().fit(X, y > 60)
    for array in regressor.coef_, regressor.run_.weights, classifier.coef_, classifier.intercept_:
        with pytest.raises(ValueError, match="read-only"):
            array[:] = 0


def test_hinge_on_three_classes_is_refused_as_such():
    with pytest.raises(ValueError, match="hinge' needs two classes, but y has 3"):
        sgdlab.SGDClassifier(loss="hinge").fit(*load_iris(return_X_y=True))


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["squared", "huber", "logistic", "hinge"])
def test_only_a_fit_far_from_the_optimum_warns(rows, loss):
    X, y = rows
    estimator = sgdlab.SGDRegressor
    if loss in ("logistic", "hinge"):
        estimator, y = sgdlab.SGDClassifier, y > 60
    estimator(loss=loss, l2=0.01).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="far from the optimum") as caught:
        estimator(loss=loss, l2=0.01, lr=1e-5).fit(X, y)
    assert caught[-1].filename == __file__


def test_sample_weight_gives_weighted_least_squares(rows):
    X, y = rows
    y = y + 5 * np.sin(7 * y)
    weights = np.random.default_rng(0).exponential(size=len(y)) ** 2
    root = np.sqrt(weights)
    exact = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]) * root[:, None], y * root)[0]
    model = sgdlab.SGDRegressor(rule="newton").fit(X, y, sample_weight=weights)
    assert np.allclose([*model.coef_, model.intercept_], exact, atol=1e-3)
    frame = pandas.DataFrame(X).add_prefix("x").assign(y=y, w=weights)
    run = sgdlab.train(frame, "y", weight="w", rule="newton", test=frame)
    assert np.allclose(run.weights, exact[:-1], atol=1e-3)
    assert run.result["final"]["test"]["rmse"] ** 2 == pytest.approx(
        run.result["final"]["objective"], rel=1e-4
    )


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 2: 0.5}])
def test_class_weight_gives_scikit_learns_optimum(class_weight):
    X, y = (array[30:] for array in load_iris(return_X_y=True))
    weights = compute_sample_weight(class_weight, y)
    theirs = LogisticRegression(C=1 / (0.1 * weights.sum()), tol=1e-10, max_iter=1000)
    own = sgdlab.SGDClassifier(
        rule="newton", l2=0.1, class_weight=class_weight, settings={"prep": "none"}
    )
    assert np.allclose(own.fit(X, y).coef_, theirs.fit(X, y, weights).coef_, atol=1e-3)


def streamed(model, X, y, size, passes=1, **keywords):
    for start in [*range(0, len(y), size)] * passes:
        model.partial_fit(X[start : start + size], y[start : start + size], **keywords)
    return model


@pytest.mark.parametrize("size", [1, 7, 200])
def test_partial_fit_converges_in_chunks_of_any_size_and_units(rows, size):
    X, y = rows[0] * [1, 1e3, 1e-3, 1, 1, 1] + [0, 0, 0, 1.7e9, 0, 0], rows[1] + 1e9
    model = streamed(sgdlab.SGDRegressor(), X, y, size, passes=min(size, 20))
    assert model.score(X, y) > sgdlab.SGDRegressor(rule="newton").fit(X, y).score(X, y) - 0.01
    assert np.allclose(X @ model.coef_ + model.intercept_, model.predict(X), rtol=0, atol=1e-3)


def test_partial_fit_continues_a_fit_and_survives_a_pickle_and_a_bad_chunk(rows):
    X, y = rows
    model = sgdlab.SGDRegressor().fit(X, y)
    score = model.score(X, y)
    model = pickle.loads(pickle.dumps(streamed(model, X[:5], y[:5], 1)))
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(lr=1e30).partial_fit(X, y)
    assert model.score(X, y) > score - 0.01


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_partial_fit_takes_chunks_that_lack_classes_and_columns(form):
    y = np.random.default_rng(0).integers(12, size=240)
    X, names = form(np.eye(12)[y]), np.array([f"c{code}" for code in range(12)])
    model = streamed(sgdlab.SGDClassifier(), X, names[y], 3, classes=names)
    assert model.score(X, names[y]) == 1
    with pytest.raises(ValueError, match="which classes lacks"):
        model.partial_fit(X[:1], ["other"])


def test_class_weight_counts_across_chunks_of_one_row():
    X, y = np.ones((600, 1)), np.arange(600) % 2
    model = streamed(sgdlab.SGDClassifier(class_weight={1: 4}), X, y, 1, classes=[0, 1])
    assert model.predict_proba(X)[0, 1] == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("lr", ["auto", 0.01])
@pytest.mark.parametrize("first", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("later", [np.asarray, scipy.sparse.csr_array])
def test_partial_fit_keeps_what_fit_has_learnt(lr, first, later):
    random = np.random.default_rng(0)
    X = random.normal(size=(2400, 6)) * (random.random((2400, 6)) < 0.3) * [1, 1, 300, 1, 1, 1]
    X[:, 0] = np.sin(np.arange(2400) * np.pi / 3)
    weights = [5, 2, 0.01, 1, 1, 1]
    model = sgdlab.SGDRegressor(lr=lr).fit(first(X), X @ weights)
    X[6] = 0
    X[4, 1] = 9999 if lr == "auto" else 0
    assert np.allclose(streamed(model, later(X[:9]), X[:9] @ weights, 1).coef_, weights, rtol=0.02)


@pytest.mark.parametrize("settings", [{"loss": "huber"}, {"strategy": "sync", "workers": 2}])
def test_partial_fit_takes_large_labels_and_fewer_rows_than_workers(rows, settings):
    X, y = rows[0], 1000 * rows[1]
    assert streamed(sgdlab.SGDRegressor(**settings), X, y, 13, passes=5).score(X, y) > 0.99
