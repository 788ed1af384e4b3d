"""Runs a project in a scratch copy, confined, in a fresh process or in a fork, and asks the oracle."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
import shutil
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crashkit.abilities.source import NOTES, Project
from crashkit.analysis import user_data
from crashkit.analysis.oracle import Judgement, Oracle
from crashkit.analysis.rerun import plan_rerun, rerunnable
from crashkit.bundle import Bundle
from crashkit.crash import Failure, Kind, Phase, Verdict
from crashkit.evidence.diagnosis import diagnose
from crashkit.evidence.incident import Incident, at_work
from crashkit.evidence.journal import read_journals
from crashkit.evidence.session import STARTUP, ProbeSession
from crashkit.reduce.source.forks import Changes, Stations, Warmth
from crashkit.reduce.source.hints import Hints
from crashkit.reduce.source.reports import Event, Run, records_in, text_in
from crashkit.reduce.source.watching import CancelledError, LastWords, Watcher
from crashkit.run import confinement
from crashkit.run.plan import Confinement, Outcome, RunPlan
from crashkit.run.supervisor import DETACHED_LOG, effective_limits, environment_of, run_detached

_REPORT, _NOTES, _JOB = "report", "notes", "job.json"
_MAX_MODULE = 32 << 20


@dataclass(frozen=True, kw_only=True)
class Manner:
    """How to run a project."""

    seconds: float | None = None
    """By default, the oracle's limit."""
    is_bare: bool = False
    """Start it as people will, with nothing of the reduction's around it."""
    warmth: Warmth | None = None
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict)
    failing_unit: str | None = None
    survived: int | None = None
    """How often the best one got through that unit. A run that does so once more is stopped, and passes."""
    takes_notes: bool = False


class Runner:
    """Safe to use from several threads."""

    def __init__(self, oracle: Oracle, hints: Hints, folder: Path, *, is_python: bool) -> None:
        self.oracle, self.hints, self._folder, self._is_python = oracle, hints, folder, is_python
        self.cancelled = threading.Event()
        self.runs = 0
        self._serials = itertools.count()
        self._lock = threading.Lock()
        self._caches = folder / "caches"
        self._stations = Stations(oracle, folder, self._caches, self._new_folder)
        self._changes: Changes | None = None

    def run(self, project: Project, manner: Manner) -> Run:
        if self.cancelled.is_set():
            raise CancelledError
        with self._lock:
            self.runs += 1
        options = python_options(project.arguments)[0]
        if not self._is_python:
            manner = dataclasses.replace(manner, is_bare=True)
        if manner.warmth and not manner.is_bare and not set(options) - {"-u", "-B"}:
            changes = manner.warmth.changes if self._changes is None else self._changes
            for _ in range(2):
                run = self._attempt(project, manner, changes)
                if not (misfits := run.all("misfit")):
                    self._changes = changes if run.is_same else self._changes
                    return run
                changes = misfits[0].variables
        return self._attempt(project, manner, None)

    def close(self) -> None:
        self._stations.close()

    def _new_folder(self) -> Path:
        folder = self._folder / str(next(self._serials))
        folder.mkdir()
        return folder

    def _attempt(self, project: Project, manner: Manner, changes: Changes | None) -> Run:
        """In a fork if there are `changes` to start its worker with."""
        scratch = self._new_folder()
        try:
            plan = self._plan(project, manner, scratch)
            if manner.warmth is None or changes is None:
                return self._fresh(plan, manner, scratch)
            return self._forked(plan, manner, scratch, manner.warmth, changes)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _plan(self, project: Project, manner: Manner, scratch: Path) -> RunPlan:
        bundle, work = self.oracle.bundle, scratch / "work"
        write_files(project, work)
        if project.sees_data:
            user_data.lend(bundle, rerunnable(bundle), work, may_link=confinement.enforcement().files)
        program = msgspec.structs.replace(
            rerunnable(bundle),
            files=(),
            cwd=project.cwd,
            search_path=project.search_path,
            arguments=project.arguments,
            variables=dict(project.variables),
        )
        unsealed = Bundle(bundle.path, msgspec.structs.replace(bundle.crash, program=program, seal=None))
        plan = plan_rerun(unsealed, work, self.oracle.interpreter, work)
        limits = self.oracle.limits
        return dataclasses.replace(
            plan,
            variables={**plan.variables, **manner.variables},
            limits=msgspec.structs.replace(limits, seconds=manner.seconds or limits.seconds),
            confinement=Confinement(scratch, self._caches),
        )

    def _fresh(self, plan: RunPlan, manner: Manner, scratch: Path) -> Run:
        session = ProbeSession(scratch / "journal")
        if not manner.is_bare:
            plan = self._launching(plan, manner, scratch, {"imported_under": None, "restored": {}})
        variables = {**self.oracle.variables_for(plan, scratch), **self._for_notes(manner, scratch)}
        plan = session.instrument(dataclasses.replace(plan, variables=variables))
        return self._judged(
            run_detached(plan, scratch, Watcher(self.cancelled, self.oracle.bundle.crash.kind, session)),
            plan,
            manner,
            scratch,
            session,
        )

    def _forked(self, plan: RunPlan, manner: Manner, scratch: Path, warmth: Warmth, changes: Changes) -> Run:
        log = scratch / DETACHED_LOG
        words = LastWords(
            log, None if manner.takes_notes else self.hints.own.last_words, self.oracle.bundle.crash
        )
        with self._stations.taken(plan, warmth, changes) as station:
            station.clear()
            start = environment_of(station.variables)
            restored = {name: start.get(name) for name in changes}
            details = {"imported_under": changes, "restored": restored, "gates": sorted(warmth.gates)}
            search_path = os.pathsep.join(filter(None, (str(STARTUP), plan.variables.get("PYTHONPATH"))))
            launching = self._launching(plan, manner, scratch, details)
            plan = dataclasses.replace(
                launching,
                command=(launching.command[0], *launching.command[-2:]),
                variables={"PYTHONPATH": search_path, **self._for_notes(manner, scratch)},
                confinement=Confinement(scratch, self._caches, (station.folder,)),
            )
            watcher = Watcher(self.cancelled, self.oracle.bundle.crash.kind, station.session)
            outcome = station.worker.run(
                plan, log, watcher, lambda: self.cancelled.is_set() or bool(words.look())
            )
            return self._judged(outcome, plan, manner, scratch, station.session, words.look())

    def _for_notes(self, manner: Manner, scratch: Path) -> dict[str, str]:
        mocks = os.pathsep.join(map(str, self.hints.probes))
        return {NOTES: str(scratch / _NOTES), "CRASHKIT_MOCKS": mocks} if manner.takes_notes else {}

    def _launching(
        self, plan: RunPlan, manner: Manner, scratch: Path, details: Mapping[str, object]
    ) -> RunPlan:
        """The plan with `crashkit.probe.source.candidate` between the interpreter and the program."""
        crash = self.oracle.bundle.crash
        options, words = python_options(plan.command[1:])
        is_countable = crash.phase != Phase.RUN or self.hints.own.is_run_awaited
        job = {
            "arguments": words,
            "search_path": [
                each for each in (plan.variables.get("PYTHONPATH") or "").split(os.pathsep) if each
            ],
            "report": str(scratch / _REPORT),
            "session": f"{self._folder}{os.sep}",
            "scratch": f"{scratch}{os.sep}",
            "root": f"{scratch / 'work'}{os.sep}",
            "frameworks": self.hints.frameworks,
            "describes_errors": crash.kind == Kind.PROGRAM_ERROR,
            "counted_phase": crash.phase if is_countable else None,
            "failing_unit": manner.failing_unit,
            "survived": manner.survived,
            **details,
        }
        (scratch / _JOB).write_text(json.dumps(job))
        command = (plan.command[0], *options, str(STARTUP / "candidate.py"), str(scratch / _JOB))
        return dataclasses.replace(plan, command=command)

    def _judged(
        self,
        outcome: Outcome,
        plan: RunPlan,
        manner: Manner,
        scratch: Path,
        session: ProbeSession,
        told: Failure | None = None,
    ) -> Run:
        ended = time.time()
        if self.cancelled.is_set():
            raise CancelledError
        events = None if manner.is_bare else tuple(records_in(text_in(scratch / _REPORT), Event))
        incident = None
        if told is not None:
            journal = next((each for each in read_journals(session.folder) if at_work(each)), None)
            suspects = tuple(at_work(journal)) if journal else ()
            incident = Incident(symptom=told, time=ended, journal=journal, suspects=suspects)
            judgement = Judgement(Verdict.SAME, incident.failure)
        elif any(each.event in ("past", "misfit") for each in events or ()):
            judgement = Judgement(Verdict.PASSES)
        else:
            diagnosis = diagnose(outcome, session.folder, effective_limits(plan.limits))
            incident = diagnosis.incident if diagnosis else None
            judgement = self.oracle.compare(diagnosis, scratch, None)
        run = Run(
            judgement=judgement,
            seconds=outcome.seconds or 0.0,
            root=scratch / "work",
            events=events,
            notes=text_in(scratch / _NOTES),
        )
        if not run.is_same or incident is None or not incident.suspects:
            return run
        suspect = incident.suspects[0]
        for file in suspect.files:
            if file.role == "input" and file.size <= _MAX_MODULE:
                file.copy_to(copy := self._folder / f"{scratch.name}.module")
                run = dataclasses.replace(run, module=text_in(copy))
                copy.unlink()
        return dataclasses.replace(run, seconds_in_step=ended - suspect.activity.started)


def write_files(project: Project, root: Path) -> None:
    (root / project.cwd).mkdir(parents=True, exist_ok=True)
    for name, text in project.files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode(errors="surrogateescape"))


def python_options(arguments: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The interpreter's own options, and the rest."""
    index = 0
    while (
        index < len(arguments) and arguments[index].startswith("-") and arguments[index] not in ("-m", "-c")
    ):
        index += 2 if arguments[index] in ("-W", "-X") else 1
    return arguments[:index], arguments[index:]
