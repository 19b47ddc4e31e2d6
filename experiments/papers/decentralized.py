"""Koloskova et al. 2020: heterogeneity makes the ring slowest, and noise hides the topology."""

import numpy as np
import sgdlab

M, D = 25, 10
# Worker i has |a_i w - b_i|^2 / 2. With one Hessian for all, their mean would ignore the graph.
a = np.arange(1, M + 1)[:, None] / M
b = np.random.default_rng(0).normal(size=(M, D)) / np.arange(1, M + 1)[:, None] ** 0.5
best = (a * b).sum(0) / (a**2).sum()


class Quadratics(sgdlab.Objective):
    solution, optimum = best, ((a * best - b) ** 2).sum() / (2 * M)

    def __init__(self, noise):
        self.noise = noise

    def initial(self):
        return np.ones(D)

    def value(self, w):
        return ((a * w - b) ** 2).sum() / (2 * M)

    def gradient(self, w, batch):
        i = batch.worker
        return a[i] * (a[i] * w - b[i]) + batch.rng.normal(0, self.noise, D)


studies = {}
for noise in 0, 10:
    out = f"results/decentralized/noise-{noise}"
    studies[noise] = sgdlab.compare(
        Quadratics(noise),
        method="gossip",
        topology=["ring", "torus", "complete"],
        strategy="sync",
        engine="sim",
        workers=M,
        lr=0.03,
        updates=1500,
        rank_by="excess",
        repeats=1,
        out=out,
    )
    print(studies[noise])
    studies[noise].plot(f"{out}/figure.svg", x="updates", y="excess")
