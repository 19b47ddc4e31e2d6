import numpy as np
import pandas as pd
import pytest
import sgdlab

DATA = "quadratic:d=3:heterogeneity=1"


@pytest.mark.parametrize(
    ("keyword", "value", "text", "settings"),
    [
        ("cluster", {"time": [1, 2.5], "leaves": [None, "9s"]}, "time,leaves\n1s,\n2.5s,9s", {}),
        ("cluster", pd.DataFrame({"local_steps": [np.nan, 3]}), "local-steps\nNA\n3", {}),
        ("speeds", np.array([1, 2.5]), "1\n2.5", {"engine": "sim"}),
        ("delay", [0, 3, 1], "0\n3\n1", {}),
        ("topology", [(0, 1), (1, 2)], "0 1\n1 2", {"engine": "sim", "method": "gossip"}),
    ],
)
def test_an_array_or_a_dict_is_its_file(tmp_path, keyword, value, text, settings):
    (tmp_path / "file").write_text(text)
    settings = {"strategy": "async", "lr": 0.1, "updates": 30} | settings
    own, filed = (sgdlab.train(DATA, **{keyword: it}, **settings) for it in (value, "file"))
    assert own.result["trace"] == filed.result["trace"]
    study = sgdlab.compare(DATA, **{keyword: [value, "file"]}, repeats=1, **settings)
    assert {cell["objective"] for cell in study.cells} == {own.result["final"]["objective"]}


def test_job_times_come_from_a_function():
    def run(compute):
        return sgdlab.train(DATA, strategy="sync", workers=2, compute=compute, lr=0.1, updates=3)

    assert run(lambda worker, job, rng: (1 + worker) * (1 + job)).trace["seconds"][-1] == 12
    first, second = (run(lambda worker, job, rng: rng.random()).trace["seconds"] for _ in "12")
    assert list(first) == list(second) and len(set(np.diff(first))) == 3
    with pytest.raises(ValueError, match="job 0 of worker 0 takes -1 seconds"):
        run(lambda worker, job, rng: -1)
    with pytest.raises(ZeroDivisionError):
        run(lambda worker, job, rng: 1 / worker)
