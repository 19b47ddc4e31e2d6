"""Gorbunov et al. 2021: MARINA compresses differences of gradients."""

import sys

import numpy as np
import sgdlab

K = 5


class Marina(sgdlab.Method):
    """It sends its whole estimate, and states the bits of the change that the server would need."""

    def start_worker(self, job):
        self.old, self.rng = None, np.random.default_rng([job.seed, job.worker])

    def work(self, job):
        g, d = job.full_gradient(job.read(0)), job.parameters
        if self.old is None or job.coin(K / d):
            self.estimate, bits = g, 32 * d
        else:
            kept = self.rng.permutation(d) < K
            self.estimate, bits = self.estimate + kept * (g - self.old) * d / K, 64 * K
        self.old = g
        job.send(self.estimate, bits=bits)


study = sgdlab.compare(
    sys.argv[1] if sys.argv[1:] else "synth:sparse:rows=2000:features=123:non-zeros=14",
    runs={"MARINA": {"method": Marina()}, "GD": {}},
    loss="logistic",
    nonconvex=0.01,
    storage="dense",
    prep="none",
    strategy="sync",
    engine="sim",
    workers=5,
    batch="full",
    updates=600,
    target="gradient=1e-6",
    stop_at_target=True,
    repeats=1,
    out="results/marina",
)
print(study)
study.plot("results/marina/figure.svg", x="bits", y="gradient")
