"""Niu et al. 2011: Hogwild! against round-robin, on a sparse SVM. All times are simulated."""

from pathlib import Path

import sgdlab

MACHINE = Path(__file__).parents[2] / "examples/epyc-64.json"
DATA = "synth:sparse:rows=5000:features=47236:skew=0"
svm = {"loss": "hinge", "no_intercept": True, "l2": 1e-4, "batch": 1, "lr": 0.1}
common = {**svm, "schedule": "step:factor=0.9", "epochs": 20, "engine": "sim", "repeats": 1}
runs = {
    "serial": {"strategy": "serial"},
    "Hogwild!": {"strategy": "hogwild", "workers": 8},
    "round-robin": {"strategy": "round-robin", "workers": 8},
}

# Eight cores of a calibrated machine, on which a shared cache line or a turn takes time to pass.
studies = {
    "no pause": sgdlab.compare(DATA, runs=runs, machine=MACHINE, out="results/hogwild/0", **common),
    # Beside a millisecond for each gradient, the caches do not matter, so this needs no machine.
    "a long pause": sgdlab.compare(
        DATA, runs=runs, compute="fixed:mean=1ms", latency="1us", out="results/hogwild/1", **common
    ),
}
for name, made in studies.items():
    serial, *others = (cell["seconds_per_epoch"] for cell in made.cells)
    print(f"With {name}, Hogwild! and round-robin are", *(f"{serial / it:.2f}x" for it in others))
studies["no pause"].plot("results/hogwild/figure.svg", x="seconds", y="objective")
