"""Tyurin and Richtarik 2023: Rennala SGD against asynchronous and mini-batch SGD."""

import numpy as np
import sgdlab

D, P = 1000, 0.01


class Chain(sgdlab.Objective):
    """The chain quadratic. A sample reveals a new coordinate only with chance P."""

    optimum = -D / (D + 1) / 8

    def initial(self):
        return np.sqrt(D) * np.eye(D)[0]

    def full_gradient(self, w):
        g = np.convolve(w, [-0.25, 0.5, -0.25], "same")
        g[0] += 0.25
        return g

    def value(self, w):
        return (w @ self.full_gradient(w) + w[0] / 4) / 2

    def gradient(self, w, batch):
        g = self.full_gradient(w)
        g[D - np.argmax(w[::-1] != 0) :] *= batch.rng.binomial(batch.size, P) / (batch.size * P)
        return g


# Each step size is the best power of 2 from 2^-9 to 2. Leave it out to have it tuned.
runs = {
    "mini-batch": {"strategy": "sync", "lr": 1},
    "ASGD": {"strategy": "async", "lr": 2**-9},
    "Rennala": {"strategy": "async:buffer=10:max-staleness=0", "lr": 1},
}
study = sgdlab.compare(
    Chain(),
    runs=runs,
    engine="sim",
    workers=1000,
    compute="fixed:mean=1s",
    speeds="power:exponent=0.5",
    max_seconds=500,
    rank_by="excess",
    repeats=3,
    out="results/rennala",
)
print(study)
study.plot("results/rennala/figure.svg", x="seconds", y="excess")
