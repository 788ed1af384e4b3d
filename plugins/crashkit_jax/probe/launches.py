"""Keeps track of which computations may be running, for a failure that comes after compilation.

JAX launches a computation and returns at once, so its crash can arrive during anything that follows. Only
the first launch passes through Python. That one stays in the journal until its results are seen to be ready.
Later launches leave no trace, so at a failure the suspects are worked out from the results that are still
awaited and from the lines that the program is on. The host then replays them to find the guilty one.
"""

from __future__ import annotations

import itertools
import linecache
import re
import sys
import weakref
from collections import deque
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from crashkit.probe import Module, Probe
    from crashkit.probe.probe import Activity
    from crashkit.probe.stacks import Stack

MAX_SUSPECTS = 6
MAX_ARRAYS = 20_000

# The suspicion of a computation is the sum of these.
_AWAITED, _MADE_AWAITED_RESULT, _ON_CURRENT_LINE, _NOT_SEEN_TO_FINISH = 8, 4, 2, 1


class Computation:
    def __init__(self, unit: str, module: Module) -> None:
        self.unit = unit
        self.module = module
        self.stack: Stack = []
        """Of its first launch."""
        self.result_types: set[tuple[Any, ...]] = set()


class _Launch:
    def __init__(self, computation: Computation, activity: Activity, results: list[Any]) -> None:
        self.computation = computation
        self.activity = activity
        self._results = [weakref.ref(each) for each in results[:4]]

    def is_done(self) -> bool | None:
        """None if the program has dropped the results, so that nobody can tell."""
        states = [_is_done(each) for each in (ref() for ref in self._results) if each is not None]
        return all(states) if states else None


class Launches:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._computations: dict[int, Computation] = {}
        self._pending: deque[_Launch] = deque()
        self._suspects: list[Activity] = []
        probe.at_failure(self._name_suspects)

    def register(self, owner: Any, executable_id: int, computation: Computation) -> None:
        """An executable takes no weak reference, so its owner's life stands in for its own."""
        if executable_id == id(owner.xla_executable):
            self._computations[executable_id] = computation
            weakref.finalize(owner, self._computations.pop, executable_id, None).atexit = False

    def execute(self, original: Callable[..., Any], call: Any, *args: Any, **kwargs: Any) -> Any:
        computation = self._computations.get(id(getattr(call, "xla_executable", None)))
        if computation is None:
            return original(call, *args, **kwargs)
        self._probe.guard(self.forget_finished)
        stack = self._probe.stack()
        computation.stack = computation.stack or stack
        with self._probe.activity("jax", "run", computation.unit, computation.module, stack=stack):
            results = original(call, *args, **kwargs)
        self._probe.guard(lambda: self._follow(computation, stack, results))
        return results

    def forget_finished(self) -> None:
        for launch in list(self._pending):
            if launch.is_done() or len(self._pending) > MAX_SUSPECTS:
                self._forget(launch)

    def _forget(self, launch: _Launch) -> None:
        try:
            self._pending.remove(launch)
        except ValueError:
            return  # Another thread was first.
        launch.activity.end()

    def _follow(self, computation: Computation, stack: Stack, results: list[Any]) -> None:
        arrays = [each for each in results if hasattr(each, "is_ready")]
        computation.result_types = computation.result_types or {_type_of(each) for each in arrays}
        if not arrays or not all(map(_is_done, arrays[:4])):
            activity = self._suspect(computation, _NOT_SEEN_TO_FINISH, stack)
            self._pending.append(_Launch(computation, activity, arrays))

    def _suspect(self, computation: Computation, suspicion: int, stack: Stack) -> Activity:
        return self._probe.activity(
            "jax", "run", computation.unit, computation.module, stack=stack, suspicion=suspicion
        )

    def _name_suspects(self, stacks: list[Stack], has_failed: bool) -> None:
        launched = [each for each in list(self._computations.values()) if each.stack]
        if not launched:
            return
        awaited = {_type_of(each) for each in _live_arrays() if not _is_done(each)}
        lines = {frame[:2] for stack in stacks for frame in _own(stack)[:1]}
        words = {word for line in lines for word in re.findall(r"\w+", linecache.getline(*line))}
        suspicion = dict.fromkeys(launched, 0)
        for each in launched:
            suspicion[each] += _MADE_AWAITED_RESULT * bool(each.result_types & awaited)
            is_named = each.unit.partition("_")[2] in words or any(
                frame[:2] in lines for frame in _own(each.stack)[:1]
            )
            suspicion[each] += _ON_CURRENT_LINE * is_named
        for launch in list(self._pending):
            done = launch.is_done()
            if done is False or (done is None and (has_failed or awaited)):
                bonus = _NOT_SEEN_TO_FINISH if done is None else _AWAITED
                suspicion[launch.computation] = suspicion.get(launch.computation, 0) + bonus
            self._forget(launch)
        ranked = sorted((each for each in suspicion if suspicion[each]), key=lambda each: -suspicion[each])
        if has_failed:  # A result that was dropped at once leaves no sign at all.
            ranked += [each for each in reversed(launched) if not suspicion[each]]
        earlier, self._suspects = self._suspects, []
        for activity in earlier:
            activity.end()
        self._suspects = [self._suspect(each, suspicion[each], each.stack) for each in ranked[:MAX_SUSPECTS]]


def _own(stack: Stack) -> Stack:
    return [frame for frame in stack if "-packages" not in frame[0] and "/lib/python" not in frame[0]]


def _type_of(array: Any) -> tuple[Any, ...]:
    return (array.shape, array.dtype)


def _is_done(array: Any) -> bool:
    """Whether its computation has ended well. This never waits."""
    try:
        if array.is_deleted():
            return True
        if not array.is_ready():
            return False
        array.block_until_ready()
    except RuntimeError:
        return False
    return True


def _live_arrays() -> list[Any]:
    """From the back ends that the program has started, and no other."""
    backends = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {})
    arrays = itertools.chain.from_iterable(backend.live_arrays() for backend in list(backends.values()))
    return list(itertools.islice(arrays, MAX_ARRAYS))
