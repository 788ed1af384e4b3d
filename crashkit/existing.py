"""The Python API for what people already have: logs, dumps and bundles. It prints nothing."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from crashkit import plugins
from crashkit.analysis.group import Grouping, Skipped, groups_of
from crashkit.bundle import RECORD
from crashkit.capturing import from_log, packed, store
from crashkit.capturing.draft import is_draft
from crashkit.capturing.from_log import Imported
from crashkit.crash import Failure
from crashkit.errors import CrashkitError
from crashkit.run.environments import Progress, silent

PathLike = str | os.PathLike[str]


def capture_log(
    log: PathLike | BinaryIO, *, frontend: str | None = None, output: PathLike | None = None
) -> Imported:
    """Make a bundle of a log: a file, or a binary stream. There is none if the log shows no failure."""
    if frontend is not None:
        plugins.frontend(frontend)
    return from_log.capture_log(_source(log), frontend=frontend, output=_optional(output))


def capture_dump(
    dump: PathLike,
    *,
    log: PathLike | BinaryIO | None = None,
    frontend: str | None = None,
    python: PathLike | None = None,
    output: PathLike | None = None,
    check: bool = True,
    progress: Progress = silent,
) -> Imported:
    """Make a bundle of the module that failed in a dump: a folder or an archive. There is none if all finished.

    With `check`, the module is compiled once, by `python` or the active interpreter, to learn how it fails.
    The `log` of the same run tells that too.
    """
    from crashkit.capturing import from_dump

    with contextlib.nullcontext() if log is None else from_log.given_log(_source(log), frontend) as given:
        return from_dump.capture_dump(
            Path(dump),
            log=given,
            frontend=frontend,
            python=None if python is None else os.fspath(python),
            output=_optional(output),
            check=check,
            progress=progress,
        )


def group(paths: Iterable[PathLike]) -> Grouping:
    """Sort bundles and logs by signature. A folder that is no bundle stands for the bundles and logs in it."""
    given = [os.fspath(each) for each in ([paths] if isinstance(paths, str) else paths)]
    if missing := [path for path in given if not os.path.exists(path)]:
        raise CrashkitError(f"no such bundle or log: {missing[0]}.")
    failures: list[tuple[str, Failure]] = []
    healthy, unreadable = [], []
    for path in dict.fromkeys(member for each in given for member in _members(each)):
        try:
            failure = _failure_in(Path(path))
        except CrashkitError as error:
            unreadable.append(Skipped(path, str(error)))
            continue
        if failure is None:
            healthy.append(path)
        else:
            failures.append((path, failure))
    if unreadable and not failures and not healthy:
        raise CrashkitError(unreadable[0].reason)
    return Grouping(groups=groups_of(failures), no_failure=tuple(healthy), unreadable=tuple(unreadable))


def _source(log: PathLike | BinaryIO) -> Path | BinaryIO:
    return Path(log) if isinstance(log, str | os.PathLike) else log


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _is_bundle(path: Path) -> bool:
    return path.name == RECORD or (path.is_dir() and ((path / RECORD).exists() or is_draft(path)))


def _members(path: str) -> Iterator[str]:
    if not os.path.isdir(path) or _is_bundle(Path(path)):
        yield path
        return
    for parent, folders, files in os.walk(path):
        bundles = sorted(name for name in folders if _is_bundle(Path(parent, name)))
        folders[:] = sorted(name for name in folders if name not in bundles and not name.startswith("."))
        logs = sorted(name for name in files if not name.startswith(".") and Path(parent, name).is_file())
        yield from (os.path.join(parent, name) for name in (*bundles, *logs))


def _failure_in(path: Path) -> Failure | None:
    if _is_bundle(path):
        return store.load(path).crash
    if packed.is_packed(path):
        return packed.record_in(path)
    with from_log.given_log(path, None) as log:
        return next(iter(log.findings.failures), None)
