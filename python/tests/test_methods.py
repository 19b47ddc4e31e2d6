import functools
import json
import runpy
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
import sgdlab

ROOT = Path(__file__).parents[2]
DATA = "synth:gaussian:rows=400:features=5"
ASYNC = {
    "engine": "sim",
    "strategy": "async",
    "workers": 4,
    "compute": "exp",
    "lr": 0.02,
    "epochs": 5,
}


def test_the_example_runs_and_its_fedac_is_the_rust_one():
    example = runpy.run_path(str(ROOT / "examples/fedac.py"))
    local, _, fedac = example["study"].cells
    assert (
        fedac["method"] == "FedAc" and fedac["epochs_to_target"] < 0.7 * local["epochs_to_target"]
    )
    assert Path("results/fedac-python/gap.pdf").exists()
    # The Rust example is held to the same file.
    case = json.loads((ROOT / "tests/fixtures/fedac.json").read_text())
    run = sgdlab.train(
        ROOT / "tests/fixtures/regression.csv", method=example["FedAc"], **case["settings"]
    )
    assert np.allclose([*run.weights, run.intercept], case["parameters"], rtol=0, atol=1e-5)


class Inverse(sgdlab.Method):
    def work(self, job):
        job.log("step", job.lr())
        job.send(job.gradient(0, job.read()).astype(np.float64) / 2)

    def receive(self, arrival, server):
        arrival.vectors[0] = 2 * arrival.vectors[0]
        arrival.scale_step(1 / max(1, arrival.staleness))
        return super().receive(arrival, server)

    def update(self, update, server):
        super().update(update, server)

    def report(self, server):
        return super().report(server)


class Easgd(sgdlab.Method):
    def needs(self):
        return sgdlab.Needs(own_models=True, local_steps=True, own_update=True)

    def start_worker(self, job):
        self.w = job.initial()

    def work(self, job):
        self.w = job.descend(self.w)
        e = 0.9 / job.workers * (self.w - job.read())
        self.w -= e
        job.show_model(self.w)
        job.send(e)

    def update(self, update, server):
        server.set_vector(0, server.vector(0) + update.arrivals * update.vectors[0])


@pytest.mark.parametrize(
    ("own", "built_in", "strategy"),
    [(Inverse(), {"compensate": "inverse"}, "async"), (Easgd(), {"method": "easgd"}, "sync")],
)
def test_a_python_method_equals_the_built_in_one(own, built_in, strategy):
    flags = ASYNC | {"strategy": strategy}
    found, wanted = sgdlab.train(DATA, method=own, **flags), sgdlab.train(DATA, **built_in, **flags)
    assert found.result["staleness"] == wanted.result["staleness"] and not vars(own)
    for name, values in wanted.trace.items():
        assert np.allclose(found.trace[name], values, rtol=1e-4, atol=1e-7), name


@pytest.mark.parametrize("call", [sgdlab.train, sgdlab.compare])
@pytest.mark.parametrize("engine", ["sim", "threads"])
def test_an_exception_comes_back_with_its_traceback(call, engine):
    class Faulty(sgdlab.Method):
        def work(self, job):
            job.send({}["absent"])

    with pytest.raises(KeyError, match="absent") as caught:
        call(DATA, method=Faulty(), strategy="sync", workers=2, engine=engine)
    assert traceback.extract_tb(caught.tb)[-1].name == "work"


@pytest.mark.parametrize(
    ("calls", "error", "words"),
    [
        ({"work": lambda self, job: job.send(np.zeros(2))}, ValueError, "2 values"),
        ({"work": lambda self, job: job.send(np.zeros((2, 3)))}, ValueError, "one dimension"),
        ({"work": lambda self, job: job.read(1)}, IndexError, "no vector 1"),
        ({"work": lambda self, job: None}, RuntimeError, "sent no vector"),
        ({"receive": lambda self, arrival, server: None}, ValueError, "must return 'apply'"),
        ({"update": lambda self, update, server: server.restart(9)}, IndexError, "no worker 9"),
        ({"update": lambda self, update, server: server.vector().fill(0)}, ValueError, "read-only"),
        (
            {"report": lambda self, server: server.step(server.vector())},
            RuntimeError,
            "may not change",
        ),
        ({"update": lambda self, update, server: update.vectors[0]}, ValueError, "return nothing"),
        ({"start_worker": lambda self, job: job.read(1)}, IndexError, "no vector 1"),
        (
            {"receive": lambda self, arrival, server: arrival.vectors.clear()},
            ValueError,
            "their number",
        ),
        ({"needs": lambda self: sgdlab.Needs(sync_only=True)}, ValueError, "sync"),
    ],
)
def test_a_mistake_in_a_method_is_named(calls, error, words):
    with pytest.raises(error, match=words):
        sgdlab.train(DATA, method=type("Own", (sgdlab.Method,), calls), **ASYNC)


def test_a_job_cannot_be_used_later():
    jobs = []
    sgdlab.train(
        DATA,
        method=type(
            "Own",
            (sgdlab.Method,),
            {"work": lambda self, job: (jobs.append(job), job.send_gradient())},
        ),
        **ASYNC,
    )
    with pytest.raises(RuntimeError, match="only during"):
        jobs[0].read()


def test_a_study_reuses_runs_until_the_code_changes():
    def runs_after(factor):
        class Scaled(sgdlab.Method):
            def work(self, job):
                job.send(factor * job.gradient(0, job.read()))

        sgdlab.compare(DATA, method=["plain", Scaled()], repeats=1, out="out", **ASYNC)
        return len(list(Path("out/runs").iterdir()))

    assert [runs_after(factor) for factor in (1, 1, 2)] == [2, 2, 3]


@pytest.mark.parametrize(
    "helper",
    [
        "def f(*, s=FACTOR): return s",
        "class H:\n def f(self): return FACTOR\nf = H().f",
        "class Cfg: s = FACTOR\ndef f(): return Cfg.s",
        "table = {'a': lambda: FACTOR}\ndef f(): return table['a']()",
        "f = functools.partial(lambda s: s * FACTOR, 1)",
        "@functools.cache\ndef f(): return FACTOR",
        "@np.errstate(all='ignore')\ndef f(): return FACTOR",
    ],
)
def test_a_study_notices_a_change_in_a_helper(helper):
    def runs_after(factor):
        module = {"__name__": "own", "functools": functools, "np": np, "sgdlab": sgdlab}
        method = "\nclass Own(sgdlab.Method):\n def work(self, job): job.send(f() * job.gradient(0, job.read()))"
        exec(helper.replace("FACTOR", factor) + method, module)  # noqa: S102
        sgdlab.compare(DATA, method=module["Own"], repeats=1, out="out", **ASYNC)
        return len(list(Path("out/runs").iterdir()))

    assert [runs_after(factor) for factor in ("1.0", "1.0", "0.5")] == [1, 1, 2]


def test_methods_are_told_apart_by_name():
    class Scaled(sgdlab.Method):
        def __init__(self, factor):
            self.factor, self._calls = factor, 0

        def recieve(self, arrival, server): ...

    named = Scaled(3)
    named.name = "mine"
    with pytest.warns(sgdlab.SgdlabWarning, match="did you mean 'receive'"):
        study = sgdlab.compare(DATA, method=[*map(Scaled, np.arange(2)), named], repeats=1, **ASYNC)
    assert {cell["method"] for cell in study.cells} == {
        "Scaled:factor=0",
        "Scaled:factor=1",
        "mine",
    }
    with pytest.raises(ValueError, match="two methods"):
        sgdlab.compare(DATA, method=[Scaled([lambda: 1]), Scaled([lambda: 2])])


def test_a_logged_figure_does_not_hide_behind_a_built_in_one():
    class Logging(sgdlab.Method):
        def work(self, job):
            job.log("gap", 7.0)
            super().work(job)

    trace = sgdlab.train("synth:gaussian:rows=200", method=Logging, lr=0.01, epochs=1).trace
    assert trace["logged_gap"][-1] == 7.0
    assert trace["gap"][-1] < 1.0


def test_a_logged_figure_does_not_pass_for_a_setting(tmp_path):
    class Logging(sgdlab.Method):
        def receive(self, arrival, server):
            server.log("clip", float(arrival.vectors[0][0]))
            server.log("delay", arrival.staleness + 0.5)
            return arrival.proposed

    data = "synth:gaussian:rows=200"
    study = sgdlab.compare(data, method=Logging, delay=[1, 2], lr=0.01, epochs=1, repeats=1)
    rows = sorted(study.table("csv", ["name", "delay"]).splitlines()[1:])
    assert rows == ["delay 1,1", "delay 2,2"]
    study.plot(tmp_path / "clip.svg", x="epochs", y="clip")


@pytest.mark.parametrize(
    ("top", "call"),
    [
        ("import helper", "helper.f()"),
        ("from helper import f", "f()"),
        ("from helper import Scale", "Scale().by"),
        ("import tools.deep", "tools.deep.FACTOR"),
        ("def late():\n from tools import deep\n return deep.FACTOR", "late()"),
    ],
)
def test_a_study_notices_an_edit_to_an_imported_module(top, call):
    Path("tools").mkdir()
    Path("helper.py").write_text(
        "import dataclasses, logging, numpy\nfrom tools import deep\nlog = logging.getLogger('a')\n"
        "@dataclasses.dataclass\nclass Scale:\n by: float = deep.FACTOR\n"
        "def f(kind='a'): return numpy.abs(deep.FACTOR) * (kind in {'a', 'b', 'c'})"
    )
    Path("study.py").write_text(
        f"import sgdlab\n{top}\nclass Own(sgdlab.Method):\n"
        f" def work(self, job): job.send({call} * job.gradient(0, job.read()))\n"
        f"sgdlab.compare({DATA!r}, method=Own, repeats=1, out='out', **{ASYNC})"
    )

    def runs_after(factor):
        Path("tools/deep.py").write_text(f"FACTOR = {factor}")
        subprocess.run([sys.executable, "study.py"], check=True)
        return len(list(Path("out/runs").iterdir()))

    assert [runs_after(factor) for factor in (1.0, 1.0, 0.25)] == [1, 1, 2]
