"""Gorbunov et al. 2021: MARINA compresses differences of gradients."""

import numpy as np
import sgdlab

K, D, M = 5, 124, 5  # entries sent, parameters, workers
L = 0.7  # a bound on the smoothness, for rows of unit length


class Marina(sgdlab.Method):
    """It sends its whole estimate, and states the bits of the change that the server would need."""

    def start_worker(self, job):
        self.old, self.rng = None, np.random.default_rng([job.seed, job.worker])

    def work(self, job):
        g, d = job.full_gradient(job.read(0)), job.parameters
        if self.old is None or job.coin(K / d):
            self.estimate, bits = g, 32 * d
        else:
            # The server can draw the same entries from the seed, so only their values travel.
            kept = self.rng.permutation(d) < K
            self.estimate, bits = self.estimate + kept * (g - self.old) * d / K, 32 * K
        self.old = g
        job.send(self.estimate, bits=bits)


# Each has the step size that its theory allows.
lr = 1 / (L * (1 + (D / K - 1) / M**0.5))
runs = {"MARINA": {"method": Marina(), "lr": lr}, "GD": {"lr": 1 / L}}
study = sgdlab.compare(
    "synth:sparse:rows=2000:features=123:non-zeros=14",
    runs=runs,
    loss="logistic",
    nonconvex=0.1,
    storage="dense",
    prep="none",
    strategy="sync",
    engine="sim",
    workers=M,
    batch="full",
    updates=5000,
    target="gradient=1e-6",
    stop_at_target=True,
    repeats=5,
    out="results/marina",
)
print(study)
study.plot("results/marina/figure.svg", x="bits", y="gradient")
