"""`investigate`: every step that applies to a bundle, in the order of the user's questions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crashkit import api
from crashkit.analysis import bisection, blame, workarounds
from crashkit.api import reports
from crashkit.api import source as source_api
from crashkit.api import workarounds as workarounds_api
from crashkit.api.arguments import PathLike, opened
from crashkit.bundle import Bundle
from crashkit.crash import Kind, Verdict
from crashkit.errors import CrashkitError
from crashkit.investigation.clock import Clock
from crashkit.investigation.steps import Step, StepRecord, number, run_steps
from crashkit.reduce import ir, source
from crashkit.report.fault import Fault, fault_of
from crashkit.report.result import Report
from crashkit.run.environments import Progress, silent

DEFAULT_SECONDS = 900.0
_REPORT_SECONDS = 120.0
_NOT_THE_COMPILER = {
    Kind.USER_ERROR: "the cure is in the program",
    Kind.ENVIRONMENT: "the cure is in the installation",
    Kind.PROGRAM_ERROR: "nothing points at the compiler",
}


@dataclass(frozen=True, kw_only=True)
class Investigation:
    """The result of `investigate`. That of a step is None if the step gave none, and `steps` says why."""

    bundle: Bundle
    fault: Fault
    blame: blame.Blame | None
    ir: ir.Reduction | None
    source: source.SourceReduction | None
    workarounds: workarounds.Workarounds | None
    bisection: bisection.Bisection | None
    report: Report | None
    steps: tuple[StepRecord, ...]
    interrupted: bool


def investigate(
    bundle: Bundle | PathLike | None = None,
    *,
    python: PathLike | None = None,
    julia: PathLike | None = None,
    bisect: bool = False,
    versions: Sequence[str] | None = None,
    jobs: int | None = None,
    time_limit: float = DEFAULT_SECONDS,
    timeout: float | None = None,
    memory: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Investigation:
    """Blame, reduce the IR, find workarounds, reduce the source, bisect if asked to, and write the report.

    The steps share `time_limit`, in seconds, and the report is written even when that is spent. What the bundle
    holds from an earlier run is kept or resumed. A step that fails raises nothing.
    """
    if not 0 <= time_limit < math.inf or (jobs is not None and jobs < 1):
        raise CrashkitError("the time limit must be a number of seconds, and the number of jobs above zero.")
    clock, it = Clock.allowing(time_limit), opened(bundle)
    limits: dict[str, Any] = {"timeout": timeout, "memory": memory, "trust": trust}
    runs: dict[str, Any] = {"python": python, "julia": julia, **limits}
    pointless = _NOT_THE_COMPILER.get(it.crash.kind)
    no_module = pointless or _why_no_module(it, is_other_compiler=bool(python or julia))
    no_program = pointless or (None if it.crash.rerunnable_program else "the bundle has no program to rerun")

    blaming = Step(
        command="blame",
        run=lambda _, progress: api.blame(it, progress=progress, **runs),
        weight=2,
        skipped_because=no_module,
        result=blame.stored(it),
    )
    reducing_ir = Step(
        command="reduce --ir",
        run=lambda seconds, progress: api.reduce_ir(
            it, jobs=jobs, time_limit=seconds, progress=progress, **runs
        ),
        weight=2,
        skipped_because=no_module,
        result=ir.stored(it),
    )
    working_around = Step(
        command="workaround",
        run=lambda seconds, progress: workarounds_api.workaround(
            it, jobs=jobs, time_limit=seconds, progress=progress, **runs
        ),
        weight=3,
        skipped_because=no_module and no_program,
        result=workarounds.stored(it),
    )
    reducing_source = Step(
        command="reduce --source",
        run=lambda seconds, progress: source_api.reduce_source(
            it, jobs=jobs, time_limit=seconds, progress=progress, **runs
        ),
        weight=3,
        skipped_because=no_program,
        result=source.stored(it),
    )
    bisecting = Step(
        command="bisect",
        run=lambda _, progress: api.bisect(it, versions=versions, progress=progress, **limits),
        weight=3,
        skipped_because=no_program
        or (None if bisect or versions else "it downloads releases; ask with --bisect"),
        result=None if versions else bisection.stored(it),
    )
    reporting = Step(
        command="report", run=lambda _, progress: reports.write_report(it, progress=progress), weight=1
    )

    analyses: list[Step[Any]] = [blaming, reducing_ir, working_around, reducing_source, bisecting]
    number([*analyses, reporting])
    went_on = run_steps(analyses, clock, progress)
    went_on &= run_steps([reporting], Clock.allowing(max(clock.left, _REPORT_SECONDS)), progress)
    return Investigation(
        bundle=it,
        fault=fault_of(it),
        blame=blaming.result,
        ir=reducing_ir.result,
        source=reducing_source.result,
        workarounds=working_around.result,
        bisection=bisecting.result,
        report=reporting.result,
        steps=tuple(step.record for step in (*analyses, reporting) if step.record),
        interrupted=not went_on,
    )


def _why_no_module(bundle: Bundle, *, is_other_compiler: bool) -> str | None:
    if bundle.ir() is None:
        return "the bundle has no module"
    if (
        bundle.crash.ir_verdict == Verdict.PASSES
        and not is_other_compiler
        and bundle.crash.kind != Kind.SIGNAL
    ):
        return "the module does not fail without the program"
    return None
