"""Writes the Python expression that makes a stand-in for a value: the same shapes and types, none of the data.

In such an expression a module is written `MODULE("a.b")`. A frontend's `PythonHints.probe` may define
`mock(value, mocker)`, which returns an expression or None. It sees each value first, and may call `mocker.of`
for the parts of a container, read `mocker.is_varied`, and set `mocker.has_arrays` and `mocker.is_traced`.
"""

from __future__ import annotations

import dataclasses
import enum
import math
import runpy
import sys
import types
from typing import Any, Iterable, Sequence

_MAX_PARTS = 600
_MAX_LETTERS = 12_000
_MAX_TEXT = 200
_MAX_DEPTH = 8
_SPELT_OUT = 8
"""A longer list of like items is written as the first of them, repeated."""


class NoMockError(Exception):
    pass


class Mocker:
    def __init__(self, probes: Sequence[str]) -> None:
        self._frontends = [runpy.run_path(each)["mock"] for each in probes]
        self.is_varied = self.has_arrays = self.is_traced = False
        self._parts = self._depth = 0

    def describe(self, value: Any) -> dict[str, Any]:
        """The second mock, if there is one, has elements that differ, for a failure that needs some to."""
        self.has_arrays = self.is_traced = False
        found: list[str] = []
        shape = None
        try:
            if hasattr(type(value), "shape") and hasattr(value, "dtype") and not isinstance(value, type):
                shape = f"{value.dtype}{tuple(value.shape)}"
            for self.is_varied in (False, True):
                self._parts = self._depth = 0
                code = self.of(value)
                found += [code] if len(code) <= _MAX_LETTERS and code not in found else []
                if not self.has_arrays:
                    break
        except Exception:  # noqa: BLE001 - the program's own objects may raise anything
            pass
        return {
            "type": type(value).__qualname__,
            "shape": shape,
            "is_callable": callable(value),
            "has_arrays": self.has_arrays,
            "is_traced": self.is_traced,
            "mocks": found,
        }

    def of(self, value: Any) -> str:
        self._parts += 1
        self._depth += 1
        if self._parts > _MAX_PARTS or self._depth > _MAX_DEPTH:
            raise NoMockError
        for attempt in (*self._frontends, _of_numpy, _of_scalar, _of_container, _of_definition, _of_record):
            code: str | None = attempt(value, self)
            if code is not None:
                self._depth -= 1
                return code
        raise NoMockError

    def name_of(self, definition: Any) -> str:
        """A class or function, by the shortest path that leads to it."""
        module, name = definition.__module__, definition.__name__
        parts = module.split(".")
        for path in (".".join(parts[: count + 1]) for count in range(len(parts))):
            if vars(sys.modules.get(path, sys)).get(name) is definition:
                return str(name if path == "builtins" else f'MODULE("{path}").{name}')
        raise NoMockError

    def keywords(self, pairs: Iterable[tuple[str, Any]]) -> str:
        return ", ".join(f"{name}={self.of(value)}" for name, value in pairs)

    @staticmethod
    def shape(shape: Sequence[int]) -> str:
        sizes = tuple(map(int, shape))
        return str(sizes[0] if len(sizes) == 1 else sizes)


def _of_scalar(value: Any, mocker: Mocker) -> str | None:
    if isinstance(value, enum.Enum):
        return f"{mocker.name_of(type(value))}.{value.name}"
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if type(value) in (str, bytes) and len(value) > _MAX_TEXT:
        return f"{'x' if isinstance(value, str) else b'x'!r} * {len(value)}"
    if value is None or value is ... or type(value) in (bool, int, float, complex, str, bytes, range):
        return repr(value)
    if isinstance(value, slice):
        return f"slice({mocker.of(value.start)}, {mocker.of(value.stop)}, {mocker.of(value.step)})"
    return None


def _of_numpy(value: Any, mocker: Mocker) -> str | None:
    numpy = sys.modules.get("numpy")
    if numpy is None or not hasattr(numpy, "ndarray"):
        return None
    if isinstance(value, numpy.dtype):
        name = "bool_" if value.kind == "b" else value.name
        if value.kind in "biufc" and hasattr(numpy, name):
            return f'MODULE("numpy").{name}'
        return mocker.name_of(value.type) if value.kind == "V" and not value.names else repr(value.str)
    if isinstance(value, numpy.generic):
        return f"{mocker.of(value.dtype)}({mocker.of(value.item())})" if value.dtype.kind in "biufc" else None
    if not isinstance(value, numpy.ndarray) or value.dtype.kind == "O":
        return None
    mocker.has_arrays = True
    shape, kind = mocker.shape(value.shape), value.dtype.kind
    dtype = "" if value.dtype == float else mocker.of(value.dtype)
    code = f'MODULE("numpy").ones({shape}{dtype and ", "}{dtype})'
    if mocker.is_varied and value.size and kind in "biufc":
        plain = numpy.asarray(value)
        draw = (
            f"random({shape})"
            if kind in "fc"
            else f"integers({int(plain.min())}, {int(plain.max()) + 1}, {shape})"
        )
        code = f'MODULE("numpy").random.default_rng(0).{draw}' + (dtype and f".astype({dtype})")
    if type(value) is not numpy.ndarray and hasattr(value, "requires_grad"):
        return f"{mocker.name_of(type(value))}({code}, requires_grad={value.requires_grad})"
    return code


def _of_container(value: Any, mocker: Mocker) -> str | None:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return f"{mocker.name_of(type(value))}({mocker.keywords(zip(value._fields, value))})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{mocker.of(key)}: {mocker.of(each)}" for key, each in value.items()) + "}"
    if type(value) in (set, frozenset):
        return f"{type(value).__name__}({mocker.of(sorted(value, key=repr))})"
    if type(value) not in (list, tuple):
        return None
    is_long = len(value) > _SPELT_OUT and len(set(map(type, value[:_MAX_PARTS]))) == 1
    is_data = is_long and (len(value) > 8 * _SPELT_OUT or not isinstance(value[0], (int, str)))
    items = [mocker.of(each) for each in (value[:2] + value[-1:] if is_data else value)]
    if is_data and len(set(items)) > 1 and mocker.has_arrays:
        items, is_data = [mocker.of(each) for each in value], False
    count = ""
    if is_data or (len(items) > 2 and len(set(items)) == 1):
        items, count = items[:1], f" * {len(value)}"
    inside = ", ".join(items)
    return (f"[{inside}]" if isinstance(value, list) else f"({inside}{',' * (len(items) == 1)})") + count


def _of_definition(value: Any, mocker: Mocker) -> str | None:
    if isinstance(value, types.ModuleType):
        return f'MODULE("{value.__name__}")'
    return mocker.name_of(value) if callable(value) and hasattr(value, "__name__") else None


def _of_record(value: Any, mocker: Mocker) -> str | None:
    if dataclasses.is_dataclass(value):
        fields = ((each.name, getattr(value, each.name)) for each in dataclasses.fields(value) if each.init)
        return f"{mocker.name_of(type(value))}({mocker.keywords(fields)})"
    if type(value).__name__ in ("Namespace", "SimpleNamespace"):
        return f'MODULE("types").SimpleNamespace({mocker.keywords(vars(value).items())})'
    return None
