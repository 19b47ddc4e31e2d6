import re
import runpy
import traceback
from pathlib import Path

import numpy as np
import pytest
import sgdlab

ROOT = Path(__file__).parents[2]
SIMULATED = {"strategy": "sync", "workers": 3, "engine": "sim", "lr": 0.1, "updates": 40}


class Quadratic(sgdlab.Objective):
    a = np.logspace(0, -2, 100)
    optimum, solution = -a.sum() / 2, np.ones(100)

    def initial(self):
        return np.zeros(100)

    def value(self, w):
        return w @ (self.a * w) / 2 - self.a @ w

    def gradient(self, w, batch):
        return self.a * (w - 1)


class Noisy(Quadratic):
    def gradient(self, w, batch):
        return self.a * (w - 1) + batch.rng.normal(0, 0.1, 100)


@pytest.mark.parametrize("settings", [{}, {"rule": "momentum", "delay": 3}, SIMULATED])
def test_it_follows_the_built_in_quadratic(settings):
    settings = {"lr": 0.02, "updates": 300, "measure": "distance"} | settings
    own, built_in = (sgdlab.train(it, **settings) for it in (Quadratic(), "quadratic"))
    assert own.weights == pytest.approx(built_in.weights, abs=1e-6)
    for name in "excess", "gap", "distance", "samples":
        assert own.trace[name] == pytest.approx(built_in.trace[name], rel=1e-4)


def test_noise_repeats_by_seed_and_is_the_same_at_two_points_of_a_batch():
    class Twice(sgdlab.Method):
        def work(self, job):
            w = job.read(0)
            assert job.gradient(0, w + 1) - job.gradient(0, w) == pytest.approx(Noisy.a, abs=1e-5)
            job.send_gradient()

    runs = [sgdlab.train(Noisy(), seed=seed, method=Twice(), **SIMULATED) for seed in (0, 0, 1)]
    assert list(runs[0].weights) == list(runs[1].weights) != list(runs[2].weights)
    assert runs[0].result["final"]["samples"] == 3 * 3 * 40


@pytest.mark.parametrize("call", ["value", "gradient"])
@pytest.mark.parametrize("start", [sgdlab.train, sgdlab.compare])
def test_an_exception_comes_back_with_its_traceback(call, start):
    def broken(self, *_):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as raised:
        start(type("Broken", (Quadratic,), {call: broken})(), updates=5)
    assert traceback.extract_tb(raised.tb)[-1].name == "broken"


@pytest.mark.parametrize("answer", [np.zeros(3), np.zeros((100, 1)), None, "text"])
def test_a_wrong_shape_is_refused(answer):
    wrong = type("Wrong", (Quadratic,), {"gradient": lambda *_: answer})
    with pytest.raises(ValueError, match="Wrong.gradient must return 100 values"):
        sgdlab.train(wrong(), lr=0.1)


def test_a_nan_diverges_and_a_wrong_gradient_is_found():
    wrong = type("Wrong", (Quadratic,), {"gradient": lambda self, w, _: w + np.nan})
    with pytest.warns(sgdlab.SgdlabWarning):
        assert sgdlab.train(wrong(), lr=0.1).result["stop"] == "diverged"
    sgdlab.check_gradient(Noisy())
    with pytest.raises(ValueError, match="slope of its value"):
        sgdlab.check_gradient(type("Wrong", (Quadratic,), {"gradient": lambda _, w, __: w})())


def test_a_study_ranks_by_a_measure_and_resumes():
    def study():
        measure = ["distance", {"first": lambda w: abs(w[0] - 1)}]
        return sgdlab.compare(
            Quadratic(), lr=[0.01, 0.5], updates=50, repeats=1, measure=measure, rank_by="first"
        )

    def stored():
        return {path: path.stat().st_mtime_ns for path in Path("results").glob("*/runs/*")}

    first, before = study(), stored()
    assert first.findings[0].startswith("Lowest first at the end: lr 0.5")
    assert first.cells[0]["first"] == pytest.approx(0.99**50, rel=1e-4)
    assert study().cells == first.cells and stored() == before


@pytest.mark.parametrize("feedback", ["none", "classic", "ef21"])
def test_a_compressor_equals_the_built_in_one(feedback):
    def top(v, rng):
        return np.where(np.arange(len(v)) == np.argmax(abs(v)), v, 0), 64

    own, built_in = (
        sgdlab.train("quadratic:d=5:heterogeneity=1", compress=it, feedback=feedback, **SIMULATED)
        for it in (top, "top-k:k=1")
    )
    assert own.weights == pytest.approx(built_in.weights, abs=1e-6)
    assert own.trace["bytes"][-1] == 8 * 3 * 40


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("scaffold", {"local_steps": 3}),
        ("easgd", {"local_steps": 2}),
        ("tracking", {}),
        ("malenia", {"strategy": "async"}),
    ],
)
def test_a_wrapped_method_equals_the_built_in_one(method, settings):
    class Counted(sgdlab.BuiltIn):
        def work(self, job):
            super().work(job)
            job.log("workers", job.workers, latest=True)

    own, built_in = (
        sgdlab.train("quadratic:d=5:heterogeneity=1", method=it, **SIMULATED | settings)
        for it in (Counted(method), method)
    )
    assert own.weights == pytest.approx(built_in.weights, abs=1e-6)
    assert own.trace["workers"][-1] == 3


def test_a_job_skips_on_a_shared_coin_and_states_its_bits():
    class Sometimes(sgdlab.Method):
        def work(self, job):
            if job.coin(0.5):
                job.send(job.full_gradient(job.read(0)), bits=8)
            else:
                job.skip()

        def update(self, update, server):
            assert update.arrivals == 3 and server.coin(0.5) and server.time > 0
            server.step(update.vectors[0])

    run = sgdlab.train("quadratic:d=1:noise=5", method=Sometimes(), **SIMULATED)
    steps = run.trace["bytes"][-1] / 3
    assert 10 < steps < 30 and run.weights[0] == pytest.approx(1 - 0.9**steps, abs=1e-5)


def test_the_manuals_page_draws_its_figure():
    page = (ROOT / "docs/objectives.md").read_text()
    code = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0]
    assert len(code.splitlines()) < 40
    Path("page.py").write_text(code)
    cells = runpy.run_path("page.py")["study"].cells
    assert all(cell["reached"] for cell in cells) and len(cells) == 3
    assert "squared gradient norm" in Path("bits.svg").read_text()
