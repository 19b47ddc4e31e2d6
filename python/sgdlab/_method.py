"""Distributed methods written with NumPy."""

import copy
import dataclasses
import functools
import hashlib
import pickle
import types
from collections.abc import Callable, Iterator
from typing import Any, Literal

from numpy.typing import ArrayLike

from sgdlab._core import Arrival, Job, Server, Update

_CALLS = ("work", "start_server", "receive", "update", "report")
_SCALARS = (bool, int, float, str)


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


class Method:
    """A distributed method. Override the calls in which it differs from plain SGD.

    Each worker, and the server, gets its own deep copy of the object. So attributes are private
    state, and the object that you pass is never changed.
    """

    @property
    def name(self) -> str:
        """Its name in results: by default the class's, with the attributes that are simple values."""
        options = (
            f":{key}={value}" for key, value in vars(self).items() if isinstance(value, _SCALARS)
        )
        return (type(self).__name__ + "".join(options)).replace(",", ";")

    def needs(self) -> Needs:
        """What it needs of a run."""
        return Needs()

    def start_worker(self, job: Job) -> None:
        """Called before a worker's first job, if `work` is overridden."""

    def work(self, job: Job) -> None:
        """Does one job, which must send at least one vector."""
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


@dataclasses.dataclass
class Description:
    """A method, as the native code reads it."""

    name: str
    copy: Callable[[], Method]
    defined: list[str]
    vectors: int
    vectors_per_worker: int
    switches: list[str]


class Methods:
    """The user's own methods in one call."""

    def __init__(self) -> None:
        self._methods: dict[str, Method] = {}

    def add(self, given: Method | type[Method]) -> str:
        """Returns its name."""
        method = given() if isinstance(given, type) else given
        known = self._methods.setdefault(method.name, method)
        if known is not method and _fingerprint(known) != _fingerprint(method):
            raise ValueError(f"two methods are called '{method.name}': give each its own name")
        return method.name

    def describe(self) -> list[Description]:
        return [_describe(name, method) for name, method in self._methods.items()]

    def version(self) -> str:
        """A hash of their code and attributes, so that a study redoes their runs when those change."""
        fingerprints = sorted(_fingerprint(method) for method in self._methods.values())
        return hashlib.sha256("".join(fingerprints).encode()).hexdigest()[:16]


def _describe(name: str, method: Method) -> Description:
    needs = method.needs() if callable(method.needs) else method.needs
    if not isinstance(needs, Needs):
        raise TypeError(f"{name}.needs must return a sgdlab.Needs, not {needs!r}")
    if not 1 <= needs.vectors <= 1000 or needs.vectors_per_worker < 0:
        raise ValueError(f"{name} needs from 1 to 1000 vectors, and zero or more for each worker")
    return Description(
        name=name,
        copy=functools.partial(copy.deepcopy, method),
        defined=[
            call for call in _CALLS if getattr(type(method), call) is not getattr(Method, call)
        ],
        vectors=needs.vectors,
        vectors_per_worker=needs.vectors_per_worker,
        switches=[key for key, value in vars(needs).items() if value],
    )


def _fingerprint(method: Method) -> str:
    classes = [vars(own) for own in type(method).__mro__ if own not in (Method, object)]
    members = [
        value
        for members in [*classes, vars(method)]
        for key, value in members.items()
        if not key.startswith("__") or callable(value)
    ]
    seen: set[int] = set()
    return hashlib.sha256(
        b"".join(part for value in members for part in _parts(value, seen))
    ).hexdigest()


def _parts(value: Any, seen: set[int]) -> Iterator[bytes]:
    """What a value does, with the functions and constants of its own module that it uses."""
    value = getattr(value, "__func__", None) or getattr(value, "fget", value)
    if isinstance(value, types.FunctionType):
        if id(value) in seen:
            return
        seen.add(id(value))
        codes = list(_codes(value.__code__))
        used = [value.__globals__.get(name) for code in codes for name in code.co_names]
        used += [cell.cell_contents for cell in value.__closure__ or ()]
        constants = [
            it for code in codes for it in code.co_consts if not isinstance(it, types.CodeType)
        ]
        yield repr([(code.co_code, code.co_names) for code in codes] + constants).encode()
        for other in [*used, value.__defaults__]:
            if getattr(other, "__globals__", value.__globals__) is value.__globals__:
                yield from _parts(other, seen)
    else:
        try:
            yield pickle.dumps(value)
        except Exception:  # noqa: BLE001 (an object's own __reduce__ may raise anything)
            # Modules, local classes and the like.
            yield type(value).__name__.encode()


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)
