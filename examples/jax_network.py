"""A JAX network as the objective: does sync or async cope better with stragglers?

pip install jax && python examples/jax_network.py [SIMULATED_SECONDS]
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sgdlab
from jax.flatten_util import ravel_pytree

random = np.random.default_rng(0)
X = random.uniform(-2, 2, (2048, 2))
y = np.sin(2 * X[:, 0]) * X[:, 1]
layers = [(random.normal(0, m**-0.5, (m, n)), np.zeros(n)) for m, n in [(2, 32), (32, 32), (32, 1)]]
start, unravel = ravel_pytree(layers)


def loss(w: Any, X: Any, y: Any) -> Any:
    *hidden, (weights, bias) = unravel(w)
    for own_weights, own_bias in hidden:
        X = jnp.tanh(X @ own_weights + own_bias)
    return jnp.mean(((X @ weights + bias)[:, 0] - y) ** 2)


value, gradient = jax.jit(loss), jax.jit(jax.grad(loss))


class Network(sgdlab.Objective):
    rows = len(X)

    def initial(self) -> Any:
        return start

    def value(self, w: Any) -> float:
        return float(value(w, X, y))

    def gradient(self, w: Any, batch: sgdlab.Batch) -> Any:
        return gradient(w, X[batch.rows], y[batch.rows])


sgdlab.check_gradient(Network())
study = sgdlab.compare(
    Network(),
    strategy=["sync", "async"],
    workers=8,
    engine="sim",
    compute="exp:mean=10ms",
    slow="count=2:factor=5",
    max_seconds=float(sys.argv[1]) if sys.argv[1:] else 10,
    rank_by="objective",
    repeats=3,
    out="results/jax",
)
print(study)
study.plot("results/jax/loss.svg", x="seconds", y="objective")
