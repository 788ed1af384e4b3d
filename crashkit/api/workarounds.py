"""`workaround`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from crashkit.api.arguments import PathLike, check_search, opened, settings
from crashkit.bundle import REDUCED, Bundle
from crashkit.errors import CrashkitError
from crashkit.run.environments import Progress, silent

if TYPE_CHECKING:
    from crashkit.analysis.workarounds import Workarounds
    from crashkit.analysis.workbench import Settings

MAX_REDUCTION_SECONDS = 300.0


def workaround(
    bundle: Bundle | PathLike | None = None,
    *,
    python: PathLike | None = None,
    julia: PathLike | None = None,
    output: PathLike | None = None,
    jobs: int | None = None,
    time_limit: float | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    download: bool = False,
    restart: bool = False,
    trust: bool = False,
    progress: Progress = silent,
) -> Workarounds:
    """Try changes on a copy of the bundle's program, and return those that were seen to work and those that did not.

    `time_limit` bounds the search and `timeout` each run, in seconds. What an earlier search has settled is
    kept, unless `restart` is set or an interpreter or a limit on runs is given.
    Other releases are tried if they are here already, and installed only with `download`.
    """
    from crashkit.analysis.workarounds import session
    from crashkit.analysis.workarounds.other_releases import Hints
    from crashkit.matrix.known import look_up

    check_search(jobs, time_limit)
    found, chosen = opened(bundle), settings(python, julia, timeout, memory, trust)
    elsewhere = None if output is None else Path(output)
    known = look_up(found.crash)
    request = session.Request(
        settings=chosen,
        output=elsewhere,
        jobs=jobs,
        time_limit=time_limit,
        download=download,
        restart=restart,
        hints=Hints(fixed_in=known.fixed_in, affected=known.affected) if known else Hints(),
        reduced=lambda seconds: _reduced(found, chosen, elsewhere, jobs, seconds, progress),
    )
    return session.search(found, request, progress)


def _reduced(
    bundle: Bundle,
    chosen: Settings,
    output: Path | None,
    jobs: int | None,
    seconds: float | None,
    progress: Progress,
) -> str | None:
    """The reduced module with its locations: the bundle's own, or else that of a reduction made now."""
    from crashkit.analysis.results import ResultFolder
    from crashkit.reduce import ir
    from crashkit.reduce.mlir.search import CHECKPOINT

    reduction = ir.stored(bundle)
    if reduction is None:
        limit = min(seconds or MAX_REDUCTION_SECONDS, MAX_REDUCTION_SECONDS)
        folder = output and output / REDUCED
        try:
            reduction = ir.reduce_ir(
                bundle, chosen, output=folder, jobs=jobs, time_limit=limit, progress=progress
            )
        except CrashkitError:
            return None
        if reduction.ended == "interrupted":
            raise KeyboardInterrupt
    return reduction.path and ResultFolder(Path(reduction.path).parent).read(CHECKPOINT)
