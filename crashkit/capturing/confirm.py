"""Replays a fresh capture once: to check that its module is the guilty one, and to get the compiler's dump.

A healthy run pays for neither. Where several modules were in flight, the replay picks among them.
"""

from __future__ import annotations

import dataclasses
import shutil
import tempfile
import time
from pathlib import Path

import msgspec

from crashkit.analysis.oracle import Judgement, ModuleCandidate, Oracle, dies_alike, limits_for
from crashkit.bundle import DUMP, Bundle
from crashkit.capturing import second_run
from crashkit.capturing.record import blame
from crashkit.crash import Failure, Kind, Phase, Verdict
from crashkit.evidence.diagnosis import Diagnosis
from crashkit.evidence.incident import Incident
from crashkit.frontend import NoReplay
from crashkit.run.environments import Progress

BUDGET_SECONDS = 90.0
DUMP_ONLY_SECONDS = 8.0
"""A hang or a kill for memory is not sat through again. The dump's first files come long before it."""
DUMP_ONLY_MEMORY = 4 << 30


def confirm(bundle: Bundle, diagnosis: Diagnosis, progress: Progress) -> Bundle:
    incident, foreign = diagnosis.incident, diagnosis.foreign_journal
    is_foreign = foreign is not None and foreign.process.language == bundle.crash.frontend
    journal = foreign if is_foreign else incident.journal
    if journal is None:
        return bundle
    interpreter = Path(journal.process.executable)
    if bundle.crash.ir_with_role("input"):
        return _confirm(bundle, incident, interpreter, progress)
    with tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as scratch:
        printed = second_run.with_modules(bundle, incident, journal, Path(scratch).resolve(), progress)
        if printed is None:
            return bundle
        if isinstance(printed, NoReplay):
            return bundle.save(notes=(*bundle.crash.notes, f"The bundle has no IR: {printed.reason}."))
        bundle = blame(bundle, printed, printed.suspects[0])
        return _confirm(bundle, printed, interpreter, progress, was_printed=True)


def _confirm(
    bundle: Bundle, incident: Incident, interpreter: Path, progress: Progress, *, was_printed: bool = False
) -> Bundle:
    """A module that `was_printed` last is known to be the one that the compiler had in hand."""
    deadline = time.monotonic() + BUDGET_SECONDS
    crash = bundle.crash
    unbounded = crash.run is None or crash.run.limits.memory is None
    if crash.kind == Kind.TIMEOUT or (crash.signal == "SIGKILL" and unbounded):
        _replay(bundle, interpreter, progress, DUMP_ONLY_SECONDS, dump_only=True)
        return bundle

    first: Judgement | None = None
    for index, suspect in enumerate(incident.suspects):
        if index:
            if time.monotonic() >= deadline:
                break
            bundle = blame(bundle, incident, suspect)
        judgement = _replay(bundle, interpreter, progress, deadline - time.monotonic())
        first = judgement if index == 0 else first
        if judgement is not None and judgement.failure is not None:
            if judgement.verdict == Verdict.SAME:
                return bundle.save(ir_verdict=Verdict.SAME)
            if was_printed and not index and not judgement.reason and dies_alike(crash, judgement.failure):
                return bundle.save(ir_verdict=Verdict.SAME, ir_failure=judgement.failure)
            if _supplies_last_words(bundle.crash, judgement.failure):
                return _with_last_words(bundle, incident, index, judgement.failure)

    notes = bundle.crash.notes
    if len(incident.suspects) > 1:
        bundle = blame(bundle, incident, incident.suspects[0])
        _replay(bundle, interpreter, progress, DUMP_ONLY_SECONDS, dump_only=True)
        others = ", ".join(dict.fromkeys(str(each.activity.unit) for each in incident.suspects[1:]))
        notes += (
            f"No replay confirmed this computation. It is the likeliest; the others in question: {others}.",
        )
    return bundle.save(ir_verdict=first and first.verdict, notes=notes)


def _replay(
    bundle: Bundle, interpreter: Path, progress: Progress, seconds: float, *, dump_only: bool = False
) -> Judgement | None:
    """None if there is nothing to replay."""
    module, dump = bundle.ir(), bundle.path / DUMP
    shutil.rmtree(dump, ignore_errors=True)
    if module is None or bundle.crash.phase == Phase.LOWER:
        return None
    limits = limits_for(bundle.crash, seconds=max(seconds, 1))
    if dump_only:
        limits = msgspec.structs.replace(
            limits, memory=min(limits.memory or DUMP_ONLY_MEMORY, DUMP_ONLY_MEMORY)
        )
    oracle = Oracle(bundle=bundle, interpreter=interpreter, limits=limits)
    candidate = ModuleCandidate(module, dump)
    with tempfile.TemporaryDirectory(prefix="crashkit-") as scratch:
        replay = oracle.plan_module(candidate, Path(scratch))
    if isinstance(replay, NoReplay) and bundle.crash.phase == Phase.RUN and bundle.crash.environment.target:
        # It cannot be run here, but its dump takes only the compiler.
        compiled = Bundle(bundle.path, msgspec.structs.replace(bundle.crash, phase=Phase.COMPILE))
        _replay(compiled, interpreter, progress, seconds, dump_only=dump_only)
    if isinstance(replay, NoReplay) or (dump_only and not replay.makes_dump):
        return None
    progress(f"Replaying {bundle.crash.unit or 'the module'} to check the capture (Ctrl-C skips this)")
    return oracle.judge(candidate, controlled=True)


def _supplies_last_words(captured: Failure, replayed: Failure) -> bool:
    """An abort's message is lost when a parent swallows the output of its child. The replay has it."""
    return (
        captured.kind == Kind.SIGNAL
        and replayed.kind != Kind.SIGNAL
        and captured.signal == replayed.signal == "SIGABRT"
        and captured.phase == replayed.phase
    )


def _with_last_words(bundle: Bundle, incident: Incident, index: int, words: Failure) -> Bundle:
    symptom = msgspec.structs.replace(
        incident.symptom,
        kind=words.kind,
        message=words.message,
        compiler_location=words.compiler_location,
        pass_=words.pass_,
        operation=words.operation,
    )
    bundle = blame(bundle, dataclasses.replace(incident, symptom=symptom), incident.suspects[index])
    note = "The message comes from the replay: the program's own output did not reach crashkit."
    return bundle.save(ir_verdict=Verdict.SAME, notes=(*bundle.crash.notes, note))
