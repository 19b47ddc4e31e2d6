"""The user's own code in one call: methods, an objective, measures, compressors and job times."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from sgdlab import _core, _method, _objective
from sgdlab._fingerprint import fingerprint
from sgdlab._method import Method, name_of
from sgdlab._objective import Objective, generator

_Functions = list[tuple[str, Callable[..., Any]]]


@dataclasses.dataclass
class Code:
    """As the native code reads it."""

    methods: list[_method.Description]
    objective: _objective.Described | None
    measures: _Functions
    compressors: _Functions
    job_times: _Functions


def _instance(value: Any, kind: type) -> Any:
    return value() if isinstance(value, type) and issubclass(value, kind) else value


def is_objective(data: object) -> bool:
    return isinstance(data, Objective) or (isinstance(data, type) and issubclass(data, Objective))


class Own:
    def __init__(self, data: Any) -> None:
        self._code: dict[tuple[str, str], Any] = {}
        self._objective = None
        if is_objective(data):
            objective = _instance(data, Objective)
            self._objective = _objective.describe(objective)
            self._code["data", self._objective.name] = objective

    def add(self, keyword: str, value: Any) -> str | None:
        """If the keyword's value is the user's own code, keeps it and returns its name."""
        value = _instance(value, Method)
        if keyword == "measure" and isinstance(value, Mapping):
            return ",".join(self._keep(keyword, str(name), own) for name, own in value.items())
        if keyword == "method" and isinstance(value, Method):
            return self._keep(keyword, name_of(value), value)
        if keyword in ("measure", "compress") and callable(value):
            return self._keep(keyword, name_of(value), value)
        if keyword == "compute" and callable(value):
            return f"<{self._keep(keyword, name_of(value).strip('<>'), value)}>"
        return None

    def _keep(self, keyword: str, name: str, value: Any) -> str:
        if keyword != "method" and not callable(value):
            raise TypeError(f"{keyword} '{name}' must be a function, not {type(value).__name__}")
        known = self._code.setdefault((keyword, name), value)
        if known is not value and fingerprint(known) != fingerprint(value):
            kind = "compressor" if keyword == "compress" else keyword
            raise ValueError(f"two {kind}s are called '{name}': set each one's `name`")
        return name

    def _of(self, keyword: str) -> list[tuple[str, Any]]:
        return [(name, value) for (own, name), value in self._code.items() if own == keyword]

    def describe(self) -> Code:
        def seeded(own: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *given: own(*given[:-1], generator(given[-1]))

        return Code(
            methods=[_method.describe(name, method) for name, method in self._of("method")],
            objective=self._objective,
            measures=self._of("measure"),
            compressors=[(name, seeded(own)) for name, own in self._of("compress")],
            job_times=[(name, seeded(own)) for name, own in self._of("compute")],
        )

    def version(self) -> str:
        """A hash of the code and its attributes, so that a study redoes its runs when those change."""
        parts = sorted(fingerprint(value) for value in self._code.values())
        if self._objective is not None:
            # It may have been drawn at random.
            parts.append(fingerprint(self._objective.initial))
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def check_gradient(objective: Objective) -> None:
    """Compares an objective's gradients with the slope of its value, near its start.

    It raises ValueError, naming the first parameter at which they disagree.
    """
    if not is_objective(objective):
        raise TypeError(f"check_gradient takes a sgdlab.Objective, not {type(objective).__name__}")
    _core.check_gradient(Own(objective).describe(), lambda done, message: None)
