"""Wang et al. 2020: with unequal local steps, FedAvg minimizes the wrong objective."""

import numpy as np
import sgdlab

centres = np.random.default_rng(0).normal(0, 0.1, (30, 10))
steps = np.geomspace(1, 96, 30).round()


class Centres(sgdlab.Objective):
    rows, solution, optimum = 30, centres.mean(0), centres.var(0).sum() / 2

    def initial(self):
        return np.ones(10)

    def value(self, w):
        return ((w - centres) ** 2).sum(1).mean() / 2

    def gradient(self, w, batch):
        return w - centres[batch.rows].mean(0)


class FedNova(sgdlab.Method):
    def needs(self):
        return sgdlab.Needs(local_steps=True)

    def work(self, job):
        w = job.read(0)
        job.send((w - job.descend(w)) * steps.mean() / job.steps)


def distance_to_mean(weights):
    return lambda w: np.sum((w - np.average(centres, 0, weights)) ** 2)


reach = 1 - 0.95**steps
study = sgdlab.compare(
    Centres(),
    method=["plain", FedNova()],
    strategy="sync",
    cluster={"local-steps": steps},
    shard="contiguous",
    batch=1,
    lr=0.05,
    updates=40,
    measure={"to_fedavg": distance_to_mean(reach), "to_fednova": distance_to_mean(reach / steps)},
    rank_by="distance",
    repeats=1,
    out="results/fednova",
)
print(study)
study.plot("results/fednova/figure.svg", x="updates", y="distance")
