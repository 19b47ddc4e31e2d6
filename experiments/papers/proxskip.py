"""Mishchenko et al. 2022: ProxSkip communicates on a shared coin, and still converges."""

import numpy as np
import sgdlab

random = np.random.default_rng(0)
X = random.normal(size=(1000, 20)) * np.geomspace(1, 0.01, 20)
y = random.random(1000) < 1 / (1 + np.exp(-X @ random.normal(size=20)))
# The smoothness of the roughest shard. They are sorted by label.
shards = np.split(X[np.argsort(y, kind="stable")], 5)
L = max(np.linalg.norm(shard, 2) ** 2 / (4 * len(shard)) for shard in shards)
P = 0.01  # one over the root of the condition number


class ProxSkip(sgdlab.Method):
    def needs(self):
        return sgdlab.Needs(sync_only=True, own_steps=True, own_update=True)

    def start_worker(self, job):
        self.y, self.h, self.has_sent = job.read(0), 0, False

    def work(self, job):
        w = job.read(0) if self.has_sent else self.y
        self.h += P / job.lr() * (w - self.y)
        self.y = w - job.lr() * (job.full_gradient(w) - self.h)
        self.has_sent = job.coin(P)
        job.send(self.y) if self.has_sent else job.skip()

    def update(self, update, server):
        server.set_vector(0, update.vectors[0])


runs = {"ProxSkip": {"method": ProxSkip()}, "GD": {}, "local GD": {"local_steps": round(1 / P)}}
problem = {"loss": "logistic", "l2": 1e-4 * L, "prep": "none", "no_intercept": True}
cluster = {"strategy": "sync", "engine": "sim", "workers": 5, "shard": "by-label"}
study = sgdlab.compare(
    X,
    y,
    runs=runs,
    batch="full",
    lr=1 / L,
    epochs=20_000,
    target_gap=1e-4,
    repeats=1,
    out="results/proxskip",
    **problem,
    **cluster,
)
print(study)
study.plot("results/proxskip/figure.svg", x="bytes", y="gap", x_scale="log")
