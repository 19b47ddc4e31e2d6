import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sgdlab

pytestmark = pytest.mark.filterwarnings("ignore::sgdlab.SgdlabWarning")
SMALL = {"lr": 0.01, "epochs": 3}


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch]
)
def test_every_kind_of_frame_is_matched_by_name(rows, make):
    X, y = rows
    columns = dict(zip("abcdef", X.T, strict=True))
    frame, turned = make(columns), make(dict(reversed(columns.items())))
    wanted = sgdlab.train(X, y, validation=(X, y), **SMALL)
    labelled = make(columns | {"y": y})
    for run in (
        sgdlab.train(frame, y, validation=(turned, y), **SMALL),
        sgdlab.train(labelled, "y", validation=labelled, **SMALL),
    ):
        assert run.result["final"]["validation"] == wanted.result["final"]["validation"]
        assert np.array_equal(run.predict(turned), wanted.predict(X))
    for estimator, labels in (sgdlab.SGDRegressor, y), (sgdlab.SGDClassifier, y > 60):
        fit = estimator(settings={"validation": (turned, labels), "test": (frame, labels)})
        end = fit.fit(frame, labels).run_.result["final"]
        assert end["validation"] == end["test"] and fit.score(frame, labels) > 0.9


def test_what_only_a_file_can_do_is_refused_as_such():
    frame = pd.DataFrame({"y": [1, 2, 3, 4], "colour": list("rgrg"), "x": [1, 2, 4, 3]})
    with pytest.raises(ValueError, match="one_hot is for files"):
        sgdlab.train(frame, one_hot="colour")
    frame.to_csv("rows.csv", index=False)
    with pytest.raises(ValueError, match="one-hot encodes the column 'colour'"):
        sgdlab.train("rows.csv", one_hot="colour", **SMALL).predict(frame)


@pytest.mark.parametrize(
    "classes",
    [
        [False, True],
        [3, 7],
        [2**60, 2**60 + 1],
        np.float32([0.1, 2]),
        ["1", "01"],
        ["1", "1.0"],
        ["False", "True"],
        [b"no", b"yes"],
        np.array([False, True], dtype=object),
        np.array(["2", "02"], dtype=object),
    ],
)
def test_classes_stay_distinct_and_keep_their_type_in_a_file(rows, classes):
    X, y = rows[0], np.array(classes)[(rows[1] > 60).astype(int)]
    run = sgdlab.train(X, y, loss="logistic", l2=1e-3, test=(X, y), save_model="m.json")
    assert np.mean(run.predict(X) == y) == run.result["final"]["test"]["accuracy"] > 0.9
    sgdlab.load_model("m.json").save("again.json")
    typed = [(type(it), it) for it in run.predict(X).tolist()]
    assert [(type(it), it) for it in sgdlab.load_model("again.json").predict(X).tolist()] == typed


@pytest.mark.parametrize("classes", [[False, True], [3, 7], ["10", "9"], ["1", "01", "a"]])
def test_an_estimators_saved_run_predicts_its_classes(rows, classes):
    X, y = rows[0], np.array(classes)[(rows[0][:, 0] * len(classes) // 9).astype(int)]
    fit = sgdlab.SGDClassifier(l2=1e-3).fit(X, y)
    fit.run_.save("m.json")
    for model in fit.run_, sgdlab.load_model("m.json"):
        assert repr(model.predict(X).tolist()) == repr(fit.predict(X).tolist())


def test_a_null_among_arrow_categories_is_refused():
    table = pa.table({"y": pa.array(["a", None, "b"]).dictionary_encode(), "x": [1, 3, 2]})
    with pytest.raises(ValueError, match="row 1, label.*missing"):
        sgdlab.train(table, loss="logistic")


def test_ids_that_are_text_stay_distinct():
    frame = pd.DataFrame({"user": ["1", "01"] * 2, "item": [1, 1, 2, 2], "stars": [5, 1, 4, 2]})
    run = sgdlab.train(frame, model="mf:rank=2", batch=1, lr=0.05, epochs=500)
    assert np.allclose(run.predict(frame), frame["stars"], atol=0.1)


def test_labels_that_differ_only_in_type_are_refused():
    with pytest.raises(ValueError, match="one type"):
        sgdlab.train([[1], [2], [3]], np.array([1, "1", "a"], dtype=object), model="softmax")


def test_a_mask_is_never_ignored(rows):
    X, y = rows[0], np.where(rows[1] > 60, "big", "small")
    masked_X, masked_y = np.ma.masked_equal(X, 8), np.ma.array(y, mask=X[:, 0] == 8)
    fit = sgdlab.SGDClassifier().fit(np.ma.array(X), y)
    for call in (
        lambda: sgdlab.train(X, masked_y, loss="logistic"),
        lambda: sgdlab.train(list(masked_X), y, loss="logistic"),
        lambda: sgdlab.train(X, y, loss="logistic", test=(X, masked_y)),
        lambda: sgdlab.train(masked_X[:, :2], rows[1], model="mf"),
        lambda: sgdlab.SGDRegressor().fit(masked_X, rows[1]),
        lambda: sgdlab.SGDClassifier().fit(X, masked_y),
        lambda: sgdlab.SGDClassifier(settings={"test": (X, masked_y)}).fit(X, y),
        lambda: fit.predict(masked_X),
    ):
        with pytest.raises(ValueError, match="masked"):
            call()


@pytest.mark.parametrize("model", ["linear", "mlp:hidden=3"])
def test_a_run_that_is_not_finite_unpickles(rows, model):
    run = sgdlab.train(*rows, model=model, lr=3e38)
    again = pickle.loads(pickle.dumps(run))
    assert not np.isfinite(run.weights).all() and again.result == run.result
    assert np.array_equal(np.isfinite(again.weights), np.isfinite(run.weights))
