"""Nguyen et al. 2022: FedBuff against FedAvg, with 1,000 of 5,000 clients at work."""

import sgdlab


def half_normal(worker, job, rng):
    return abs(rng.normal())


runs = {
    "FedBuff": {"strategy": "async:buffer=10", "compensate": "poly"},
    "FedAvg": {"strategy": "sync"},
}
study = sgdlab.compare(
    "synth:gaussian:rows=40000:features=20",
    runs=runs,
    workers=5000,
    sample=1000,
    compute=half_normal,
    batch=4,
    local_steps=2,  # so a trip is one pass over a client's rows, and an epoch is 5,000 trips
    epochs=5,
    repeats=3,
    out="results/fedbuff",
)
print(study)
study.plot("results/fedbuff/figure.svg", x="epochs", y="gap")
