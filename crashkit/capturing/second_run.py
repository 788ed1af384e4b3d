"""Runs a failed program once more, for a frontend whose modules are printed only when asked for.

The program runs out of sight in a scratch copy of its folder, so what it writes there leaves the user's files
alone. The modules count only if this run fails as the first did.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from crashkit import plugins
from crashkit.analysis.oracle import Oracle, ProgramCandidate, dies_alike, fails_alike, limits_for
from crashkit.bundle import RECORD, SOURCES, Bundle
from crashkit.capturing.draft import MARKER
from crashkit.crash import Program
from crashkit.evidence.incident import Incident
from crashkit.evidence.journal import Journal
from crashkit.frontend import NoReplay
from crashkit.language import PrintsModules
from crashkit.run.environments import Progress

MAX_FIRST_RUN_SECONDS = 600.0
MAX_DATA_SIZE = 256 << 20
MAX_DATA_FILES = 2_000

_SLOWDOWN = 4
_SLACK_SECONDS = 120.0


def with_modules(
    bundle: Bundle, incident: Incident, journal: Journal, scratch: Path, progress: Progress
) -> Incident | NoReplay | None:
    """The incident with suspects whose modules lie in `scratch`, or why not. None if there is no call for it."""
    crash, frontend = bundle.crash, plugins.find_frontend(bundle.crash.frontend)
    if not isinstance(frontend, PrintsModules) or incident.journal is None or not incident.suspects:
        return None
    variables = frontend.printing_variables(crash, journal)
    if isinstance(variables, NoReplay):
        return None
    took = (crash.run and crash.run.seconds) or 0
    if crash.rerunnable_program is None:
        return NoReplay("the program cannot be run again")
    if took > MAX_FIRST_RUN_SECONDS:
        return NoReplay(f"the program ran for {took / 60:.0f} minutes, and was not run again to print it")
    progress("Running a copy of the program again, for the IR (Ctrl-C or --no-check skips this)")
    _copy_data(crash.program, scratch / "work")
    oracle = Oracle(
        bundle=bundle,
        interpreter=Path(incident.journal.process.executable),
        limits=limits_for(crash, seconds=_SLOWDOWN * took + _SLACK_SECONDS),
    )
    diagnosis = oracle.observe(ProgramCandidate(bundle.path / SOURCES, variables), scratch)
    again = diagnosis and diagnosis.incident
    if not again or not (fails_alike(crash, again.failure) or dies_alike(crash, again.failure)):
        return NoReplay("a copy of the program did not fail the same way")
    suspects = [each for each in again.suspects if any(file.role == "input" for file in each.files)]
    if not suspects:
        return NoReplay("the compiler printed none before it failed")
    origins = {
        str(scratch / "work" / name): os.path.join(crash.program.root, name) for name in crash.program.files
    }
    return dataclasses.replace(incident, suspects=tuple(each.moved(origins) for each in suspects))


def _copy_data(program: Program, work: Path) -> None:
    """What the program may read on its way to the failure. Its sources come from the bundle."""
    root, room = Path(program.root), MAX_DATA_SIZE
    folders = dict.fromkeys((root / program.cwd, *((root / name).parent for name in program.files)))
    files = (file for folder in folders if folder != Path.home() for file in _files_under(folder))
    for _, file in zip(range(MAX_DATA_FILES), files, strict=False):
        copy = work / Path(os.path.normpath(file)).relative_to(root)
        with contextlib.suppress(OSError):
            if file.is_file() and file.stat().st_size <= room and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)
                copy.chmod(copy.stat().st_mode | 0o200)
                room -= copy.stat().st_size


def _files_under(top: Path) -> Iterator[Path]:
    """The nearest first, less hidden folders, bundles and Python environments."""
    pending = [top]
    for folder in pending:
        with contextlib.suppress(OSError):
            entries = sorted(folder.iterdir())
            if {RECORD, MARKER, "pyvenv.cfg"}.isdisjoint(each.name for each in entries):
                yield from (each for each in entries if each.is_file())
                below = (each for each in entries if each.is_dir() and not each.is_symlink())
                pending += [each for each in below if not each.name.startswith(".")][
                    : MAX_DATA_FILES - len(pending)
                ]
