"""Functions to minimize, written with any array library."""

import dataclasses
import numbers
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sgdlab._core import Batch
from sgdlab._method import name_of

_generators: dict[int, np.random.Generator] = {}


class Objective:
    """A function f with stochastic gradients, which takes the place of a run's data.

    Define `initial`, `value` and `gradient`. The rest is optional:

    rows: n, if f is the mean of n terms. They are then sharded and drawn as rows of data are.
    optimum: f's least value, which gaps are measured against.
    solution: the parameters there, for `measure="distance"`.
    full_gradient(w): the exact gradient, for `measure="gradient"` if there are no rows.
    name: its name in results. The default is the class's, with its public numbers and strings.

    Each w is a new float64 array. All workers share the one object.
    """

    rows: int | None = None
    optimum: float | None = None
    solution: ArrayLike | None = None

    def initial(self) -> ArrayLike:
        """The starting vector."""
        raise NotImplementedError(f"{type(self).__name__} must define initial(self)")

    def value(self, w: NDArray[np.float64]) -> float:
        """f(w). The trace calls it off the clock."""
        raise NotImplementedError(f"{type(self).__name__} must define value(self, w)")

    def gradient(self, w: NDArray[np.float64], batch: Batch) -> ArrayLike:
        """The mean gradient at w of the batch's rows, or of `batch.size` samples."""
        raise NotImplementedError(f"{type(self).__name__} must define gradient(self, w, batch)")


def generator(seed: int) -> np.random.Generator:
    """This thread's generator, set to `seed`. A new one would take ten times as long."""
    thread = threading.get_ident()
    own = _generators.get(thread) or _generators.setdefault(thread, np.random.default_rng(0))
    own.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": seed << 64 | seed, "inc": seed << 1 | 1},
        "has_uint32": 0,
        "uinteger": 0,
    }
    return own


@dataclasses.dataclass
class Described:
    """An objective, as the native code reads it."""

    name: str
    initial: list[float]
    value: Callable[..., Any]
    gradient: Callable[..., Any]
    full_gradient: Callable[..., Any] | None
    rows: int | None
    optimum: float | None
    solution: list[float] | None
    generator: Callable[[int], np.random.Generator]


def describe(objective: Objective) -> Described:
    name = name_of(objective)

    def given(attribute: str) -> Any:
        value = getattr(objective, attribute)
        return value() if callable(value) else value

    def vector(attribute: str, values: Any) -> list[float]:
        array = np.asarray(values, dtype=np.float64)
        if array.ndim != 1 or not array.size:
            raise ValueError(f"{name}.{attribute} must be a vector, but its shape is {array.shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"{name}.{attribute} has a value that is not finite")
        return list(array.tolist())

    rows, optimum, solution = given("rows"), given("optimum"), given("solution")
    initial = vector("initial", given("initial"))
    if rows is not None and (not isinstance(rows, numbers.Integral) or not 1 <= int(rows) < 2**32):
        raise ValueError(f"{name}.rows must be None, or a count from 1 to below 2**32")
    if solution is not None and len(solution := vector("solution", solution)) != len(initial):
        raise ValueError(f"{name}.solution has {len(solution)} values, and not {len(initial)}")
    return Described(
        name=name,
        initial=initial,
        value=objective.value,
        gradient=objective.gradient,
        full_gradient=getattr(objective, "full_gradient", None),
        rows=None if rows is None else int(rows),
        optimum=None if optimum is None else float(optimum),
        solution=solution,
        generator=generator,
    )
