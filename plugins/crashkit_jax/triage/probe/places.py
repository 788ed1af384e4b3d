"""Where in the user's code something happens."""

from __future__ import annotations

import functools
import inspect
import os
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from jax._src import source_info_util

if TYPE_CHECKING:
    from typing import Dict, Tuple

    Frames = Tuple[Tuple[str, int, str, int], ...]
    """The file, line, function and instruction of each of the user's frames, innermost first."""
    Place = Dict[str, Any]

_LIBRARY = re.compile(r"(site|dist)-packages/|/jax/_src/|^<(frozen|unknown)|/crashkit\w*/(\w+/)?probe/")
_STANDARD = os.path.dirname(os.__file__) + os.sep
_TRACING = re.compile(r"trace_to_(sub)?jaxpr(_dynamic2?|_nocache)?")


class Site(NamedTuple):
    frames: Frames = ()
    entry: str = ""
    """The function of JAX's that was called from outside it."""
    in_random: bool = False
    is_backward: bool = False
    is_linearised: bool = False

    @property
    def place(self) -> Place | None:
        return place_of(self.frames)

    def calling(self, name: str) -> Site:
        """A function of JAX's that is itself jitted has no frame on the stack."""
        return self._replace(entry=name) if self.entry == "cache_miss" else self


@functools.lru_cache(maxsize=None)
def is_users(file: str) -> bool:
    return not _LIBRARY.search(file) and not file.startswith(_STANDARD)


def place_of(frames: Frames) -> Place | None:
    return dict(zip(("file", "line", "function"), frames[0])) if frames else None


def definition_of(function: Any) -> Place | None:
    """Of the function behind any partials and wrappers."""
    code = code_of(function)
    return code and place_of(((code.co_filename, code.co_firstlineno, code.co_name, 0),))


def code_of(function: Any) -> Any:
    for _ in range(32):
        inner = (
            function.func
            if isinstance(function, functools.partial)
            else getattr(function, "__wrapped__", None)
        )
        if inner is None:
            break
        function = inner
    callee = function if inspect.isroutine(function) else type(function).__call__
    return getattr(callee, "__code__", None)


def here() -> Site:
    """In a backward pass, that is the line of the forward one."""
    return _read(source_info_util.current(), is_traced=False)


def of_equation(source: Any, outer: Site, *, is_library: bool) -> Site:
    """JAX traces a function once and keeps it, so only the part of a stack inside that function still holds."""
    own = _read(source, is_traced=True)
    is_backward, is_linearised = (
        own.is_backward or outer.is_backward,
        own.is_linearised or outer.is_linearised,
    )
    if is_library or not own.frames:
        return outer._replace(is_backward=is_backward, is_linearised=is_linearised)
    return own._replace(
        frames=own.frames + outer.frames, is_backward=is_backward, is_linearised=is_linearised
    )


def _read(source: Any, *, is_traced: bool) -> Site:
    frames: list[tuple[str, int, str, int]] = []
    entry, in_random = "", False
    traceback = source.traceback
    for code, instruction in zip(*traceback.raw_frames()) if traceback else ():
        file = code.co_filename
        if is_users(file):
            frames.append((file, traceback.code_addr2line(code, instruction), code.co_name, instruction))
        elif is_traced and _TRACING.fullmatch(code.co_name):
            break
        elif not frames and "/jax/_src/" in file and not file.endswith("traceback_util.py"):
            entry = code.co_name
            in_random = in_random or "/jax/_src/random" in file
    names = {each.name for each in source.name_stack.stack if type(each).__name__ == "Transform"}
    return Site(tuple(frames), entry, in_random, "transpose" in names, "jvp" in names)
