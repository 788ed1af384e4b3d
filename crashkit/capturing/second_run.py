"""Runs a failed program once more, for a frontend whose modules are printed only when asked for.

The program runs out of sight in a scratch copy of its folder, so what it writes there leaves the user's files
alone. The modules count only if this run fails as the first did.
"""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path

from crashkit import plugins
from crashkit.analysis import user_data
from crashkit.analysis.oracle import Oracle, ProgramCandidate, dies_alike, fails_alike, limits_for
from crashkit.bundle import SOURCES, Bundle
from crashkit.evidence.incident import Incident
from crashkit.evidence.journal import Journal
from crashkit.frontend import NoReplay
from crashkit.language import PrintsModules
from crashkit.run.environments import Progress

MAX_FIRST_RUN_SECONDS = 600.0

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
    user_data.lend(bundle, crash.rerunnable_program, scratch / "work", may_link=False)  # It has no seal yet.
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
