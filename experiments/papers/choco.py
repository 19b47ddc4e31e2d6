"""Koloskova, Stich and Jaggi 2019: CHOCO-SGD gossips the top 1% of each change."""

import numpy as np
import sgdlab

GAMMA, K = 0.04, 2


class Choco(sgdlab.Method):
    """Vector 1 is the copy v that neighbours know. Vector 0 only shows the model to the trace."""

    def needs(self):
        return sgdlab.Needs(vectors=2, neighbours=True, own_steps=True, sync_only=True)

    def start_worker(self, job):
        self.w, self.v = job.read(0), np.zeros(job.parameters)

    def work(self, job):
        self.w += GAMMA * (job.read(1) - self.v)
        self.w -= job.lr() * job.gradient(0, self.w)
        top = np.argpartition(-abs(self.w - self.v), K)[:K]
        self.v[top] = self.w[top]
        job.send(self.w, bits=0)
        job.send(self.v, bits=64 * K)


study = sgdlab.compare(
    "synth:sparse:rows=9000:features=200:non-zeros=20",
    runs={"CHOCO": {"method": Choco()}, "gossip": {"method": "gossip"}},
    loss="logistic",
    l2=1 / 9000,
    storage="dense",
    prep="none",
    strategy="sync",
    engine="sim",
    workers=9,
    topology="ring",
    batch=1,
    lr=2,
    schedule="inverse:steps=300",
    epochs=8,
    target_gap=0.05,
    repeats=1,
    out="results/choco",
)
print(study)
study.plot("results/choco/figure.svg", x="bits", y="gap", x_scale="log")
