"""Finds traced values that the program still holds when no transformation is running, used or not."""

from __future__ import annotations

import collections
import itertools
import sys
import time
import types
from typing import TYPE_CHECKING, Any, Iterable, Iterator

import jax

from . import places

if TYPE_CHECKING:
    from .notes import Notes

_MAX_OBJECTS = 20_000
_MAX_ITEMS = 200
_MAX_DEPTH = 8
_FREE_SECONDS, _SHARE = 0.3, 0.05
"""Searches may take this long, and this share of the program's time besides."""


class Leaks:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._spent = 0.0
        self._modules: tuple[int, list[types.ModuleType]] = (0, [])
        notes.at_end.append(lambda: self._search(self._last_frames()))

    def look(self) -> None:
        started = time.thread_time()
        if self._spent > _FREE_SECONDS + _SHARE * started:
            return
        frames = _frames_from(sys._getframe())
        files = [each.f_code.co_filename for each in frames]
        inside = itertools.dropwhile(lambda file: not places.is_users(file), files)
        if not any("/jax/_src/" in file for file in inside):
            self._search(frames)
        self._spent += time.thread_time() - started

    def _users_modules(self) -> list[types.ModuleType]:
        if self._modules[0] != len(sys.modules):
            self._modules = len(sys.modules), list(filter(_is_users_module, list(sys.modules.values())))
        return self._modules[1]

    def _last_frames(self) -> list[types.FrameType]:
        """Those of an uncaught exception, up to the first transformation: the ones inside hold tracers by right."""
        frames, traceback = [], getattr(sys, "last_traceback", None)
        while traceback is not None:
            frames.append(traceback.tb_frame)
            traceback = traceback.tb_next
        outside = itertools.takewhile(lambda frame: not any(map(_is_tracer, frame.f_locals.values())), frames)
        return list(outside)

    def _search(self, frames: Iterable[types.FrameType]) -> None:
        scopes = [each.f_locals for each in frames if places.is_users(each.f_code.co_filename)]
        scopes += map(vars, self._users_modules())
        pending: collections.deque[tuple[tuple[str, ...], Any]] = collections.deque(
            ((name,), value) for scope in scopes for name, value in list(scope.items())
        )
        seen: dict[int, object] = {}
        while pending and len(seen) < _MAX_OBJECTS:
            path, value = pending.popleft()
            if id(value) in seen or path[-1].startswith("__"):
                continue
            seen[id(value)] = value
            if _is_tracer(value):
                self._report(path, value)
            elif len(path) < _MAX_DEPTH:
                pending.extend(((*path, step), part) for step, part in _parts(value))

    def _report(self, path: tuple[str, ...], tracer: Any) -> None:
        source = getattr(tracer, "_line_info", None)
        frames = places.of_equation(source, places.Site(), is_library=False).frames if source else ()
        names = [each.strip(".[]'\"") for each in path if not each.strip("[]").isdigit()]
        key = ("leak", frames[0] if frames else tuple(names))
        if not self._notes.has(key):
            made = [places.place_of(frames[depth:]) for depth in range(len(frames))]
            seen = f"a traced value was left in {''.join(path)}"
            files = [each.__file__ for each in self._users_modules()]
            self._notes.fault(
                key, "leak", places.place_of(frames), seen, made=made, names=names, files=files[:50]
            )


def _frames_from(frame: types.FrameType | None) -> list[types.FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _is_tracer(value: object) -> bool:
    return issubclass(type(value), jax.core.Tracer)


def _is_users_module(module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is types.ModuleType else None
    return isinstance(file, str) and places.is_users(file)


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    """Through containers and the user's own objects only: a library may keep tracers for good reasons."""
    kind = type(value)
    if issubclass(kind, dict):
        for key, part in itertools.islice(list(dict.items(value)), _MAX_ITEMS):
            yield f"[{key!r}]" if isinstance(key, (str, int)) else "[...]", part
    elif issubclass(kind, (list, tuple, collections.deque)):
        items = range(len(value))
        yield from ((f"[{index}]", value[index]) for index in (*items[:_MAX_ITEMS], *items[-1:]))
    elif kind is types.FunctionType and places.is_users(value.__code__.co_filename):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or ()):
            if cell != types.CellType():
                yield f".{name}", cell.cell_contents
        yield from ((f".{name}", part) for name, part in vars(value).items())
    owner = value if issubclass(kind, type) else kind
    if kind is types.SimpleNamespace or _is_users_module(sys.modules.get(owner.__module__)):
        attributes = getattr(value, "__dict__", {}) if kind.__dictoffset__ else {}
        yield from (
            (f".{name}", part) for name, part in list(attributes.items()) if not name.startswith("__")
        )
