"""Numbers the program's outermost calls of transformed functions, and takes one of them up the ladder."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Callable, NoReturn

import numpy as np

import jax

from . import ladder

if TYPE_CHECKING:
    from crashkit.probe import Probe

    from .functions import Call, Functions
    from .notes import Notes

_MAX_NAMES = 1000


def climb(notes: Notes, call: ladder.Call) -> NoReturn:
    """What a step raises ends the process, so that the host judges it as it judges a crash."""
    steps: list[dict[str, str]] = []
    notes.facts.update(call=call.name, arguments=call.description, steps=steps)

    def announce(name: str | None) -> None:
        notes.facts["climbing"] = name
        notes.write()

    notes.thread.is_busy = True
    try:
        for step in ladder.steps_of(call, announce, catch=False):
            steps.append(step._asdict())  # Each must be written before the next begins
    except Exception as error:  # noqa: BLE001
        notes.end(error)
    announce(None)
    notes.end(None)


class Calls:
    def __init__(
        self, probe: Probe, notes: Notes, functions: Functions, wanted: dict[str, Any] | None
    ) -> None:
        self._notes, self._wanted = notes, wanted or {}
        self._count = self._depth = 0
        self._is_chosen = False
        self._called: list[str] = notes.facts.setdefault("called", [])
        functions.around = self._around_jitted
        for name in ("grad", "value_and_grad", "vmap"):
            probe.intercept(jax, name, self._transform)

    def _transform(self, original: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
        """The arguments are taken from inside, where vmap has already found their axes."""
        if self._notes.thread.is_busy:
            return original(function, *args, **kwargs)

        @functools.wraps(function)
        def inside(*args: Any, **kwargs: Any) -> Any:
            if self._is_chosen and not self._notes.thread.is_busy:
                raise _Chosen(function, *jax.tree_util.tree_map(_concrete, (args, kwargs)))
            return function(*args, **kwargs)

        transformed = original(inside, *args, **kwargs)

        @functools.wraps(transformed)
        def outside(*args: Any, **kwargs: Any) -> Any:
            return self._outermost(function, lambda: transformed(*args, **kwargs))

        outside.differentiated = function if original.__name__ != "vmap" else None  # type: ignore[attr-defined]
        return outside

    def _around_jitted(self, call: Call, run: Callable[[], Any]) -> Any:
        def chosen_or_run() -> Any:
            if self._is_chosen:
                raise _Chosen(
                    call.jitted._source, *jax.tree_util.tree_map(_concrete, (call.args, call.kwargs)), call
                )
            return run()

        return self._outermost(call.jitted._source, chosen_or_run)

    def _outermost(self, function: Any, run: Callable[[], Any]) -> Any:
        if self._notes.thread.is_busy or self._depth or not jax._src.core.trace_state_clean():
            return run()
        name = jax._src.util.fun_name(function)
        self._is_chosen = self._count == self._wanted.get("number") or name == self._wanted.get("function")
        self._called += [name] * (self._count < _MAX_NAMES)
        self._notes.facts["last_call"] = self._count
        self._count += 1
        self._depth += 1
        try:
            return run() if self._wanted else jax.block_until_ready(run())
        except _Chosen as chosen:
            taken = chosen.args
        finally:
            self._depth -= 1
        return self._climb(*taken)

    def _climb(self, function: Any, args: Any, kwargs: Any, jitted: Call | None = None) -> NoReturn:
        while getattr(function, "differentiated", None):  # The ladder adds grad itself.
            function = function.differentiated
        options = jitted.jitted._options if jitted else {}
        declared = (
            options.get(name) for name in ("static_argnums", "static_argnames", "static_broadcasted_argnums")
        )
        static = [one for each in declared if each is not None for one in np.atleast_1d(each).tolist()]
        if jitted and jitted.jitted._record["how"] == "pmap":
            function = jax.vmap(function, options.get("in_axes", 0), axis_name=options.get("axis_name"))
        static = [
            each
            for each in static
            if isinstance(each, int) or each in ladder._parameters(function, args, kwargs) or each in kwargs
        ]
        try:
            call = ladder.Call(function, args, kwargs, [*static, *self._wanted["static"]])
        except TypeError as error:
            self._notes.facts["refusal"] = f"{error}."
            self._notes.end(None)
        leaves = jax.tree_util.tree_leaves((jitted.args, jitted.kwargs)) if jitted else []
        is_spread = any(
            len(each.sharding.device_set) > 1 for each in leaves if type(each).__name__ == "ArrayImpl"
        )
        if (
            jitted
            and function is jitted.jitted._source
            and (is_spread or {"in_shardings", "out_shardings"} & set(options))
        ):
            call.as_recorded = functools.partial(jitted.jitted._inner, *jitted.args, **jitted.kwargs)
        climb(self._notes, call)


class _Chosen(BaseException):
    """Leaves the transformations around the call, past any `except Exception` of the program's."""


def _concrete(value: Any) -> Any:
    """The first of a batch, on one device. An argument that has only a type gets ones."""
    if isinstance(value, jax.core.Tracer) and hasattr(value, "primal"):
        return _concrete(value.primal)
    if isinstance(value, jax.core.Tracer) and hasattr(value, "batch_dim"):
        whole = _concrete(value.val)
        return whole if value.batch_dim is None else _first(whole, value.batch_dim)
    if isinstance(value, (jax.core.Tracer, jax.ShapeDtypeStruct)):
        return np.ones(value.shape, value.dtype)
    if type(value).__name__ == "ArrayImpl" and len(value.sharding.device_set) > 1:
        return np.asarray(value)
    return value


def _first(batch: Any, axis: int) -> Any:
    with jax.ensure_compile_time_eval():
        return batch[(slice(None),) * axis + (0,)]
