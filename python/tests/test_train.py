import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sgdlab

SMALL = {"lr": 0.01, "epochs": 3}


def test_arrays_give_the_commands_result(rows, command):
    X, y = rows
    np.savetxt("train.csv", np.column_stack([y, X])[:200], delimiter=",")
    np.savetxt("test.csv", np.column_stack([y, X])[200:], delimiter=",")
    wanted = command(
        "train train.csv --test test.csv --rule adagrad --engine sim --strategy async --local-steps 2 --batch 4 --save-model m.json"
    )
    settings = {
        "rule": "adagrad",
        "engine": "sim",
        "strategy": "async",
        "local_steps": 2,
        "batch": 4,
    }
    for run in (
        sgdlab.train(X[:200], y[:200], test=(X[200:], y[200:]), **settings),
        sgdlab.train("train.csv", test="test.csv", **settings),
    ):
        assert [run.result[key] for key in ("trace", "final", "lr")] == [
            wanted[key] for key in ("trace", "final", "lr")
        ]
        assert run.trace["gap"].tolist() == [point["gap"] for point in wanted["trace"]]
        assert np.array_equal(run.weights, sgdlab.load_model("m.json").weights)
        assert np.allclose(run.predict(X[200:]), X[200:] @ run.weights + run.intercept)
        assert np.array_equal(
            pickle.loads(pickle.dumps(run)).predict("test.csv"), run.predict(X[200:])
        )


def test_any_dtype_order_or_stride_gives_the_same_result(rows):
    X, y = rows
    record = np.zeros(X.shape, dtype=[("pad", "u1"), ("x", "f8")])
    record["x"] = X
    forms = [X.astype(dtype) for dtype in ("f2", "f4", ">f4", ">f8", "i1", "u8", "g", "O")]
    forms += [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        record["x"],
        X.tolist(),
    ]
    forms += [
        pd.DataFrame(X),
        pd.DataFrame(X).astype("Int64"),
        scipy.sparse.coo_array(X),
        scipy.sparse.csc_matrix(X),
    ]
    wanted = sgdlab.train(X, y, **SMALL).weights
    for form in forms:
        assert np.array_equal(sgdlab.train(form, y, **SMALL).weights, wanted)
    for labels in (y.astype(">i2"), y[:, None], pd.Series(y), y.tolist(), np.repeat(y, 2)[::2]):
        assert np.array_equal(sgdlab.train(X, labels, **SMALL).weights, wanted)


def test_a_data_frames_columns_are_known_by_name(rows):
    X, y = rows
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(
        note="x", size=np.where(y > 60, "big", "small")
    )
    run = sgdlab.train(
        frame, label="size", drop=["note"], loss="logistic", l2=1e-3, validation=frame
    )
    assert run.result["data"]["features"] == 6 and run.classes.tolist() == ["big", "small"]
    assert (
        np.mean(run.predict(frame[frame.columns[::-1]]) == frame["size"])
        == run.result["final"]["validation"]["accuracy"]
    )
    with pytest.raises(TypeError, match="column 'note'"):
        sgdlab.train(frame, "size", loss="logistic")
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        run.predict(frame.drop(columns="a"))
    assert sgdlab.train(X, y > 60, loss="logistic", l2=1e-3).predict(X).dtype == bool


@pytest.mark.filterwarnings("ignore:no gap")
def test_ratings_are_pairs_of_ids():
    frame = pd.DataFrame(
        {"user": ["a", "b", "a", "b"], "item": [1, 1, 2, 2], "stars": [5, 1, 4, 2]}
    )
    run = sgdlab.train(frame, model="mf:rank=2", batch=1, lr=0.05, epochs=500, save_model="m.json")
    assert np.allclose(run.predict(frame), frame["stars"], atol=0.1)
    assert np.array_equal(
        sgdlab.load_model("m.json").predict(frame[["user", "item"]]), run.predict(frame)
    )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda X, y: sgdlab.train(np.where(X == 8, np.nan, X), y), ValueError, "column .*NaN"),
        (lambda X, y: sgdlab.train(X, y[1:]), ValueError, "300 rows of features but 299"),
        (lambda X, y: sgdlab.train(X[:, 0], y), ValueError, r"shape is \(300,\)"),
        (lambda X, y: sgdlab.train(X[:0], y[:0]), ValueError, "0 rows"),
        (lambda X, y: sgdlab.train(X + 1j, y), TypeError, "real numbers"),
        (lambda X, y: sgdlab.train({"a": 1}, y), TypeError, "real numbers"),
        (lambda X, y: sgdlab.train(np.ma.masked_equal(X, 8), y), ValueError, "masked"),
        (lambda X, y: sgdlab.train(X), TypeError, "y is missing"),
        (
            lambda X, y: sgdlab.train(pd.DataFrame(X, dtype="Float64").mask(X == 8), y),
            ValueError,
            "column .*NaN",
        ),
        (
            lambda X, y: sgdlab.train(X, y, epochs=1e12, lr=1e-3, save_model="a/b.json"),
            OSError,
            "b.json",
        ),
        (lambda X, y: sgdlab.train(X, y, test=X), TypeError, "pair"),
        (lambda X, y: sgdlab.train(X, y, test=(X[:, 1:], y)), ValueError, "5 features"),
        (lambda X, y: sgdlab.train(X, y, wrokers=2), TypeError, "did you mean 'workers'"),
        (lambda X, y: sgdlab.train(X, y, rule=["sgd", "adam"]), TypeError, "compare"),
        (lambda X, y: sgdlab.train(X, y, rule="adan"), ValueError, "did you mean 'adam'"),
        (lambda X, y: sgdlab.train(X, y, lr=float("nan")), ValueError, "positive"),
        (lambda X, y: sgdlab.train("absent.csv"), FileNotFoundError, "absent.csv"),
    ],
)
def test_bad_input_raises_a_clear_exception(rows, call, error, words):
    with pytest.raises(error, match=words):
        call(*rows)


def test_warnings_are_python_warnings_at_the_callers_line(rows):
    with pytest.warns(sgdlab.SgdlabWarning, match="diverged") as caught:
        assert sgdlab.train(*rows, lr=100).result["stop"] == "diverged"
    assert caught[0].filename == __file__


def test_other_threads_run_while_it_trains():
    trainer = threading.Thread(
        target=sgdlab.train,
        args=["synth:gaussian:rows=999"],
        kwargs={"lr": 1e-3, "epochs": 1e9, "max_seconds": 0.5},
    )
    trainer.start()
    turns = 0
    while trainer.is_alive():
        trainer.join(0.001)
        turns += 1
    assert turns > 20


@pytest.mark.parametrize("call", ["train", "compare"])
def test_it_shows_progress_and_stops_on_ctrl_c(call):
    # A job in the background starts with SIGINT ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    script += f"import sgdlab; sgdlab.{call}('synth:gaussian:rows=999', lr=1e-3, epochs=1e12, progress=True)"
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stderr=subprocess.PIPE,
    ) as child:
        assert b"%" in child.stderr.read(6)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]


def test_only_numpy_is_needed():
    script = "import sys, sgdlab; sgdlab.train([[1], [2]], [1, 3]); print({'scipy', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_named_columns_are_matched_by_name_everywhere(rows):
    frame = pd.DataFrame(rows[0], columns=list("abcdef")).assign(y=rows[1] + 1e9)
    frame["c"] += 1e10
    frame.to_csv("rows.csv", index=False)
    run = sgdlab.train(frame, "y", save_model="model.json", **SMALL)
    wanted = run.predict(frame[list("abcdef")].to_numpy())
    assert np.allclose(wanted, frame["y"], rtol=0, atol=40)
    for model in run, sgdlab.load_model("model.json"), sgdlab.train("rows.csv", label="y", **SMALL):
        for data in "rows.csv", frame[frame.columns[::-1]]:
            assert np.allclose(model.predict(data), wanted, rtol=0, atol=1e-3)
    with pytest.raises(TypeError, match="in memory"):
        sgdlab.train(frame, "y", test="rows.csv")


@pytest.mark.parametrize(
    "classes", [[3, 7], [False, True], [b"no", b"yes"], [0.5, 2.0], ["1", "2"]]
)
@pytest.mark.parametrize("dtype", [None, object])
def test_predicted_classes_are_the_labels_given(rows, classes, dtype):
    X, y = rows
    labels = np.array(classes, dtype=dtype)[(y > np.median(y)).astype(int)]
    assert (sgdlab.train(X, labels, loss="logistic", l2=1e-3).predict(X) == labels).mean() > 0.9
