import numpy as np
import pytest
import sgdlab
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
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
