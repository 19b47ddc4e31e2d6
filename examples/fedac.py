# %% [markdown]
# # FedAc in NumPy
# Write a method, compare it with the baselines, and plot the result. Run this file with Python, or
# cell by cell in a notebook.

# %%
import sgdlab


class FedAc(sgdlab.Method):
    """Federated accelerated SGD (Yuan and Ma, 2020). Vector 0, which the run reports, is u."""

    def needs(self) -> sgdlab.Needs:
        return sgdlab.Needs(
            vectors=2, sync_only=True, local_steps=True, own_steps=True, own_update=True
        )

    def work(self, job: sgdlab.Job) -> None:
        u, w, lr = job.read(0), job.read(1), job.lr(0)
        s = max((lr / (job.l2 * job.steps)) ** 0.5, lr)
        a = 1 / (s * job.l2)
        for step in range(job.steps):
            v = u + (w - u) / (a + 1)
            g = job.gradient(step, v)
            u, w = v - lr * g, w + (v - w) / a - s * g
        job.send(u)
        job.send(w)

    def start_server(self, server: sgdlab.Server) -> None:
        if server.l2 == 0:
            raise ValueError("FedAc needs l2 above zero")
        server.set_vector(1, server.vector(0))

    def update(self, update: sgdlab.Update, server: sgdlab.Server) -> None:
        for number, mean in enumerate(update.vectors):
            server.set_vector(number, mean)


# %% [markdown]
# With local steps, `plain` is local SGD. Each method gets its own step size, and five seeds.

# %%
study = sgdlab.compare(
    "synth:year:rows=10000",
    method=["plain", "scaffold", FedAc()],
    engine="sim",
    strategy="sync",
    workers=2,
    local_steps=4,
    batch=1000,
    l2=0.01,
    epochs=40,
    out="results/fedac-python",
)
print(study.table(columns=["name", "lr", "epochs_to_target", "bytes_to_target"]))

# %%
study.plot("results/fedac-python/gap.pdf", x="epochs", y="gap", width="3.3in")
