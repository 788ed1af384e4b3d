"""Chooses the files of a bundle that may be sent. Whatever is not known to be crashkit's stays behind."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from crashkit import bundle as names
from crashkit.bundle import Bundle
from crashkit.capturing.draft import PYTEST_GUARD
from crashkit.errors import CrashkitError
from crashkit.reduce.source.record import FOLDER as REDUCED_SOURCE
from crashkit.reduce.source.record import RECORD as SOURCE_RECORD
from crashkit.report.result import Omission
from crashkit.report.steps import Steps

WITH_SOURCE = "--with-source"
WITH_CONSTANTS = "--with-constants"
WITH_INPUTS = "--with-inputs"

_INPUTS = "inputs.npz"
_WHOLE = (names.DUMP, names.PROJECT, names.BLAME, names.ISOLATED)
_ALONE = (names.SYSTEM_INFORMATION, names.BISECTION)


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the user asks to have in the archive although it would stay out."""

    source: bool = False
    constants: bool = False
    inputs: bool = False


@dataclass
class Selection:
    files: dict[str, Path] = field(default_factory=dict)
    """By their paths in the bundle."""
    sources: dict[str, Path] = field(default_factory=dict)
    """The user's own, whether or not they are among `files`."""
    left_out: list[Omission] = field(default_factory=list)

    def omit(self, what: str, why: str, flag: str | None = None) -> None:
        if (omission := Omission(what, why, flag)) not in self.left_out:
            self.left_out.append(omission)


def select(bundle: Bundle, steps: Steps, wishes: Wishes, *, output: Path) -> Selection:
    crash, chosen = bundle.crash, Selection()
    named = [*(each.path for each in crash.ir), *crash.logs, *_ALONE]
    files = dict(filter(None, (inside(bundle, each) for each in named)))
    chosen.sources = dict(
        each
        for name in (crash.program.files if crash.program else ())
        if (each := inside(bundle, f"{names.SOURCES}/{name}")) and each[0].startswith(f"{names.SOURCES}/")
    )
    reduced = {os.path.realpath(each) for each in (steps.program.files if steps.program else ())}
    for name, path in _walk(bundle.path, output):
        parts = PurePosixPath(name).parts
        if name in files or name in chosen.sources or name in (names.RECORD, PYTEST_GUARD):
            continue
        if path.is_symlink() or not path.is_file():
            if parts[0] != names.WORKAROUNDS:
                chosen.omit(name, "it is not a plain file")
        elif _is_result(parts) or (name.startswith(REDUCED_SOURCE) and os.path.realpath(path) in reduced):
            files[name] = path
        elif parts[0] == names.WORKAROUNDS:
            chosen.omit(
                f"{names.WORKAROUNDS}/*/", "patched copies of your program, for which the diffs stand"
            )
        elif parts[0] == names.REDUCED and parts[1].startswith("other-"):
            chosen.omit(f"{parts[0]}/{parts[1]}/", "another crash, which `crashkit report` can take alone")
        elif parts[0] not in (names.REDUCED, names.SOURCES):
            chosen.omit(parts[0] + "/" * (len(parts) > 1), "crashkit did not write it")

    if wishes.source or not steps.has_reproducer:
        files |= chosen.sources
        files |= dict(filter(None, [inside(bundle, PYTEST_GUARD)]))
    elif chosen.sources:
        chosen.omit("your full source", "there is a reduced reproducer", WITH_SOURCE)
    recorded = {each.path for each in crash.ir if each.role == "inputs"}
    for name, path in sorted(files.items()):
        if (path.name == _INPUTS or name in recorded) and not wishes.inputs:
            chosen.omit(_INPUTS, "the data that your program computed on", WITH_INPUTS)
        elif name != names.RECORD:
            chosen.files[name] = path
    return chosen


def is_inputs(name: str) -> bool:
    return PurePosixPath(name).name == _INPUTS


def inside(bundle: Bundle, relative: str) -> tuple[str, Path] | None:
    """A file that the record names, with its plain path in the bundle. None if it is gone or lies outside."""
    try:
        name = os.path.normpath(relative)
        return None if name.startswith(("..", "/")) else (name, bundle.file(name))
    except (CrashkitError, OSError, ValueError):
        return None


def _is_result(parts: tuple[str, ...]) -> bool:
    if parts[0] == names.WORKAROUNDS:
        return len(parts) == 2 and parts[1].endswith((".json", ".diff"))
    if parts[0] == names.REDUCED:
        is_own_file = len(parts) == 2 and not parts[1].endswith(".seal")
        return is_own_file or "/".join(parts) == f"{REDUCED_SOURCE}/{SOURCE_RECORD}"
    return parts[0] in _WHOLE and len(parts) > 1


def _walk(folder: Path, output: Path) -> Iterator[tuple[str, Path]]:
    """Follows no link, and skips reports and the drafts of atomic writes."""
    skipped = {os.path.realpath(output), os.path.join(os.path.realpath(folder), names.REPORT)}
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = sorted(
            name
            for name in folders
            if name != "__pycache__" and os.path.realpath(Path(parent, name)) not in skipped
        )
        for name in sorted([*files, *links]):
            if not name.startswith("."):
                yield Path(parent, name).relative_to(folder).as_posix(), Path(parent, name)
