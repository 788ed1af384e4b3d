"""Stands between the program and its jitted functions, to see each call with its arguments and its results."""

from __future__ import annotations

import functools
import threading
import types
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

import jax

from . import places
from .primitives import is_key

if TYPE_CHECKING:
    from crashkit.probe import Probe

    from .notes import Notes

_SAMPLED_CALLS = 8
_SAMPLED_LEAVES = 24
_SAMPLED_ELEMENTS = 48


class Call:
    def __init__(self, jitted: Jitted, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.jitted, self.args, self.kwargs = jitted, args, kwargs


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[Call] = []


class Jitted:
    """Its own fields are slots, because `functools.wraps` copies an instance's dictionary."""

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_functions",
        "_inner",
        "_options",
        "_record",
        "_serial",
        "_source",
    )

    def __init__(
        self, functions: Functions, inner: Any, source: Any, record: dict[str, Any], options: Any
    ) -> None:
        self._functions, self._inner, self._source = functions, inner, source
        self._record, self._options, self._serial = record, options, functions.next_serial()
        functools.update_wrapper(self, inner)
        self.__wrapped__ = source

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._functions.call(Call(self, args, kwargs), self._inner)

    def lower(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._functions.call(Call(self, args, kwargs), self._inner.lower)

    def trace(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._inner.trace(*args, **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For isinstance and pickle."""
        return type(self._inner)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._inner.__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self._inner)


class Functions:
    def __init__(self, probe: Probe, notes: Notes) -> None:
        self._notes = notes
        self._records: dict[object, dict[str, Any]] = {}
        self._serial = 0
        self.thread = _Thread()
        self.latest: dict[str, dict[str, Any]] = {}
        """By name, the record of the function that was called last."""
        self.after_call: Callable[[Any], None] | None = None
        """Gets the result of a function whose computation does not pass through jit."""
        self.around: Callable[[Call, Callable[[], Any]], Any] = lambda call, run: run()
        notes.facts["functions"] = []
        probe.intercept(jax, "jit", self._wrap)
        probe.intercept(jax, "pmap", self._wrap)

    def __contains__(self, name: object) -> bool:
        return name in self.latest

    def next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def record_for(self, key: object, name: str, **fields: Any) -> dict[str, Any]:
        """One record stands for all the jitted functions that one line makes of one piece of code."""
        if key not in self._records:
            self._records[key] = {"name": name, "calls": 0, "compilations": [], "samples": [], **fields}
            self._notes.facts["functions"].append(self._records[key])
        return self._records[key]

    def _wrap(self, original: Callable[..., Any], *args: Any, **options: Any) -> Any:
        if self._notes.thread.is_busy:
            return original(*args, **options)
        if not args and "fun" not in options:
            original(**options)  # In a release that has no such form, this raises.
            return lambda function: self._wrap(original, function, **options)
        inner, source = original(*args, **options), args[0] if args else options["fun"]
        options.update(zip(("axis_name",) if original.__name__ == "pmap" else ("in_shardings",), args[1:]))
        return self._notes.guard(lambda: self._stand_in(inner, source, options, original.__name__)) or inner

    def _stand_in(self, inner: Any, source: Any, options: dict[str, Any], how: str) -> Jitted:
        site, name = places.here(), jax._src.util.fun_name(source)
        key = (places.code_of(source), name, site.frames[:1], how)
        record = self.record_for(key, name, defined=places.definition_of(source), at=site.place, how=how)
        record["instruction"] = site.frames[0][3] if site.frames else 0
        self.latest[name] = record
        return Jitted(self, inner, source, record, options)

    def call(self, call: Call, run: Callable[..., Any]) -> Any:
        record, calls = call.jitted._record, self.thread.calls
        if self._notes.thread.is_busy:
            return run(*call.args, **call.kwargs)
        self.latest[record["name"]] = record
        record["calls"] += 1
        is_sampled = not calls and record["calls"] <= _SAMPLED_CALLS and run is call.jitted._inner
        given = self._notes.guard(lambda: sample_of((call.args, call.kwargs))) if is_sampled else None
        calls.append(call)
        try:
            result = self.around(call, functools.partial(run, *call.args, **call.kwargs))
        finally:
            calls.pop()
        if given is not None and (got := self._notes.guard(lambda: sample_of(result))) is not None:
            record["samples"].append({"given": given, "got": got})
        if record["how"] == "pmap" and self.after_call and not calls:
            self.after_call(result)
        return result


def sample_of(tree: Any) -> list[dict[str, Any]] | None:
    """A few elements of each array, as text, since JSON has no NaN. None if any is traced."""
    leaves = jax.tree_util.tree_leaves(tree)
    if any(
        isinstance(each, jax.core.Tracer) or not getattr(each, "is_fully_addressable", True)
        for each in leaves
    ):
        return None
    arrays: list[Any] = [
        each for each in leaves if isinstance(each, (jax.Array, np.ndarray, np.generic, int, float))
    ]
    samples = []
    for array in arrays[:: len(arrays) // _SAMPLED_LEAVES + 1]:
        if isinstance(array, jax.Array) and array.is_deleted():
            return None
        is_typed_key = isinstance(array, jax.Array) and is_key(array.dtype)
        data = np.asarray(array._base_array if is_typed_key else array)
        picked = data.reshape(-1)[:: data.size // _SAMPLED_ELEMENTS + 1]
        if data.dtype.kind in "biufcV" and data.dtype != jax.dtypes.float0 and not data.dtype.names:
            numbers = (abs(picked) if data.dtype.kind == "c" else picked).astype(float).tolist()
            samples.append({"type": f"{data.dtype}{list(data.shape)}", "values": list(map(repr, numbers))})
    return samples
