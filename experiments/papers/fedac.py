"""Yuan and Ma 2020: FedAc against local and mini-batch SGD. Give a9a's path for their table."""

import sys

import sgdlab

H = 64  # each worker's rows in a round


class FedAc(sgdlab.Method):
    def needs(self):
        return sgdlab.Needs(
            vectors=2, sync_only=True, local_steps=True, own_steps=True, own_update=True
        )

    def start_server(self, server):
        server.set_vector(1, server.vector(0))

    def work(self, job):
        u, w, lr = job.read(0), job.read(1), job.lr()
        s = max((lr / (job.l2 * job.steps)) ** 0.5, lr)
        a = 1 / (s * job.l2)
        for step in range(job.steps):
            v = u + (w - u) / (a + 1)
            g = job.gradient(step, v)
            u, w = v - lr * g, w + (v - w) / a - s * g
        job.send(u)
        job.send(w)

    def update(self, update, server):
        for number, mean in enumerate(update.vectors):
            server.set_vector(number, mean)


runs = {
    "FedAc": {"method": FedAc(), "batch": 1, "local_steps": H, "lr": 0.05},
    "local SGD": {"batch": 1, "local_steps": H, "lr": 0.2},
    "mini-batch SGD": {"batch": H, "lr": 2},
}
problem = {"loss": "logistic", "l2": 1e-3, "no_intercept": True, "storage": "dense", "prep": "none"}
cluster = {"strategy": "sync", "engine": "sim", "workers": 64, "shard": "shared"}
study = sgdlab.compare(
    sys.argv[1] if sys.argv[1:] else "synth:sparse:rows=30000:features=123:non-zeros=14",
    runs=runs,
    init="normal",
    order="replacement",
    updates=4096 // H,
    rank_by="excess",
    repeats=1,
    out="results/fedac",
    **problem,
    **cluster,
)
print(study)
study.plot("results/fedac/figure.svg", x="updates", y="excess")
