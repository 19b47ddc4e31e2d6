"""The Python package's speed and memory: `pip install .[all] && python benches/python.py`."""

import resource
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sgdlab
from sklearn import linear_model

ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def peak_bytes() -> int:
    """On Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def fit() -> None:
    random = np.random.default_rng(0)
    X = random.standard_normal((463_715, 90), dtype=np.float32)
    y = X @ random.standard_normal(90, dtype=np.float32) + random.standard_normal(
        len(X), dtype=np.float32
    )
    # scikit-learn halves the squared loss, so its step size is twice ours.
    peer = linear_model.SGDRegressor(
        penalty=None, learning_rate="constant", eta0=2e-5, max_iter=5, tol=None
    )
    cases = {
        "serial, batch 1": sgdlab.SGDRegressor(lr=1e-5, epochs=5, batch=1),
        "the default batch of 32": sgdlab.SGDRegressor(lr=32e-5, epochs=5),
        "hogwild, two workers": sgdlab.SGDRegressor(
            lr=32e-5, epochs=5, strategy="hogwild", workers=2
        ),
    }
    before = peak_bytes()
    cases["serial, batch 1"].fit(X, y)
    print(
        f"fit on 463,715 x 90 float32: the peak grows by {(peak_bytes() - before) / X.nbytes:.2f} times X"
    )
    models = {"scikit-learn": peer} | cases
    rounds = [
        {name: seconds(partial(model.fit, X, y)) for name, model in models.items()}
        for _ in range(ROUNDS)
    ]
    for name, model in models.items():
        own = statistics.median(times[name] for times in rounds)
        ratio = statistics.median(times["scikit-learn"] / times[name] for times in rounds)
        print(f"  {name:26} {own:5.2f} s  {ratio:4.1f}x (goal 3x)  R2 {model.score(X, y):.4f}")


class Worker(sgdlab.Method):
    def work(self, job: sgdlab.Job) -> None:
        job.send(job.gradient(0, job.read(0)))


class BothHalves(Worker):
    def update(self, update: sgdlab.Update, server: sgdlab.Server) -> None:
        server.step(update.vectors[0])


def method() -> None:
    def run(method: object) -> float:
        settings: dict[str, Any] = {
            "engine": "sim",
            "strategy": "async",
            "batch": 1,
            "lr": 1e-5,
            "epochs": 10,
        }
        return seconds(lambda: sgdlab.train("synth:year:rows=20000", method=method, **settings))

    print("a Python method's microseconds a job, beyond the built-in one's")
    for own in Worker(), BothHalves():
        extra = statistics.median(run(own) - run("plain") for _ in range(ROUNDS))
        print(f"  {own.name:26} {1e6 * extra / 200_000:5.2f} (goal 10)")


class Bowl(sgdlab.Objective):
    def initial(self) -> Any:
        return np.ones(100)

    def value(self, w: Any) -> float:
        return float(w @ w / 2)

    def gradient(self, w: Any, batch: Any) -> Any:
        return 1.0 * w


def objective() -> None:
    own, w, updates = Bowl(), np.ones(100), 200_000

    def calls() -> None:
        for _ in range(updates):
            own.gradient(w, None)

    print("a Python objective's microseconds an update at d = 100, beyond its own gradient")
    cases: dict[str, dict[str, Any]] = {"serial": {}, "simulated, delay 8": {"delay": 8}}
    for name, settings in cases.items():
        run = partial(sgdlab.train, own, lr=1e-5, updates=updates, **settings)
        extra = statistics.median(seconds(run) - seconds(calls) for _ in range(ROUNDS))
        print(f"  {name:26} {1e6 * extra / updates:5.2f} (goal 5)")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fit()
    method()
    objective()
