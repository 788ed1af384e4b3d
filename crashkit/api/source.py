"""`reduce --source`, and plain `reduce`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from crashkit.api.arguments import PathLike, check_search, opened, settings
from crashkit.bundle import Bundle
from crashkit.run.environments import Progress, silent

if TYPE_CHECKING:
    from crashkit.reduce.ir import Reduction
    from crashkit.reduce.source import SourceReduction


def reduce_source(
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
) -> SourceReduction:
    """Shrink the bundle's program while it fails the same way. An earlier reduction in `output` is resumed.

    `time_limit` bounds the search and `timeout` each test, in seconds. `jobs` is by default the number of cores.
    Where candidates cannot be confined, a `CrashkitWarning` says so before the first is run.
    """
    from crashkit.reduce.source import reduction

    check_search(jobs, time_limit)
    return reduction.reduce_source(
        opened(bundle),
        settings(python, julia, timeout, memory, trust),
        output=None if output is None else Path(output),
        jobs=jobs,
        time_limit=time_limit,
        progress=progress,
    )


def combined(ir: Reduction | None, source: SourceReduction | None) -> dict[str, Any]:
    """The object of plain `reduce --json`: the keys of the IR's result if there is one, or else of the source's."""
    both = {"ir": msgspec.to_builtins(ir), "source": msgspec.to_builtins(source)}
    leading = "ir" if source is None or (ir is not None and ir.path) else "source"
    return {**(both[leading] or {}), **both}
