"""sgdlab beside scikit-learn, Vowpal Wabbit, cyanure, Numba and others, on the same rows and loss.

    pip install -r benches/requirements.txt
    cargo build --release
    python benches/peers.py [grid] [dense] [sparse] [news] [exact] [lasso] [mlp] [load] [whole]

Contenders take turns, and each ratio is the median of the rounds' ratios. Files go under target/peers.
SGDLAB_DATA names the folder of real data: year/train.txt, some rows of YearPredictionMSD, for `grid`,
and multiclass/news20.gz, of the LIBSVM collection, for `news`, `exact` and `lasso`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

import cyanure.estimators
import numba
import numpy as np
import polars
import scipy.sparse
import skglm
import sklearn
import vowpalwabbit
from numpy.typing import NDArray
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler, normalize

TARGET = Path(__file__).resolve().parent.parent / "target"
WORK = TARGET / "peers"
ROUNDS = 3
EPOCHS = 3
GAP = 0.01
# The epochs that a peer may be given to reach the gap.
BUDGETS = [2 ** (half / 2) for half in range(-8, 1)] + [2, 3, 4, 6, 8]
VW_CONSTANT = 11_650_396
VW_BITS = 18

Vector = NDArray[np.floating[Any]]
Timing = Callable[[], float]


def sgdlab(data: Path, flags: str) -> dict[str, Any]:
    command = [str(TARGET / "release/sgdlab"), "train", str(data), "--json", *flags.split()]
    result: dict[str, Any] = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return result


def generated(name: str) -> Path:
    path = WORK / f"{name}.txt"
    if not path.exists():
        subprocess.check_call([TARGET / "release/sgdlab", "data", "synth", name, "--out", path])
    return path


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def race(title: str, contenders: dict[str, Timing]) -> None:
    """Prints each one's time, and how many times as long as the first's it is."""
    rounds = [[measure() for measure in contenders.values()] for _ in range(ROUNDS)]
    print(f"\n{title:<70}       ms  x first")
    for at, name in enumerate(contenders):
        seconds, ratio = median(r[at] for r in rounds), median(r[at] / r[0] for r in rounds)
        print(f"  {name:<68} {1e3 * seconds:8.1f} {ratio:8.2f}", flush=True)


@dataclass
class Task:
    """Prepared rows for a linear model. Step sizes are sgdlab's; the peers halve the squared loss."""

    path: Path
    x: Any
    y: Vector
    is_logistic: bool
    l2: float
    l1: float = 0

    def train(self, flags: str) -> dict[str, Any]:
        loss = "logistic" if self.is_logistic else "squared"
        return sgdlab(self.path, f"--loss {loss} --l2 {self.l2} --l1 {self.l1} {flags}")

    def objective(self, w: Vector, intercept: float) -> float:
        p = self.x @ w.astype(np.float32) + intercept
        losses = np.logaddexp(0, -self.y * p) if self.is_logistic else (p - self.y) ** 2
        return float(losses.mean(dtype=np.float64) + self.l2 / 2 * w @ w + self.l1 * abs(w).sum())


@dataclass
class Fit:
    seconds: float
    w: Vector
    intercept: float


Peer = Callable[[float, float], Fit]


def scikit_learn(task: Task) -> Peer:
    def fit(lr: float, epochs: float) -> Fit:
        penalty = {"penalty": "l2" if task.l2 else None, "alpha": task.l2}
        options = {"learning_rate": "constant", "random_state": 0, **penalty}
        if task.is_logistic:
            model, classes = (
                SGDClassifier(loss="log_loss", eta0=lr, **options),
                {"classes": [-1, 1]},
            )
        else:
            model, classes = SGDRegressor(eta0=2 * lr, **options), {}
        seconds, left = 0.0, round(epochs * len(task.y))
        while left > 0:
            x, y = (task.x, task.y) if left >= len(task.y) else (task.x[:left], task.y[:left])
            began = time.perf_counter()
            model.partial_fit(x, y, **classes)
            seconds, left = seconds + time.perf_counter() - began, left - len(y)
        return Fit(seconds, model.coef_.ravel(), float(model.intercept_[0]))

    return fit


def wabbit_cache(task: Task) -> Path:
    cache, text = task.path.with_suffix(".cache"), task.path.with_suffix(".vw")
    if not cache.exists():
        with text.open("w") as out:
            for at, label in enumerate(task.y):
                if isinstance(task.x, np.ndarray):
                    columns, values = range(task.x.shape[1]), task.x[at]
                else:
                    row = slice(*task.x.indptr[at : at + 2])
                    columns, values = task.x.indices[row].tolist(), task.x.data[row]
                cells = map("{}:{:.8g}".format, columns, values.tolist())
                print(f"{label:.8g} |", *cells, file=out)
        flags = ["-d", str(text), "--cache_file", str(cache), "--noop", "--quiet"]
        vowpalwabbit.Workspace(arg_list=flags).finish()
        text.unlink()
    return cache


def wabbit(task: Task) -> Peer:
    """It reads its cache on a second thread, in the file's order: it cannot shuffle."""
    cache = wabbit_cache(task)

    def fit(lr: float, epochs: float) -> Fit:
        flags = (
            f"--quiet --sgd --power_t 0 --holdout_off -b {VW_BITS} -l {lr} --l2 {task.l2} "
            f"--loss_function {'logistic' if task.is_logistic else 'squared'} "
            f"--passes {max(1, epochs)} --examples {round(min(1, epochs) * len(task.y))}"
        )
        began = time.perf_counter()
        model = vowpalwabbit.Workspace(arg_list=[*flags.split(), "--cache_file", str(cache)])
        if not model.parser_ran:
            model.run_parser()
        seconds = time.perf_counter() - began
        # Under L2 the stored weights await a common factor, which a prediction includes.
        intercept = model.predict("| ")
        factor = intercept / model.get_weight(VW_CONSTANT % 2**VW_BITS)
        w = factor * np.array([model.get_weight(column) for column in range(task.x.shape[1])])
        model.finish()
        return Fit(seconds, w, intercept)

    return fit


def tune(task: Task, peer: Peer, steps: Sequence[float], goal: float) -> tuple[float, float] | None:
    """The step size that reaches the goal soonest, and its epochs. One lucky point is enough."""
    for epochs in BUDGETS:
        for lr in steps:
            fit = peer(lr, epochs)
            if task.objective(fit.w, fit.intercept) <= goal:
                return lr, epochs
    return None


def goal_of(result: dict[str, Any], gap: float = GAP) -> float:
    optimum = result["optimum"]
    return float(optimum["objective"] + gap * (optimum["baseline"] - optimum["objective"]))


def race_epochs(title: str, task: Task, lr: float, ours: Sequence[str]) -> None:
    def own(flags: str) -> Timing:
        return lambda: (
            task.train(f"{flags} --lr {lr} --epochs {EPOCHS}")["final"]["seconds"] / EPOCHS
        )

    def other(peer: Peer) -> Timing:
        return lambda: peer(lr, EPOCHS).seconds / EPOCHS

    peers = {"scikit-learn": other(scikit_learn(task)), "Vowpal Wabbit": other(wabbit(task))}
    race(f"{title}: an epoch", {f"sgdlab {flags}": own(flags) for flags in ours} | peers)


def race_to_gap(title: str, task: Task, steps: Sequence[float], ours: Sequence[str]) -> None:
    def own(flags: str) -> Timing:
        seeds = iter(range(ROUNDS))

        def measure() -> float:
            reached = task.train(f"{flags} --seed {next(seeds)} --stop-at-target")["to_target"]
            return float(reached["seconds"]) if reached else float("inf")

        return measure

    def other(peer: Peer, lr: float, epochs: float) -> Timing:
        return lambda: peer(lr, epochs).seconds

    contenders = {}
    for flags in ours:
        tuned = task.train(f"{flags} --tune-for target --stop-at-target")
        found = f"--lr {tuned['lr']} --intercept-step {tuned['config'].get('intercept-step', 1)}"
        contenders[f"sgdlab {flags}"] = own(f"{flags} {found}")
    for name, peer in {"scikit-learn": scikit_learn(task), "Vowpal Wabbit": wabbit(task)}.items():
        if best := tune(task, peer, steps, goal_of(tuned)):
            contenders[f"{name}, lr {best[0]}, {best[1]:.2f} epochs"] = other(peer, *best)
        else:
            print(f"\n{name} did not reach the gap in {BUDGETS[-1]:.0f} epochs")
    race(f"{title}: to a gap of {GAP}", contenders)


YEAR_STEPS = [2e-5, 3e-5, 5e-5, 7e-5, 1e-4, 1.5e-4, 2e-4]


def year() -> Task:
    table = polars.read_csv(generated("year"), has_header=False).to_numpy().astype(np.float32)
    x = np.ascontiguousarray(StandardScaler().fit_transform(table[:, 1:]))
    return Task(generated("year"), x, table[:, 0] - table[:, 0].mean(dtype=np.float64), False, 0)


def delayed_sgd(x: Vector, y: Vector, lrs: Vector, delay: int, epochs: int) -> Vector:
    """The loop that a researcher would write for Numba: every step size in one pass."""
    w = np.zeros((len(lrs), x.shape[1]), np.float32)
    rows, slopes = np.zeros(delay + 1, np.int64), np.zeros((delay + 1, len(lrs)), np.float32)
    slot = 0
    for _ in range(epochs):
        for row in np.random.permutation(len(x)):
            old, new = x[rows[slot]], x[row]
            for k in range(len(lrs)):
                step, prediction = lrs[k] * slopes[slot, k], np.float32(0)
                for j in range(len(old)):
                    w[k, j] -= step * old[j]
                for j in range(len(new)):
                    prediction += w[k, j] * new[j]
                slopes[slot, k] = 2 * (prediction - y[row])
            rows[slot], slot = row, (slot + 1) % (delay + 1)
    return w


def grid() -> None:
    """On one core. sgdlab's time has its loading, its 16 curves and its report in it."""
    path = Path(os.environ["SGDLAB_DATA"]) / "year/train.txt"
    lrs = np.geomspace(1e-6, 3e-4, 16).astype(np.float32)
    flags = f"--lr {','.join(map(str, lrs))} --delay 16 --batch 1 --epochs 60 --repeats 1"

    def own() -> None:
        with tempfile.TemporaryDirectory() as out:
            command = [str(TARGET / "release/sgdlab"), "compare", str(path), "--out", out]
            subprocess.run([*command, *flags.split()], check=True, capture_output=True)

    def load() -> tuple[Vector, Vector]:
        table = np.loadtxt(path, delimiter=",", dtype=np.float32)
        x = np.c_[StandardScaler().fit_transform(table[:, 1:]), np.ones(len(table), np.float32)]
        return np.ascontiguousarray(x), table[:, 0] - table[:, 0].mean()

    def compiled() -> Any:
        return numba.njit(fastmath=True)(delayed_sgd)

    cores, (x, y), loop = os.sched_getaffinity(0), load(), compiled()
    os.sched_setaffinity(0, {min(cores)})
    loop(x, y, lrs, 16, 1)
    race(
        "16 step sizes at a delay of 16, 60 epochs of the year rows",
        {
            "sgdlab compare, the whole command": lambda: timed(own),
            "The Numba loop alone": lambda: timed(lambda: loop(x, y, lrs, 16, 60)),
            "With its loading and compiling": lambda: timed(
                lambda: compiled()(*load(), lrs, 16, 60)
            ),
        },
    )
    os.sched_setaffinity(0, cores)


def dense() -> None:
    task, ours = (
        year(),
        ["--batch 1", "--strategy hogwild --workers 2", "--strategy sync --workers 2"],
    )
    race_epochs("synth:year", task, 1e-5, ours)
    race_to_gap("synth:year", task, YEAR_STEPS, ours)


def sparse() -> None:
    x, y = load_svmlight_file(str(generated("sparse")), dtype=np.float32)
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    task = Task(
        generated("sparse"), x, np.where(y == y.max(), 1, -1).astype(np.float32), True, 1e-4
    )
    race_epochs("synth:sparse", replace(task, l2=0), 0.01, ["--batch 1"])
    race_epochs("synth:sparse, l2 1e-4", task, 0.01, ["--batch 1"])
    race_to_gap("synth:sparse, l2 1e-4", task, [0.01, 0.02, 0.03, 0.05], ["", "--batch 1"])


def news() -> None:
    race_to_gap("Text, l2 1e-5", text(), [0.05, 0.1, 0.2, 0.3, 0.5], ["", "--batch 1"])
    flags = "--lr 0.2 --epochs 5 --optimum none --total-batch 64 --strategy"

    def epoch(strategy: str) -> Timing:
        command = f"--loss logistic {flags} {strategy}"
        return lambda: sgdlab(WORK / "text25.txt", command)["final"]["seconds"] / 5

    race("Text: an epoch", {name: epoch(name) for name in ["serial", "sync --workers 2"]})


def text(copies: int = 25) -> Task:
    """The rows of news20 at unit length, so many times over, with its groups as two classes."""
    news = Path(os.environ["SGDLAB_DATA"]) / "multiclass/news20.gz"
    x, groups = load_svmlight_file(str(news), dtype=np.float32)
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    x, y, path = (
        normalize(x),
        np.where(groups > 10, 1, -1).astype(np.float32),
        WORK / f"text{copies}.txt",
    )
    if not path.exists():
        dump_svmlight_file(x, y, str(path), zero_based=False)
        path.write_bytes(copies * path.read_bytes())
    return Task(
        path, scipy.sparse.vstack(copies * [x], format="csr"), np.tile(y, copies), True, 1e-5
    )


def exact(l1: float = 0) -> None:
    """Each solver gets the fewest iterations that reach the gap, and is timed without any checks."""
    task, gap = replace(text(5 if l1 else 25), l1=l1), 1e-6
    flags = f"--no-intercept --method saga --batch 1 --target-gap {gap} --stop-at-target"
    tuned = task.train(flags)
    doubles = task.x.astype(np.float64)

    def by_scikit_learn(solver: str) -> Callable[[int], Any]:
        penalty = {"C": 1 / ((task.l2 + l1) * len(task.y)), "l1_ratio": l1 / (task.l2 + l1)}
        options = {**penalty, "fit_intercept": False, "random_state": 0}
        return lambda most: LogisticRegression(
            solver=solver, dual=solver == "liblinear", max_iter=most, tol=1e-15, **options
        ).fit(task.x if solver == "saga" else doubles, task.y)

    def by_cyanure(most: int) -> Any:
        options = {"fit_intercept": False, "verbose": False, "duality_gap_interval": most + 1}
        penalty = {"penalty": "l2", "lambda_1": task.l2}
        if l1:
            # Despite its manual, it does not halve this square: only so does it find the same optimum.
            penalty = {"penalty": "elasticnet", "lambda_1": l1, "lambda_2": task.l2 / 2}
        return cyanure.estimators.Classifier(
            loss="logistic", max_iter=most, tol=1e-15, **penalty, **options
        ).fit(task.x, task.y)

    by_column = doubles.tocsc()

    def by_skglm(most: int) -> Any:
        penalty = skglm.penalties.L1_plus_L2(task.l2 + l1, l1 / (task.l2 + l1))
        solver = skglm.solvers.ProxNewton(max_iter=most, tol=1e-15, fit_intercept=False)
        model = skglm.GeneralizedLinearEstimator(skglm.datafits.Logistic(), penalty, solver)
        return model.fit(by_column, task.y.astype(np.float64))

    def timing(fit: Callable[[int], Any], most: int) -> Timing:
        return lambda: timed(lambda: fit(most))

    def own() -> float:
        return float(task.train(f"{flags} --lr {tuned['lr']}")["to_target"]["seconds"])

    contenders = {"sgdlab --method saga --batch 1": own}
    print(f"\nTuning took {tuned['tuning']['seconds']:.1f} s")
    # liblinear and lbfgs do not take both penalties.
    names = ["saga"] if l1 else ["liblinear", "lbfgs", "saga"]
    solvers = {f"scikit-learn {name}": by_scikit_learn(name) for name in names}
    solvers |= {"skglm": by_skglm} if l1 else {}
    warnings.simplefilter("ignore")
    patience = 20 * tuned["to_target"]["seconds"]
    for name, fit in ({"cyanure": by_cyanure} | solvers).items():
        for most in [3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 30, 40, 60, 100]:
            began = time.perf_counter()
            if task.objective(fit(most).coef_.ravel().astype(np.float64), 0) <= goal_of(tuned, gap):
                contenders[f"{name}, {most} iterations"] = timing(fit, most)
                break
            if most > 3 and (seconds := time.perf_counter() - began) > patience:
                print(f"\n{name} had not reached the gap after {seconds:.1f} s")
                break
        else:
            print(f"\n{name} did not reach the gap")
    race(f"Text, l2 1e-5, l1 {l1}, no intercept: to a gap of {gap}", contenders)


def lasso() -> None:
    exact(l1=1e-5)


def mlp() -> None:
    """Rows of MNIST's shape, with classes that a random linear map decides."""
    random, path = np.random.default_rng(0), WORK / "classes.txt"
    x = random.standard_normal((4000, 784), dtype=np.float32)
    y = (x @ random.standard_normal((784, 10))).argmax(axis=1)
    np.savetxt(path, np.column_stack([y, x]), fmt="%.8g", delimiter=",")
    flags = f"--model mlp:hidden=128 --loss logistic --rule adam --lr 1e-3 --epochs {EPOCHS}"

    def theirs() -> float:
        model = MLPClassifier((128,), batch_size=32, alpha=0).partial_fit(
            x[:32], y[:32], classes=range(10)
        )
        return median(timed(lambda: model.partial_fit(x, y)) for _ in range(EPOCHS))

    race(
        "784 x 128 x 10, 4,000 rows, Adam, batch 32: an epoch",
        {
            "sgdlab": lambda: sgdlab(path, flags)["final"]["seconds"] / EPOCHS,
            "scikit-learn": theirs,
        },
    )


def load() -> None:
    path, flags = generated("year"), "--prep none --lr 1e-12 --epochs 0.001"
    race(
        f"Loading a table of {path.stat().st_size / 1e6:.0f} MB",
        {
            "sgdlab": lambda: sgdlab(path, flags)["overheads"]["loading"],
            "polars": lambda: timed(lambda: polars.read_csv(path, has_header=False)),
        },
    )


PIPELINE = """
import sys, pandas
from sklearn.linear_model import SGDRegressor
from sklearn.preprocessing import StandardScaler
table = pandas.read_csv(sys.argv[1], header=None, dtype="float32").to_numpy()
x, y = StandardScaler().fit_transform(table[:, 1:]), table[:, 0] - table[:, 0].mean()
model = SGDRegressor(penalty=None, learning_rate="constant", eta0=2 * float(sys.argv[2]))
left = round(float(sys.argv[3]) * len(y))
while left > 0:
    model.partial_fit(x[:left], y[:left])
    left -= len(y)
"""


def whole() -> None:
    """sgdlab searches for its step size on the clock. scikit-learn is handed its best."""
    task, flags = year(), "--tune-for target --stop-at-target"
    best = tune(task, scikit_learn(task), YEAR_STEPS, goal_of(task.train(flags)))
    pipeline = [sys.executable, "-c", PIPELINE, str(task.path), *map(str, best or ())]
    race(
        f"From the file to a gap of {GAP}, whole process",
        {
            f"sgdlab {flags}": lambda: timed(lambda: task.train(flags)),
            "sgdlab with no flags: 20 epochs": lambda: timed(lambda: task.train("")),
            "pandas, StandardScaler, SGDRegressor": lambda: timed(
                lambda: subprocess.check_call(pipeline)
            ),
        },
    )


def main() -> None:
    parts = {
        part.__name__: part for part in [grid, dense, sparse, news, exact, lasso, mlp, load, whole]
    }
    wanted = sys.argv[1:] or list(parts)
    if not set(wanted) <= set(parts):
        sys.exit(__doc__)
    WORK.mkdir(parents=True, exist_ok=True)
    sklearn.set_config(assume_finite=True)
    print(
        *(f"{module.__name__} {module.__version__}" for module in [sklearn, vowpalwabbit, polars]),
        sep=", ",
    )
    for name in wanted:
        parts[name]()


if __name__ == "__main__":
    main()
