"""Sees each computation that JAX runs, with its arguments and results, and chooses which to inspect.

That takes JAX's fast dispatch away. When watching has cost its budget, the program gets it back.
"""

from __future__ import annotations

import collections
import threading
import time
from typing import TYPE_CHECKING, Any, Callable, Sequence

import numpy as np

import jax

from . import places, versions
from .escapes import Escapes
from .fragility import Fragility
from .gradients import Gradients, is_sampled
from .indices import Indices
from .interpreter import GiveUp, Interpreter
from .keys import Keys
from .leaks import Leaks
from .primitives import is_float, to_device, to_host
from .values import Value, follow_origins

if TYPE_CHECKING:
    from crashkit.probe import Probe

    from .functions import Functions
    from .interpreter import Watcher
    from .notes import Notes

_MAX_DISPATCH_SECONDS = 1e-3
"""What a launch takes beyond this is the program's own work."""
_DISPATCH_FACTOR = 2
"""JAX spends as long again on the arguments, before the part that can be timed."""
_SMALL = 64
"""Equations. A jaxpr of this size is one of JAX's own, which many lines share."""
_MAX_LOOKS = 4
_EVERY_CALL = frozenset(("draw", "key", "index"))


class Executions:
    def __init__(
        self, probe: Probe, notes: Notes, functions: Functions, budget: float, explained: Any
    ) -> None:
        """`explained` lists where the functions are defined whose results are to be computed both ways."""
        self._notes, self._functions, self._budget, self._explained = notes, functions, budget, explained
        self._spent = 0.0
        self._count = 0
        self._calls: collections.Counter[int] = collections.Counter()
        self._looks: collections.Counter[int] = collections.Counter()
        self._lock = threading.Lock()
        self._keys, self._escapes, self._leaks = Keys(probe, notes), Escapes(notes), Leaks(notes)
        self._interpreter = Interpreter(self._keys, functions)
        self._indices = Indices(notes, self._interpreter)
        self._gradients = Gradients(probe, notes, self._inspect_gradient)
        functions.after_call = lambda result: notes.guard(lambda: self._after_pmap(result))
        probe.intercept(jax._src.pjit, "_pjit_call_impl_python", self._execute)
        probe.intercept(jax._src.pjit, "_get_fastpath_data", self._fast_path)
        self._watch_reads(jax._src.array.ArrayImpl)
        # A capture writes down each launch that passes through Python, which is now every one.
        launcher = jax._src.interpreters.pxla.ExecuteReplicated
        launcher.__call__ = getattr(launcher.__call__, "__wrapped__", launcher.__call__)

    def _fast_path(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """The probe's own loops may have it, since the program never calls those."""
        is_own = self._interpreter.is_stepping
        return original(*args, **kwargs) if self._escapes.is_blind or is_own else None

    def _watch_reads(self, array_type: Any) -> None:
        fetch = array_type._value.fget

        def value(array: Any) -> Any:
            data = fetch(array)
            if not self._notes.thread.is_busy:
                self._notes.guard(lambda: self._escapes.read(array, data))
                self._notes.guard(self._leaks.look)
            return data

        array_type._value = property(value)

    def _execute(self, original: Callable[..., Any], *args: Any, **params: Any) -> Any:
        if self._notes.thread.is_busy or self._escapes.is_blind:
            return original(*args, **params)
        donated = [each for each, is_donated in zip(args, params["donated_invars"]) if is_donated]
        kept = (
            self._notes.guard(lambda: {id(each): to_host(each).copy() for each in donated}) if donated else {}
        )
        started = time.thread_time()
        result = original(*args, **params)
        dispatch = min(time.thread_time() - started, _MAX_DISPATCH_SECONDS)
        if kept is not None and self._lock.acquire(blocking=False):  # A callback may compute as well.
            started = time.thread_time()
            try:
                self._notes.guard(lambda: self._look(params, args, kept, result[0]))
            finally:
                self._lock.release()
            self._spend(time.thread_time() - started + _DISPATCH_FACTOR * dispatch)
        return result

    def _spend(self, seconds: float) -> None:
        self._spent += seconds
        if self._spent > self._budget:
            self._escapes.is_blind = self._notes.facts["is_blind"] = True
            self._keys.is_on = self._gradients.is_on = False
            # A function that was once refused the fast path never asks again.
            self._notes.guard(versions.forget_dispatches)
            self._notes.gap(
                f"Only the first {self._count:,} computations were watched closely, to save time."
            )

    def _look(
        self, params: dict[str, Any], args: Sequence[Any], kept: dict[int, Any], arrays: Sequence[Any]
    ) -> None:
        jaxpr, slicer = params["jaxpr"], self._interpreter.slicer
        self._count += 1
        self._calls[id(jaxpr)] += 1
        calls = self._calls[id(jaxpr)]
        if calls == 1:
            self._leaks.look()
        if not all(getattr(each, "is_fully_addressable", True) for each in (*args, *arrays)):
            self._notes.gap("Arrays that span several processes were not inspected.")
            return
        numbers = [each for each in arrays if is_float(getattr(each, "dtype", np.dtype(bool)))]
        results = {id(each): Value(np.asarray(each)) for each in numbers}
        bad = [each for each in numbers if results[id(each)].severity]
        self._escapes.took(args, gives_numbers=bool(numbers))
        topics = slicer.topics(jaxpr) & ({*_EVERY_CALL, "gradient"} if is_sampled(calls) else _EVERY_CALL)
        if not (is_sampled(calls) or self._spent < self._budget / 2):
            topics = frozenset()
        explained = self._explained_function() if calls <= 8 else None
        is_explained = explained is not None
        if not (bad or topics or is_explained):
            return
        site, avals = places.here(), [each.aval for each in versions.opened(jaxpr).invars]
        operands = [
            Value(kept[id(each)] if id(each) in kept else _on_host(each, aval), self._escapes.origin_of(each))
            for each, aval in zip(args, avals)
        ]
        is_traced = bool(bad) and (
            slicer.size(jaxpr) < _SMALL or self._is_news(jaxpr, operands, results.values())
        )
        wanted = tuple(is_explained or (is_traced and any(each is one for one in bad)) for each in arrays)
        fragility = [Fragility(self._notes, explained)] if is_explained else []
        again = self._inspect(params, operands, site, wanted, topics, fragility)
        for index, array in enumerate(arrays):
            result = results.get(id(array))
            if result is None or not result.severity:
                continue
            if again and again[index].severity:
                result.origin = again[index].origin
            elif any(each.origin for each in operands) or (again and is_traced) or self._must_be_made(result):
                result.descend_from(operands, params["name"], site)
            self._escapes.gave(array, result, site)
        if fragility and again:
            fragility[0].compare(again, arrays)
        if self._indices.has_news:
            self._indices.ask_checkify(
                jaxpr, [to_device(each.data, aval) for each, aval in zip(operands, avals)]
            )

    def _explained_function(self) -> Any:
        """By line and name, since a copy of the file is running."""
        calls = self._functions.thread.calls
        defined: Any = calls[0].jitted._record["defined"] if calls and self._explained else None
        is_wanted = defined and any(
            (defined["line"], defined["function"]) == (each["line"], each["function"])
            for each in self._explained
        )
        return defined if is_wanted else None

    def _must_be_made(self, result: Value) -> bool:
        """Without an inspection there is no telling a mask from an accident, except that no mask covers all."""
        return bool(np.isnan(result.data).all())

    def _is_news(self, jaxpr: Any, operands: Sequence[Value], results: Any) -> bool:
        """A table with -inf in it comes back at every step, and must not use up the looks that a NaN needs."""
        if (
            any(each.origin and not each.origin.is_log_of_zero for each in operands)
            and self._looks[id(jaxpr)]
        ):
            return False
        key = hash((id(jaxpr), *(each.severity for each in results)))
        self._looks.update((key, id(jaxpr)))
        return self._looks[key] <= _MAX_LOOKS

    def _inspect(
        self,
        params: dict[str, Any],
        operands: Sequence[Value],
        site: places.Site,
        wanted: tuple[bool, ...],
        topics: frozenset[str],
        more: Sequence[Watcher] = (),
    ) -> list[Value] | None:
        """Finding where a NaN comes from is worth a whole budget of its own."""
        name, is_users = params["name"], params["name"] in self._functions
        watchers: list[Watcher] = [follow_origins, *more]
        watchers += [self._indices] if "index" in topics else []
        watchers += [self._gradients] if "gradient" in topics else []
        topics |= {"draw", "key"} if topics & {"draw", "key"} else set()
        self._gradients.begin()
        self._keys.function = name if is_users else ""
        seconds = self._budget if any(wanted) else (self._budget - self._spent) / 2
        self._interpreter.prepare(topics, watchers, seconds)
        try:
            return self._interpreter.call(
                params["jaxpr"], operands, site.calling(name), wanted, is_library=not is_users
            )
        except Exception as error:  # noqa: BLE001 - any primitive may refuse to run alone
            reason = (
                str(error) if isinstance(error, GiveUp) else f"{type(error).__name__}: {str(error)[:120]}"
            )
            self._notes.gap(f"A call of {name} was inspected only in part ({reason}).")
            return None

    def _inspect_gradient(self, function: Callable[[], Any]) -> None:
        try:
            jaxpr = jax.make_jaxpr(function)()
        except Exception:  # noqa: BLE001 - eager code may branch on its values, and then cannot be traced
            return
        self._gradients.begin()
        self._interpreter.prepare(frozenset(("gradient",)), [self._gradients], self._budget / 2)
        try:
            self._interpreter.call(
                jaxpr, [], places.here(), (False,) * len(jaxpr.out_avals), is_library=False
            )
        except GiveUp as error:
            self._notes.gap(f"A gradient was inspected only in part ({error}).")

    def _after_pmap(self, result: Any) -> None:
        """In releases where pmap does not go through jit."""
        for array in jax.tree_util.tree_leaves(result):
            if (
                type(array) is jax._src.array.ArrayImpl
                and array.is_fully_addressable
                and is_float(array.dtype)
            ):
                value = Value(np.asarray(array))
                if self._escapes.origin_of(array) is None and value.severity and np.isnan(value.data).any():
                    value.descend_from([], "pmap", places.here())
                    self._escapes.gave(array, value, places.here())


def _on_host(argument: Any, aval: Any) -> Any:
    """A Python number takes the type that it was traced with."""
    dtype = getattr(aval, "dtype", None)
    with np.errstate(all="ignore"):
        return to_host(argument, dtype if isinstance(dtype, np.dtype) else None)
