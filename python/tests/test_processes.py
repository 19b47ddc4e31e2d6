"""What could crash or hang runs in a process of its own."""

import os
import subprocess
import sys

import pytest

START = """
import multiprocessing, numpy as np, sgdlab
DATA = "synth:gaussian:rows=3000:features=5"
X = np.random.default_rng(0).normal(size=(3000, 5))
y = X.sum(axis=1)
"""


def run(script, seconds=300):
    subprocess.run(
        [sys.executable, "-W", "ignore", "-c", START + script], check=True, timeout=seconds
    )


def test_a_method_has_the_stack_that_lapack_needs():
    run("""
class Solving(sgdlab.Method):
    def solve(self):
        np.linalg.solve(np.eye(200) + 1, np.ones(200))

    def start_worker(self, job):
        self.solve()

    def start_server(self, server):
        self.solve()

small = {"method": Solving, "strategy": "sync", "workers": 2, "batch": 500, "epochs": 1}
for engine in "sim", "threads":
    sgdlab.train(DATA, engine=engine, **small)
    sgdlab.compare(DATA, engine=engine, lr=0.1, repeats=1, **small)
""")


def test_a_thousand_workers_with_large_stacks_start():
    run("""
run = sgdlab.train(DATA, method=sgdlab.Method, strategy="sync", workers=1000, batch=3, lr=0.1, epochs=1)
assert run.result["stop"] == "epochs"
""")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("parent", ["everything(0)", "sgdlab.train(X, y, lr=0.1).predict(X)"])
def test_a_forked_child_works_after_its_parent_has(parent):
    run(f"""
def everything(number):
    small = dict(lr=0.01, epochs=2, loss="huber")
    for strategy in "hogwild", "sync", "async":
        sgdlab.train(X, y, strategy=strategy, workers=2, test=(X, y), **small)
    sgdlab.train(X, y, strategy="sync", workers=2, method=sgdlab.Method, **small)
    sgdlab.train(X, y, model="mlp:hidden=4", **small).scores(X)
    sgdlab.compare(DATA, engine=["sim", "threads"], repeats=2, out=str(number), **small)
    sgdlab.load_study(str(number))._repr_html_()
    return sgdlab.train(X, y, epochs=2, loss="huber").predict(X)

{parent}
with multiprocessing.get_context("fork").Pool(2) as pool:
    one, other = pool.map_async(everything, [1, 2]).get(240)
assert np.array_equal(one, other) and np.array_equal(one, everything(3))
""")


@pytest.mark.parametrize("call", ["train", "compare"])
@pytest.mark.parametrize("slow", ["prep='whiten', optimum='none'", "optimum='exact'"])
def test_ctrl_c_stops_whitening_and_the_optimum(call, slow):
    # A job in the background starts with SIGINT ignored.
    run(
        f"""
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).standard_normal((4000, 4000), dtype=np.float32)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    sgdlab.{call}(X, X[:, 0], lr=1e-4, {slow})
except KeyboardInterrupt:
    os._exit(0)
os._exit(1)
""",
        seconds=20,
    )
