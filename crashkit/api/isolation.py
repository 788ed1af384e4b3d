"""`isolate` in the Python API."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crashkit.api.arguments import PathLike, opened, settings
from crashkit.bundle import Bundle
from crashkit.capturing.launch import Request
from crashkit.crash import Limits
from crashkit.errors import CrashkitError
from crashkit.run.environments import Progress, silent

if TYPE_CHECKING:
    from crashkit.diagnostics.isolation import Isolation


def isolate(
    program: PathLike | Sequence[PathLike] | None = None,
    *,
    command: Sequence[PathLike] | None = None,
    bundle: Bundle | PathLike | None = None,
    python: PathLike | None = None,
    runner: str | None = None,
    reference: str | None = None,
    input_limit: int | None = None,
    output: PathLike | None = None,
    time_limit: float | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Isolation:
    """Find the operations on which `runner` and `reference` disagree, or which crash the compiler alone.

    `program` and `command` are those of `capture`. With neither, it takes `bundle`, by default the newest.
    `input_limit` bounds the recorded inputs, in bytes. `timeout` bounds the program and `time_limit` the
    comparison, in seconds. Wrong numbers make a `miscompile` bundle, in `output` or under `./crashes/`.
    """
    from crashkit.diagnostics.isolation.from_bundle import isolate_bundle
    from crashkit.diagnostics.isolation.from_program import isolate_program
    from crashkit.diagnostics.isolation.job import DEFAULT_INPUT_LIMIT, Choices

    given = command if program is None else program
    words = [given] if isinstance(given, str | os.PathLike) else list(given or ())
    if sum(each is not None for each in (program, command, bundle)) > 1 or (given is not None and not words):
        raise CrashkitError("give one program, command or bundle to isolate.")
    if any(limit is not None and not limit > 0 for limit in (input_limit, time_limit, timeout, memory)):
        raise CrashkitError("a limit on time, memory or inputs must be above zero.")
    choices = Choices(
        settings=settings(python, None, timeout, memory, trust),
        runner=runner,
        reference=reference,
        input_limit=input_limit or DEFAULT_INPUT_LIMIT,
        time_limit=time_limit,
        output=None if output is None else Path(output),
    )
    if given is None:
        return isolate_bundle(opened(bundle), choices, progress)
    request = Request(
        words=tuple(os.fspath(word) for word in words),
        is_command=command is not None,
        python=python,
        limits=Limits(seconds=timeout, memory=memory),
    )
    return isolate_program(request, choices, progress)
