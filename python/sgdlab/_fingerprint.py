"""A hash of what an object does, so that a study knows when a method's stored runs are out of date."""

import functools
import hashlib
import io
import pickle
import types
import uuid
from typing import Any


def fingerprint(value: object) -> str:
    """It covers the attributes, and the code that they reach in the modules that define the class."""
    stream = io.BytesIO()
    modules = {own.__module__ for own in type(value).__mro__} | {"__main__"}
    try:
        _CodePickler(stream, modules - {"builtins", "abc", "sgdlab._method"}).dump(value)
    except Exception:  # noqa: BLE001 (an object's own __reduce__ may raise anything)
        # What cannot be read may have changed.
        return uuid.uuid4().hex
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _CodePickler(pickle.Pickler):
    """Pickle stores functions and classes by name. This stores their content, and is never loaded."""

    def __init__(self, stream: io.BytesIO, modules: set[str]) -> None:
        super().__init__(stream)
        self._modules = modules

    def reducer_override(self, value: Any) -> Any:
        content = self._content(value)
        # As state, the content may refer back to the value.
        return NotImplemented if content is None else (object, (), content)

    def _content(self, value: Any) -> list[Any] | None:
        match value:
            case types.ModuleType():
                return [value.__name__]
            case types.CodeType():
                return [value.co_code, value.co_names, value.co_consts]
            case types.FunctionType():
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                if value.__globals__.get("__name__") not in self._modules:
                    # Another module's decorator keeps our function in its closure.
                    return [value.__qualname__, cells] if cells else None
                used = [value.__globals__.get(name) for name in _names(value.__code__)]
                return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
            case type() if value.__module__ in self._modules:
                members = vars(value).items()
                own = [
                    (key, it)
                    for key, it in members
                    if not key.startswith(("__", "_abc_")) or callable(it)
                ]
                return [value.__bases__, own]
            case property():
                return [value.fget]
            case functools.cached_property():
                return [value.func]
            case staticmethod() | classmethod() | functools._lru_cache_wrapper():
                return [value.__wrapped__]
        return None


def _names(code: types.CodeType) -> list[str]:
    inner = (it for it in code.co_consts if isinstance(it, types.CodeType))
    return [*code.co_names, *(name for it in inner for name in _names(it))]
