"""The functions of the Python API. They print nothing of their own, and raise `CrashkitError`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crashkit.api.arguments import PathLike, check_limits, check_search, choice, opened, settings
from crashkit.bundle import DEFAULT_FOLDER, Bundle
from crashkit.capturing import capture as capturing
from crashkit.capturing import store
from crashkit.capturing.launch import Request
from crashkit.crash import Limits
from crashkit.errors import CrashkitError
from crashkit.run.environments import Progress, silent

if TYPE_CHECKING:
    from crashkit.analysis.bisection import Bisection
    from crashkit.analysis.blame import Blame
    from crashkit.analysis.replay import Replay
    from crashkit.matrix.known import Known
    from crashkit.reduce.ir import Reduction


def capture(
    program: PathLike | Sequence[PathLike] | None = None,
    *,
    command: Sequence[PathLike] | None = None,
    frontend: str | None = None,
    python: PathLike | None = None,
    julia: PathLike | None = None,
    via: str | None = None,
    output: PathLike | None = None,
    into: PathLike | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    check: bool = True,
    attached: bool = True,
    progress: Progress = silent,
) -> capturing.Capture:
    """Run a program, and keep a bundle if it fails.

    `program` is what would follow the interpreter: a script, or a list such as `["-m", "pytest", "-x"]`.
    `command` is instead any command that starts one. `julia` is a path or a version, and `via="juliacall"` runs a
    Julia program inside Python.
    `output` is the bundle's own folder; `into` is instead one that takes the bundles of many hosts.
    `timeout` is in seconds and `memory` in bytes. With `check`, the captured module is replayed once,
    after a second run of the program if the module takes one.
    An `attached` program shares this process's input and output; the output
    of any other goes to the bundle alone.
    """
    given = command if program is None else program
    words = [given] if isinstance(given, str | os.PathLike) else list(given or ())
    if not words or (program is not None and command is not None):
        raise CrashkitError("give either a program or a command to capture.")
    check_limits(timeout, memory)
    if output is not None and into is not None:
        raise CrashkitError("give either -o, for one bundle, or --into, for a folder of bundles.")
    request = Request(
        words=tuple(os.fspath(word) for word in words),
        is_command=command is not None,
        frontend=frontend,
        python=python,
        choice=choice(julia),
        via=via,
        limits=Limits(seconds=timeout, memory=memory),
    )
    return capturing.capture(
        request,
        output=None if output is None else Path(output),
        into=None if into is None else Path(into),
        attached=attached,
        check=check,
        progress=progress,
    )


def load(path: PathLike | None = None) -> Bundle:
    """Open a bundle, by default the newest under `./crashes/`. It runs nothing from the bundle."""
    return store.load(path)


def bundles(folder: PathLike = DEFAULT_FOLDER) -> list[Bundle]:
    """The bundles in a folder, the newest first."""
    return store.load_all(Path(folder))


def replay(
    bundle: Bundle | PathLike | None = None,
    *,
    python: PathLike | None = None,
    julia: PathLike | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    program: bool = False,
    target: str | None = None,
    progress: Progress = silent,
) -> Replay:
    """Does the bundle still fail the same way, with the recorded versions or with those of `python` or `julia`?

    `program` reruns the program even where the module would do. `target` gives the module to another back end,
    such as `cpu`, `tpu:v5e` or `cuda:sm_80`, which takes no such device. Without `trust`, a bundle from another
    machine raises `UntrustedBundleError` if its code would have to be run or its packages installed.
    """
    from crashkit.analysis import replay as replaying

    if target is not None:
        if program or julia:
            raise CrashkitError(
                "--target tries the module alone, so it goes with neither --program nor --julia."
            )
        from crashkit.analysis.retargeting import replay_on

        return replay_on(opened(bundle), target, settings(python, None, timeout, memory, trust), progress)
    return replaying.replay(
        opened(bundle),
        python=None if python is None else os.fspath(python),
        choice=choice(julia),
        timeout=timeout,
        memory=memory,
        trusted=trust,
        use_program=program,
        progress=progress,
    )


def blame(
    bundle: Bundle | PathLike | None = None,
    *,
    python: PathLike | None = None,
    julia: PathLike | None = None,
    output: PathLike | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Blame:
    """Name the guilty pass, as far as runs of the module show it. Files go to `output`, or into the bundle."""
    from crashkit.analysis import blame as blaming

    return blaming.blame(
        opened(bundle),
        settings(python, julia, timeout, memory, trust),
        output=None if output is None else Path(output),
        progress=progress,
    )


def reduce_ir(
    bundle: Bundle | PathLike | None = None,
    *,
    python: PathLike | None = None,
    julia: PathLike | None = None,
    output: PathLike | None = None,
    jobs: int | None = None,
    time_limit: float | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Reduction:
    """Shrink the bundle's module while it fails the same way. An earlier reduction in `output` is resumed.

    `time_limit` bounds the search and `timeout` each test, in seconds. `jobs` is by default the number of cores.
    """
    from crashkit.reduce import ir

    check_search(jobs, time_limit)
    return ir.reduce_ir(
        opened(bundle),
        settings(python, julia, timeout, memory, trust),
        output=None if output is None else Path(output),
        jobs=jobs,
        time_limit=time_limit,
        progress=progress,
    )


def bisect(
    bundle: Bundle | PathLike | None = None,
    *,
    versions: Sequence[str] | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    restart: bool = False,
    progress: Progress = silent,
) -> Bisection:
    """Find the release that brought the failure and the one that fixed it, among `versions` or all."""
    from crashkit.analysis import bisection

    return bisection.bisect(
        opened(bundle),
        versions=versions,
        timeout=timeout,
        memory=memory,
        trusted=trust,
        restart=restart,
        progress=progress,
    )


def known(bundle: Bundle | PathLike | None = None) -> Known | None:
    """What the corpus knows about the bundle's failure, if it has a case with the same signature."""
    from crashkit.matrix.known import look_up

    return look_up(opened(bundle).crash)
