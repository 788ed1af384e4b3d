"""Triage, the ladder and the compile probe."""

from __future__ import annotations

import contextlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from crashkit.abilities.triage import Climb, Compiles, Ladder, Triage
from crashkit.api.arguments import PathLike, check_limits, opened
from crashkit.bundle import Bundle
from crashkit.capturing.store import names_bundle
from crashkit.crash import Limits
from crashkit.diagnostics import bench
from crashkit.diagnostics import triage as triaging
from crashkit.errors import CrashkitError
from crashkit.run.environments import Progress, silent

Subject = Bundle | PathLike | Sequence[PathLike] | None
"""A bundle, or what would follow the interpreter. None is the newest bundle under `./crashes/`."""

_FUNCTION = re.compile(r"(.+\.py):([\w.]+)", re.DOTALL)


def triage(
    program: Subject = None,
    *,
    python: PathLike | None = None,
    thorough: bool = False,
    in_place: bool = False,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Triage:
    """Find what is wrong with a program when it is not the compiler, whether or not the program fails.

    `thorough` tries every switch alone, whatever it costs. `in_place` runs the program in its own folder and
    unconfined, where otherwise copies run. `timeout` bounds each run, in seconds.
    """
    subject = _subject(program)
    if isinstance(subject, Bundle) and (answer := triaging.without_running(subject)):
        return answer
    with _bench(subject, _settings(python, timeout, memory, trust, in_place), progress) as ready:
        return triaging.triage(ready, thorough=thorough)


def compiles(
    program: Subject = None,
    *,
    python: PathLike | None = None,
    show: Sequence[str] = (),
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Compiles:
    """Run a program once, and tell what it compiled. The functions named in `show` come with their code."""
    with _bench(_subject(program), _settings(python, timeout, memory, trust, True), progress) as ready:
        return ready.triager.compiles(ready, [show] if isinstance(show, str) else show)


def ladder(
    target: Subject | Callable[..., object] = None,
    *arguments: object,
    keywords: Mapping[str, object] | None = None,
    call: str | None = None,
    static: Sequence[str] = (),
    python: PathLike | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Ladder:
    """Run a function eagerly, then add one transformation at a time, up to the first that goes wrong.

    `target` is `"file.py:function"` with `arguments` such as `"f32[3,4]"`; or a function with real `arguments`
    and `keywords`; or a bundle or a program, for the call in which it fails or its first `call` of that name.
    A function that can be imported by name runs in another process, so a crash leaves this one alive.
    """
    static = [static] if isinstance(static, str) else static
    if callable(target):
        python = python or sys.executable
    settings = _settings(python, timeout, memory, trust, False)
    if callable(target):
        return _ladder_of_function(target, arguments, keywords or {}, static, settings, progress)
    named = _FUNCTION.fullmatch(os.fspath(target)) if isinstance(target, str | os.PathLike) else None
    if named:
        written = [*map(str, arguments), *(f"{name}={value}" for name, value in (keywords or {}).items())]
        subject, climb = _subject(named[1]), Climb(function=named[2], arguments=written, static=static)
    elif arguments or keywords:
        raise CrashkitError("arguments go with FILE.py:FUNCTION. A bundle or a program has its own.")
    else:
        subject = _subject(target)
        climb = Climb(
            function=call, static=static, unit=subject.crash.unit if isinstance(subject, Bundle) else None
        )
    with _bench(subject, settings, progress) as ready:
        result = ready.triager.ladder(ready, climb)
        return ready.triager.ladder(ready, climb) if ready.steps_out(result.failure) else result


def _ladder_of_function(
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    static: Sequence[str],
    settings: bench.Settings,
    progress: Progress,
) -> Ladder:
    try:
        pickled = pickle.dumps((function, args, kwargs))
    except (pickle.PicklingError, AttributeError, TypeError):
        pickled = None
    if pickled is None or b"__main__" in pickled:  # To import the main script would run it again.
        return bench.triager()[1].ladder_here(function, args, kwargs, static)
    with _bench(["-c", ""], settings, progress) as ready:
        ready.in_place = True
        (ready.scratch / "call").write_bytes(pickle.dumps(sys.path) + pickled)
        return ready.triager.ladder(ready, Climb(pickled=ready.scratch / "call", static=static))


def _subject(program: Subject) -> Bundle | list[str]:
    if program is None or isinstance(program, Bundle):
        return opened(program)
    words = [os.fspath(each) for each in ([program] if isinstance(program, str | os.PathLike) else program)]
    if not words:
        raise CrashkitError("give a program or a bundle.")
    return opened(words[0]) if len(words) == 1 and names_bundle(words[0]) else words


def _settings(
    python: PathLike | None, timeout: float | None, memory: int | None, trust: bool, in_place: bool
) -> bench.Settings:
    check_limits(timeout, memory)
    given = None if python is None else os.fspath(python)
    return bench.Settings(
        python=given, limits=Limits(seconds=timeout, memory=memory), trusted=trust, in_place=in_place
    )


@contextlib.contextmanager
def _bench(
    subject: Bundle | list[str], settings: bench.Settings, progress: Progress
) -> Iterator[bench.ProgramBench]:
    with tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        if isinstance(subject, Bundle):
            yield bench.of_bundle(subject, settings, scratch, progress)
        else:
            yield bench.of_program(subject, settings, scratch, progress)
