"""A hash of what an object does, so that a study knows when a method's stored runs are out of date."""

import contextlib
import dis
import functools
import hashlib
import importlib.util
import io
import pathlib
import pickle
import sys
import types
import uuid
from collections.abc import Iterator
from typing import Any, Literal

_Origin = Literal["standard", "installed", "own"]
_STANDARD_LIBRARY = pathlib.Path(pickle.__file__).parent


def fingerprint(value: object) -> str:
    """It covers the attributes, and all of the user's code that they reach."""
    stream = io.BytesIO()
    try:
        _CodePickler(stream, {own.__module__ for own in type(value).__mro__}).dump(value)
    except Exception:  # noqa: BLE001 (an object's own __reduce__ may raise anything)
        # What cannot be read may have changed.
        return uuid.uuid4().hex
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _CodePickler(pickle.Pickler):
    """Pickle stores functions and classes by name. This stores their content, and is never loaded.

    It reads what is in memory, since that is what runs, whatever the files now say.
    """

    def __init__(self, stream: io.BytesIO, defining_modules: set[str]) -> None:
        super().__init__(stream)
        self._defining_modules = defining_modules

    def persistent_id(self, value: Any) -> bytes | None:
        # Which equal strings are one object, and their order in a set, vary between processes.
        if type(value) is str:
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset) and all(type(item) is str for item in value):
            return repr(sorted(value)).encode()
        return None

    def reducer_override(self, value: Any) -> Any:
        content = self._content(value)
        # As state, the content may refer back to the value.
        return NotImplemented if content is None else (object, (), content)

    def _origin(self, module: str | None) -> _Origin:
        origin = _origin_of(str(module), getattr(sys.modules.get(str(module)), "__file__", None))
        return "own" if origin == "installed" and module in self._defining_modules else origin

    def _content(self, value: Any) -> list[Any] | None:
        match value:
            case types.ModuleType():
                return [value.__name__, self._module(value)]
            case types.CodeType():
                return [value.co_code, value.co_names, *value.co_consts]
            case types.FunctionType():
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                module = value.__globals__.get("__name__")
                if self._origin(module) != "own":
                    # Another module's decorator keeps our function in its closure.
                    return [value.__qualname__, sys.modules.get(module or ""), cells]
                codes = list(_codes(value.__code__))
                used = [value.__globals__.get(name) for code in codes for name in code.co_names]
                used += [it for code in codes for it in _imports(code, value.__globals__)]
                defaults = [value.__defaults__, value.__kwdefaults__]
                return [value.__code__, defaults, cells, used, _members(value)]
            case type() if self._origin(value.__module__) == "own":
                return [value.__bases__, _members(value)]
            case type() if self._origin(value.__module__) == "installed":
                return [value.__qualname__, sys.modules[value.__module__]]
            case property():
                return [value.fget]
            case functools.cached_property():
                return [value.func]
            case staticmethod() | classmethod() | functools._lru_cache_wrapper():
                return [value.__wrapped__]
        return None

    def _module(self, module: types.ModuleType) -> Any:
        origin, file = self._origin(module.__name__), vars(module).get("__file__")
        if origin == "standard":
            return None
        if origin == "own" and (not file or file.endswith(".py")):
            return _members(module)
        # A library, or compiled code.
        package = sys.modules[module.__name__.partition(".")[0]]
        content = pathlib.Path(file or "").read_bytes()
        return [str(vars(package).get("__version__")), hashlib.sha256(content).digest()]


def _origin_of(module: str, file: str | None) -> _Origin:
    package, path = module.partition(".")[0], pathlib.Path(file or "")
    if package == "sgdlab" or (package in sys.stdlib_module_names and not path.is_absolute()):
        return "standard"
    if {"site-packages", "dist-packages"} & set(path.parts):
        return "installed"
    return "standard" if path.is_relative_to(_STANDARD_LIBRARY) else "own"


def _imports(code: types.CodeType, scope: dict[str, Any]) -> Iterator[types.ModuleType]:
    """The user's modules that a function imports only when it is called."""
    steps = [it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname != "IMPORT_NAME":
            continue
        package = step.argval.partition(".")[0]
        with contextlib.suppress(ImportError):
            spec = None if level.argval else importlib.util.find_spec(package)
            if spec is None or _origin_of(package, spec.origin) == "own":
                yield __import__(step.argval, scope, None, names.argval, level.argval)


def _members(owner: Any) -> list[tuple[str, Any]]:
    members = vars(owner).items()
    return [(key, it) for key, it in members if not key.startswith(("__", "_abc_")) or callable(it)]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)
