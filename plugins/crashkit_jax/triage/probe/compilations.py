"""Writes down each compilation: for which function and arguments, how long it took, and how large it is."""

from __future__ import annotations

import collections
import inspect
import re
import threading
import time
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

import jax

from . import places, versions

if TYPE_CHECKING:
    from crashkit.probe import Probe

    from .functions import Call, Functions
    from .notes import Notes

_LARGE_CONSTANT = 1 << 20
_MAX_DESCRIBED = 200
_MAX_LEAVES = 400
_MAX_TEXT = 120
_ELIDED_ELEMENTS = 64


class _Thread(threading.local):
    tracing = 0.0
    latest: dict[str, Any] | None = None


class Compilations:
    def __init__(
        self, probe: Probe, notes: Notes, functions: Functions, sizes: bool, shown: Sequence[str]
    ) -> None:
        self._notes, self._functions, self._sizes, self._shown = notes, functions, sizes, shown
        self._thread = _Thread()
        jax.monitoring.register_event_duration_secs_listener(self._timed)
        probe.intercept(jax._src.interpreters.mlir, "lower_jaxpr_to_module", self._lower)
        probe.intercept(jax._src.compiler, "compile_or_get_cached", self._compile)

    def _timed(self, event: str, seconds: float, **_: Any) -> None:
        """The tracing of a function includes that of those which it calls."""
        if event.endswith("jaxpr_trace_duration") and not self._notes.thread.is_busy:
            self._thread.tracing = max(self._thread.tracing, seconds)

    def _lower(self, original: Callable[..., Any], name: str, jaxpr: Any, *args: Any, **kwargs: Any) -> Any:
        started, self._thread.latest = time.perf_counter(), None
        lowered = original(name, jaxpr, *args, **kwargs)
        if not self._notes.thread.is_busy:
            seconds = time.perf_counter() - started
            self._thread.latest = self._notes.guard(
                lambda: self._record(name, jaxpr, lowered.module, seconds)
            )
        return lowered

    def _compile(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        latest, self._thread.latest, started = self._thread.latest, None, time.perf_counter()
        try:
            return original(*args, **kwargs)
        finally:
            if latest is not None:
                latest["compiling"] = time.perf_counter() - started

    def _record(self, module_name: str, jaxpr: Any, module: Any, seconds: float) -> dict[str, Any]:
        name, site = re.sub(r"^(?:p?jit|pmap)(?:\((.*)\)|_(.*))$", r"\1\2", module_name), places.here()
        calls = [each for each in self._functions.thread.calls if not site.is_backward]
        call = next((each for each in reversed(calls) if each.jitted._record["name"] == name), None)
        if calls and calls[-1].jitted._record["how"] == "pmap":
            call = call or calls[-1]
        entry: dict[str, Any] = {"at": site.place, "tracing": self._thread.tracing, "lowering": seconds}
        self._thread.tracing = 0.0
        if call is not None:
            record = call.jitted._record
        elif name in self._functions and (site.is_backward or site.entry in ("lower", "compile")):
            record = self._functions.latest[name]
        else:
            record = self._functions.record_for((name, site.frames[:1]), name, at=site.place, how="eager")
        entry["transform"] = "backward" if site.is_backward else "forward" if site.is_linearised else ""
        record["compilations"].append(entry)
        if len(record["compilations"]) <= _MAX_DESCRIBED:
            body = versions.opened(jaxpr)
            types = (_described(each.aval) for each in (*body.invars, *body.outvars))
            entry["arguments"] = (
                dict(_arguments(call)) if call else {f"#{n}": each for n, each in enumerate(types)}
            )
            entry["serial"] = call.jitted._serial if call else 0
        if self._sizes:
            entry.update(_measured(jaxpr, module, site))
        if name in self._shown:
            text = module.operation.get_asm(large_elements_limit=_ELIDED_ELEMENTS)
            record.update(jaxpr=str(jaxpr), stablehlo=text)
        return entry


def _arguments(call: Call) -> Iterator[tuple[str, dict[str, str]]]:
    options = call.jitted._options
    try:
        parameters = inspect.signature(call.jitted._source).parameters.values()
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    except (TypeError, ValueError):
        names = []
    names += [f"args[{index}]" for index in range(len(names), len(call.args))]
    numbers = _listed(options.get("static_argnums", options.get("static_broadcasted_argnums")))
    static = {
        *_listed(options.get("static_argnames")),
        *(names[each] for each in numbers if each < len(names)),
    }
    for name, value in (*zip(names, call.args), *call.kwargs.items()):
        if name in static:
            yield name, {"static": _short(value)}
            continue
        leaves, tree = jax.tree_util.tree_flatten_with_path(value)
        if not jax.tree_util.treedef_is_leaf(tree) or value is None:
            yield name, {"structure": f"{_short(str(tree)[10:-1], str)} #{hash(tree) & 0xFFFF:04x}"}
        for path, leaf in leaves[:_MAX_LEAVES]:
            described = _described(leaf if isinstance(leaf, jax.ShapeDtypeStruct) else versions.type_of(leaf))
            if isinstance(leaf, jax.core.Tracer):
                described["transformation"] = type(leaf).__name__
            elif getattr(leaf, "_committed", False):
                described["sharding"] = _short(getattr(leaf.sharding, "spec", None) or leaf.sharding)
            yield name + jax.tree_util.keystr(path), described


def _listed(value: Any) -> Sequence[Any]:
    return () if value is None else (value,) if isinstance(value, (int, str)) else tuple(value)


def _short(value: Any, show: Callable[[Any], str] = repr) -> str:
    text = show(value)
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}... #{hash(text) & 0xFFFF:04x}"


def _described(aval: Any) -> dict[str, str]:
    weak = "weak " if getattr(aval, "weak_type", False) else ""
    return {"shape": str(list(getattr(aval, "shape", ()))), "type": f"{weak}{getattr(aval, 'dtype', aval)}"}


def _measured(jaxpr: Any, module: Any, site: places.Site) -> dict[str, Any]:
    repeats: collections.Counter[Any] = collections.Counter()
    constants: dict[int, dict[str, Any]] = {}
    counted: dict[int, int] = {}

    def count(closed: Any) -> int:
        """A jaxpr that is called from many places is compiled for each."""
        body = versions.opened(closed)
        if id(body) not in counted:
            counted[id(body)] = len(body.eqns)
            held = {id(var): each for var, each in zip(body.constvars, versions.constants_of(closed))}
            for equation in body.eqns:
                frames = places.of_equation(equation.source_info, places.Site(), is_library=False).frames
                step = (
                    equation.primitive.name,
                    tuple(getattr(each.aval, "shape", ()) for each in equation.outvars),
                )
                repeats[frames, step] += bool(frames)
                for atom in equation.invars:
                    value: Any = held.get(id(atom), getattr(atom, "val", None))
                    size = getattr(value, "size", 0) * getattr(getattr(value, "dtype", None), "itemsize", 0)
                    if size >= _LARGE_CONSTANT:
                        described = {"type": f"{value.dtype}{list(value.shape)}", "size": size}
                        constants.setdefault(
                            id(value), {**described, "at": places.place_of(frames) or site.place}
                        )
                counted[id(body)] += sum(map(count, versions.inner_jaxprs(equation)))
        return counted[id(body)]

    equations = count(jaxpr)
    stacks: dict[Any, int] = {}
    for (frames, _), times in repeats.most_common():
        stacks.setdefault(frames, times)
    text = module.operation.get_asm(large_elements_limit=_ELIDED_ELEMENTS)
    return {
        "equations": equations,
        "operations": len(re.findall(r'^\s*(?:%\S+ = )?"?(?:\w+\.\w+|call\b)', text, re.MULTILINE)),
        "constants": list(constants.values()),
        "repeats": [
            {"times": times, "stack": [places.place_of(frames[depth:]) for depth in range(len(frames))]}
            for frames, times in list(stacks.items())[:32]
            if times > 1
        ],
    }
