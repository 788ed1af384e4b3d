"""The checks that need no failing program: of an installation, and of source files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from crashkit.api.arguments import PathLike, check_limits, choice
from crashkit.crash import Limits
from crashkit.errors import CrashkitError
from crashkit.run import interpreters
from crashkit.run.environments import Progress, silent

if TYPE_CHECKING:
    from crashkit.diagnostics.doctor.checkup import Checkup
    from crashkit.diagnostics.scan.scanning import Scan


def doctor(
    *,
    python: PathLike | None = None,
    julia: PathLike | None = None,
    timeout: float | None = None,
    memory: int | None = None,
    progress: Progress = silent,
) -> Checkup:
    """Check an installation: its versions, devices and flags, and each problem with its cure.

    With no interpreter given, it takes the active Python and the Julia on the path. It installs nothing.
    `timeout` (seconds) and `memory` (bytes) bound each trial.
    """
    from crashkit.diagnostics.doctor.checkup import check

    check_limits(timeout, memory)
    given = None if python is None else interpreters.resolve(python)
    return check(given, choice(julia), Limits(seconds=timeout, memory=memory), progress)


def scan(
    paths: PathLike | Sequence[PathLike] = ".",
    *,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> Scan:
    """Check Python files and notebooks for pitfalls, without running them. A folder stands for those in it.

    `select` and `ignore` take rules by name, by code or by the start of a code. `exclude` takes patterns for
    files and folders. A file that does not parse is listed in `skipped`.
    """
    from crashkit.diagnostics.scan import scanning

    def listed(given: PathLike | Sequence[PathLike]) -> list[str]:
        return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]

    if not (given := listed(paths)):
        raise CrashkitError("give a file or a folder to scan.")
    return scanning.scan(given, select=listed(select), ignore=listed(ignore), exclude=listed(exclude))
