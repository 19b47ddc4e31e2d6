import csv
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sgdlab

DATA = "synth:gaussian:rows=400:features=5"


def test_a_study_gives_the_commands_cells(command):
    wanted = command(
        f"compare {DATA} --rule sgd,adam --local-steps 1,8 --strategy sync --engine sim --batch 4 --repeats 2 --out a"
    )
    study = sgdlab.compare(
        DATA,
        rule=["sgd", "adam"],
        local_steps=(1, 8),
        strategy="sync",
        engine="sim",
        batch=4,
        repeats=2,
        out="b",
    )
    assert study.cells == wanted["cells"] == sgdlab.load_study("a").cells
    assert list(study.to_pandas().columns) == next(
        csv.reader(Path("b/summary.csv").read_text().splitlines())
    )
    assert study.findings[0] in repr(study) and "&lt;svg" in study._repr_html_()
    assert [len(runs) for runs in study.traces().values()] == [2] * 4
    assert (
        "adam"
        in study.plot("a.pdf", x="local_steps", y="tail_gap", y_range=(1e-6, None))._repr_svg_()
    )
    assert Path("a.pdf").read_bytes().startswith(b"%PDF") and "tabular" in study.table("latex")


def test_scale_and_staleness_work_alike_on_arrays(rows):
    scaled = sgdlab.scale(*rows, engine="sim", strategy="sync", workers=[1, 2], batch=8, repeats=1)
    assert scaled.cells[-1]["hardware_speedup"] == pytest.approx(2, rel=0.05)
    mapped = sgdlab.staleness(*rows, delay=[0, 8], compute="fixed", lr=[0.01, 0.3], repeats=1)
    assert [cell["stable"] for cell in mapped.cells] == [True, True, True, False]


def test_the_winner_is_saved_and_skipped_cells_are_warned_of(rows):
    X, y = rows
    runs = {"weak": {"l2": 0}, "strong": {"l2": 10}, "impossible": {"method": "scaffold"}}
    with pytest.warns(sgdlab.SgdlabWarning, match="Skipped"):
        study = sgdlab.compare(
            X,
            y,
            validation=(X, y),
            runs=runs,
            rank_by="validation",
            repeats=1,
            save_model="best.json",
        )
    error = ((sgdlab.load_model("best.json").predict(X) - y) ** 2).mean() ** 0.5
    assert error == pytest.approx(study.cells[0]["validation_rmse"], rel=1e-4)


def test_a_study_keeps_its_results_when_its_folder_is_used_again():
    first = sgdlab.compare(DATA, rule=["sgd", "adam"], lr=0.01, repeats=1)
    page = first._repr_html_()
    second = sgdlab.compare(DATA, batch=[4, 8, 16], lr=0.01, repeats=1)
    assert first._repr_html_() == page != second._repr_html_()
    pickled = pickle.dumps(first)
    shutil.rmtree(first.folder)
    again = pickle.loads(pickled)
    assert (again.cells, again.table(), again._repr_html_()) == (first.cells, first.table(), page)


def test_a_table_takes_only():
    study = sgdlab.compare(
        "synth:gaussian:rows=100:features=3", rule=["sgd", "adam"], lr=0.01, repeats=1
    )
    assert study.table("csv", ["rule"], only="rule=adam") == "rule\nadam\n"


def test_a_study_on_a_file_runs_again_from_its_folder_after_a_move(rows, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    np.savetxt("my, data.csv", np.column_stack([rows[1], rows[0]]), delimiter=",")
    runs = {"plain": {}, "slow, two": {"strategy": "async", "cluster": {"time": [1, 3]}}}
    settings = {
        "lr": [0.01, 0.02],
        "engine": "sim",
        "no_intercept": [True, False],
        "repeats": 2,
        "epochs": 2,
    }
    first = sgdlab.compare("my, data.csv", runs=runs, question="Why?", out="results/a", **settings)
    assert "sgdlab run results/a" in (first.folder / "report.html").read_text()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "project").rename("moved")
    next(Path("moved/results/a/runs").iterdir()).unlink()
    for flags in [], ["--out", "fresh"]:
        subprocess.run(
            [sys.executable, "-m", "sgdlab", "run", "moved/results/a", *flags], check=True
        )
    for folder in "moved/results/a", "fresh":
        again = sgdlab.load_study(folder)
        assert again.table("csv", ["name", "tail_gap"]) == first.table("csv", ["name", "tail_gap"])
        assert len(list(again.folder.glob("runs/*"))) == 16


def test_a_study_on_arrays_says_why_its_folder_cannot_run(rows, tmp_path):
    sgdlab.compare(*rows, strategy="serial", lr=0.01, repeats=1, out=tmp_path / "s")
    ran = subprocess.run(
        [sys.executable, "-m", "sgdlab", "run", tmp_path / "s"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 1 and "code or arrays of your own" in ran.stderr
