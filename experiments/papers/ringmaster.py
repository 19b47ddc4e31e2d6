"""Maranjyan, Tyurin and Richtarik 2025: Ringmaster ASGD on 6,174 workers of unequal speed."""

import numpy as np
import sgdlab

i = np.arange(1, 6175)
seconds = i + abs(np.random.default_rng(0).normal(0, np.sqrt(i)))

runs = {
    "Ringmaster": {"strategy": "async:max-staleness=5", "lr": 0.2},
    "Rennala": {"strategy": "async:buffer=6:max-staleness=0", "lr": 1},
    "delay-adaptive": {"strategy": "async", "compensate": "adaptive", "lr": 3.2e-4},
}
study = sgdlab.compare(
    "quadratic:d=1729:shape=chain:noise=0.01",
    runs=runs,
    cluster={"time": seconds},
    max_seconds=2000,
    rank_by="excess",
    repeats=3,
    out="results/ringmaster",
)
print(study)
study.plot("results/ringmaster/figure.svg", x="seconds", y="excess")
