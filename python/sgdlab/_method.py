"""Distributed methods written with NumPy."""

import copy
import dataclasses
import difflib
import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sgdlab._core import Arrival, Halves, Job, Server, Update
from sgdlab._feedback import warn

_CALLS = ("start_worker", "work", "start_server", "receive", "update", "report")
_SCALARS = (bool, int, float, str, np.generic)


def name_of(own: Any) -> str:
    """Its `name`, or else a function's name, or else its class's with its public numbers and strings."""
    # Reading a method's name stores it, which would hide later changes to the attributes.
    name = getattr(copy.copy(own), "name", None) or getattr(own, "__name__", None)
    return str(name or _spelt(own)).replace(",", ";")


def _spelt(own: Any) -> str:
    options = (
        f":{key}={value}"
        for key, value in getattr(own, "__dict__", {}).items()
        if isinstance(value, _SCALARS) and not key.startswith("_") and key != "optimum"
    )
    return (type(own).__name__ + "".join(options)).replace(",", ";")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Needs:
    """What a method needs of a run. Settings that contradict it are refused.

    vectors: how many a job reads. The first is the parameters, and the rest start at zero.
    vectors_per_worker: how many the method keeps for each worker, for the check of memory.
    reads: `receive` also sees the parameters that the sender read.
    sync_only, async_only, sync_or_async: other strategies are refused.
    neighbours: there is no server, and what a worker sends is mixed with its neighbours'.
    own_models: each worker keeps a model, which it passes to `job.show_model`.
    local_steps: a job may have several batches, and sends a difference in place of a gradient.
    own_steps: it computes its steps without the run's rule.
    own_update: the server sets the parameters itself, and never calls `server.step`.
    like: a built-in method, whose needs it has as well.
    """

    vectors: int = 1
    vectors_per_worker: int = 0
    reads: bool = False
    sync_only: bool = False
    async_only: bool = False
    sync_or_async: bool = False
    neighbours: bool = False
    own_models: bool = False
    local_steps: bool = False
    own_steps: bool = False
    own_update: bool = False
    like: str | None = None


class Method:
    """A distributed method. Override the calls in which it differs from plain SGD.

    Each worker, and the server, gets its own deep copy of the object. So attributes are private
    state, and the object that you pass is never changed.
    """

    @functools.cached_property
    def name(self) -> str:
        """Its name in results: the class's, with its public numbers and strings, unless you set it."""
        return _spelt(self)

    def needs(self) -> Needs:
        """What it needs of a run."""
        return Needs()

    def start_worker(self, job: Job) -> None:
        """Called before a worker's first job."""

    def work(self, job: Job) -> None:
        """Does one job, which must send at least one vector, or skip."""
        if job.sends_difference:
            job.send_local_steps()
        else:
            job.send_gradient()

    def start_server(self, server: Server) -> None:
        """Called before any job."""

    def receive(self, arrival: Arrival, server: Server) -> Literal["apply", "hold", "drop"]:
        """Decides what becomes of a message, which it may also change or reweight."""
        return arrival.proposed

    def update(self, update: Update, server: Server) -> None:
        """Makes one update from the weighted sum of the messages that were held or applied."""
        if update.vectors:
            (only,) = update.vectors
            server.step(only)

    def report(self, server: Server) -> ArrayLike:
        """The point that the run measures and returns."""
        return server.vector(0)


class BuiltIn(Method):
    """A built-in method, such as `BuiltIn("scaffold")`, to subclass or to call from your own."""

    def __init__(self, method: str = "plain") -> None:
        self.method = method

    @functools.cached_property
    def _halves(self) -> Halves:
        return Halves(self.method)

    def needs(self) -> Needs:
        return Needs(like=self.method)

    def start_worker(self, job: Job) -> None:
        self._halves.start_worker()

    def work(self, job: Job) -> None:
        self._halves.work()

    def start_server(self, server: Server) -> None:
        self._halves.start_server()

    def receive(self, arrival: Arrival, server: Server) -> Literal["apply", "hold", "drop"]:
        return self._halves.receive()

    def update(self, update: Update, server: Server) -> None:
        self._halves.update()

    def report(self, server: Server) -> ArrayLike:
        return self._halves.report()


@dataclasses.dataclass
class Description:
    """A method, as the native code reads it."""

    name: str
    copy: Callable[[], Method]
    defined: list[str]
    vectors: int
    vectors_per_worker: int
    switches: list[str]
    like: str | None
    inherits_server: bool


def describe(name: str, method: Method) -> Description:
    needs = method.needs() if callable(method.needs) else method.needs
    if not isinstance(needs, Needs):
        raise TypeError(f"{name}.needs must return a sgdlab.Needs, not {needs!r}")
    if not 1 <= needs.vectors <= 1000 or needs.vectors_per_worker < 0:
        raise ValueError(f"{name} needs from 1 to 1000 vectors, and zero or more for each worker")
    defined = [
        call
        for call in _CALLS
        if call in vars(method) or getattr(type(method), call) is not getattr(Method, call)
    ]
    added = set(dir(type(method))) - set(dir(Method))
    others = [own for own in added if callable(getattr(type(method), own, None))]
    for call in {*_CALLS, "needs"} - {*defined}:
        for near in difflib.get_close_matches(call, others, n=1, cutoff=0.85):
            warn([f"{name}.{near} is never called by sgdlab: did you mean '{call}'?"])
    return Description(
        name=name,
        copy=functools.partial(copy.deepcopy, method),
        defined=defined,
        vectors=needs.vectors,
        vectors_per_worker=needs.vectors_per_worker,
        switches=[key for key, value in vars(needs).items() if value],
        like=needs.like,
        inherits_server=all(getattr(type(method), it) is getattr(BuiltIn, it) for it in _CALLS[2:]),
    )
