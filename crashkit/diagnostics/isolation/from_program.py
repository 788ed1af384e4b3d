"""Runs a program with its computations recorded, and isolates whatever goes wrong in them."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.analysis.targets import Target
from crashkit.analysis.workbench import NoModuleError
from crashkit.bundle import RECORD
from crashkit.capturing import capture
from crashkit.capturing.draft import JOURNAL, Draft
from crashkit.capturing.launch import Request, plan_launch
from crashkit.capturing.record import write_record
from crashkit.crash import Environment, Kind, Phase, Run
from crashkit.diagnostics.isolation.crashes import isolate_crash
from crashkit.diagnostics.isolation.job import Choices, Job, isolating_frontends, open_job
from crashkit.diagnostics.isolation.record import Isolation
from crashkit.diagnostics.isolation.wrong_results import failure_of
from crashkit.errors import CrashkitError
from crashkit.evidence.diagnosis import Diagnosis, diagnose
from crashkit.evidence.incident import Incident
from crashkit.evidence.journal import Journal, read_journals
from crashkit.evidence.session import ProbeSession
from crashkit.probe.privacy import redact_arguments
from crashkit.run import interpreters
from crashkit.run.environments import Progress
from crashkit.run.plan import Outcome, RunPlan
from crashkit.run.supervisor import DETACHED_LOG, effective_limits, run_detached


def isolate_program(request: Request, choices: Choices, progress: Progress) -> Isolation:
    plan = plan_launch(request, progress)
    frontend = plugins.find_frontend(plan.language) or next(iter(isolating_frontends()), None)
    if frontend is None:
        raise CrashkitError("no installed plugin can compare the results of a program.")
    with open_job(frontend, choices, progress) as job:
        run = Run(command=tuple(redact_arguments(plan.command)), limits=effective_limits(request.limits))
        draft = Draft.create(choices.output, request.label, run, None)
        try:
            return _isolate(job, plan, draft)
        except BaseException:
            if not (draft.path / RECORD).exists():
                draft.discard()
            raise
        finally:
            draft.abandon()


def _isolate(job: Job, plan: RunPlan, draft: Draft) -> Isolation:
    settled = job.frontend.rerun_variables(job.isolator.local_environment(_packages(plan)))
    plan = dataclasses.replace(plan, variables={**plan.variables, **job.recording_variables(), **settled})
    session = ProbeSession(draft.path / JOURNAL)
    job.progress("Running the program, and recording its computations (Ctrl-C goes on to compare them)")
    try:
        outcome = run_detached(session.instrument(plan), draft.path, session)
    except KeyboardInterrupt:
        outcome = Outcome(status=128 + signal.SIGINT, interrupted=True, logs=(draft.path / DETACHED_LOG,))
    diagnosis = diagnose(outcome, session.folder, draft.start.run.limits)
    if diagnosis is not None and _is_crash(job, diagnosis):
        bundle = capture.complete(draft, diagnosis, outcome, True, job.progress)
        try:
            result = isolate_crash(bundle, job.choices.settings, output=None, progress=job.progress)
        except NoModuleError as error:
            result = Isolation(bundle=str(bundle.path), notes=(f"The compiler failed, but {error}.",))
        return msgspec.structs.replace(result, status=outcome.status)

    journals = [each for each in read_journals(session.folder) if job.frontend.name in each.process.frontends]
    journal = next((each for each in journals if "devices" in each.process.facts), None)
    notes = tuple(dict.fromkeys(_notes(job, outcome, diagnosis, journals)))
    if journal is None:
        draft.discard()
        return Isolation(runners=job.runners, status=outcome.status, notes=notes)
    interpreter = Path(journal.process.executable)
    comparisons, result = job.compare(interpreter, Environment(devices=journal.process.facts["devices"]))
    result = msgspec.structs.replace(result, status=outcome.status, notes=(*notes, *result.notes))
    if not result.findings:
        draft.discard()
        return result

    pid = next(each.pid for each in comparisons if result.findings[0] in each.findings)
    journal = next((each for each in journals if each.process.pid == pid), journal)
    incident = Incident(
        symptom=failure_of(result.findings[0], job.frontend.name), time=time.time(), journal=journal
    )
    draft.make_room()
    bundle = write_record(
        draft, Diagnosis(incident, (), tuple(read_journals(session.folder))), outcome, with_sources=True
    )
    crash = bundle.crash

    def users_own(variables: dict[str, str]) -> dict[str, str]:
        return {
            name: value
            for name, value in variables.items()
            if settled.get(name) != value or name in os.environ
        }

    bundle = bundle.save(
        frontend=job.frontend.name,
        environment=msgspec.structs.replace(
            crash.environment, variables=users_own(crash.environment.variables)
        ),
        program=crash.program
        and msgspec.structs.replace(crash.program, variables=users_own(crash.program.variables)),
    )
    return job.finish(draft, bundle, result, interpreter, is_own=True)


def _packages(plan: RunPlan) -> dict[str, str]:
    """Those of the program's Python. A command is likely to start the active one."""
    first = Path(plan.command[0])
    for interpreter in (
        [first] if first.name.startswith("python") and first.is_file() else interpreters.active()
    ):
        with contextlib.suppress(CrashkitError):
            return Target.of(interpreter).versions
    return {}


def _is_crash(job: Job, diagnosis: Diagnosis) -> bool:
    """A program that is stopped at a limit while it runs has only been cut short."""
    failure = diagnosis.incident.failure
    is_cut_short = failure.kind == Kind.TIMEOUT and failure.phase != Phase.COMPILE
    return (
        failure.frontend == job.frontend.name
        and failure.kind not in (Kind.PROGRAM_ERROR, Kind.USER_ERROR)
        and any(each.files for each in diagnosis.incident.suspects)
        and not is_cut_short
    )


def _notes(
    job: Job, outcome: Outcome, diagnosis: Diagnosis | None, journals: Sequence[Journal]
) -> Iterator[str]:
    if outcome.limit is not None or outcome.interrupted:
        yield "The program was stopped before its end. What it had run by then was compared."
    elif diagnosis is not None:
        yield f"The program failed: {diagnosis.incident.failure.message.strip().splitlines()[0][:200]}"
    for journal in journals:
        yield from journal.process.notes
        for name in journal.process.frontends:
            if job.frontend.name in plugins.frontend(name).builds_on:
                yield (
                    f"What {name} compiles by itself was not compared, only what {job.frontend.name} ran. "
                    "`crashkit capture` and `crashkit reduce --source` shrink a program that checks its own result."
                )
