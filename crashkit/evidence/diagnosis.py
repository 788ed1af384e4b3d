"""Decides what a run failed of.

The incidents that the program did not survive come first: fatal signals and uncaught exceptions. Failing
those, a limit, a process that vanished, an exception that the program caught before it gave up, and last
the log alone. The earliest incident that involves a framework is the one that the record describes.
"""

from __future__ import annotations

import dataclasses
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.crash import Failure, Kind, Limits, Phase
from crashkit.evidence import deaths, exceptions
from crashkit.evidence.incident import Incident, at_work
from crashkit.evidence.journal import Journal, embedded_in, read_journals
from crashkit.language import Evidence
from crashkit.logs.reader import read_log
from crashkit.logs.scan import blocks_of
from crashkit.logs.signature import signature_of
from crashkit.run.plan import Outcome

HANG_SECONDS = 10.0
"""A run that someone stops is a failure only if a compilation had been going on for this long."""

_ASKED_TO_STOP = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)
_MEMORY_AFTERMATH_SECONDS = 6.0
_CLOCK_SLACK_SECONDS = 0.05


@dataclass(frozen=True)
class Diagnosis:
    incident: Incident
    others: tuple[Failure, ...]
    journals: tuple[Journal, ...]

    @property
    def foreign_journal(self) -> Journal | None:
        """That of the failing process's language other than Python, whether it is embedded or not."""
        journal = self.incident.journal
        if journal is None or journal.process.language != "python":
            return journal
        return embedded_in(journal, self.journals)


def diagnose(outcome: Outcome, journal_folder: Path, limits: Limits) -> Diagnosis | None:
    """None for a run that did not fail."""
    ended = time.time()
    foreign = {each: found for each in plugins.languages() if (found := each.journals(journal_folder))}
    journals = [*read_journals(journal_folder), *(each for found in foreign.values() for each in found)]
    stopped = outcome.interrupted or outcome.signal in _ASKED_TO_STOP
    failed = outcome.status != 0 and not stopped
    is_eventful = any(each.events or each.python_stacks or at_work(each) for each in journals)
    if not (failed or is_eventful or any(each.shows_failure(outcome.logs[0]) for each in foreign)):
        return None  # Without reading the logs, which a healthy run should not pay for.
    readings = [read_log(blocks_of(log), plugins.log_rules()) for log in outcome.logs if log.exists()]
    logged = [each for reading in readings for each in reading.failures]
    warned = [each for reading in readings for each in reading.warnings]
    incidents = [*deaths.by_signal(journals, logged, limits), *exceptions.uncaught(journals)]
    incidents = [_blame_oom_killer(each) if outcome.oom_killer_ran else each for each in incidents]
    if outcome.limit == Kind.OUT_OF_MEMORY:
        incidents = _out_of_memory(incidents, journals, limits, ended)
    elif outcome.limit == Kind.TIMEOUT:
        incidents.append(
            _timeout(journals, warned, f"Still running at the time limit of {limits.seconds:g} s")
        )
    elif not failed:
        # A thread or a child may die in the compiler and leave the exit status alone.
        incidents = [each for each in incidents if each.suspects and each.symptom.kind != Kind.PROGRAM_ERROR]
        incidents += _hang(journals, warned, ended) if stopped else []
    elif outcome.status is None:
        message = "crashkit was stopped before the program ended"
        incidents.append(deaths.at_limit(journals, Kind.PROGRAM_ERROR, message))
    elif outcome.signal == signal.SIGKILL or not any(each.involves_framework for each in incidents):
        incidents += _from_weaker_evidence(journals, outcome, logged, is_explained=bool(incidents))
    evidence = Evidence(outcome=outcome, journals=journals, logged=readings[0].failures if readings else ())
    for language in foreign:
        incidents = language.explain(evidence, incidents)
    return _rank(incidents, journals) if incidents else None


def _rank(incidents: list[Incident], journals: Sequence[Journal]) -> Diagnosis:
    ordered = sorted(incidents, key=lambda each: each.time)
    first = next(
        (each for each in ordered if each.suspects and each.symptom.kind != Kind.PROGRAM_ERROR), None
    )
    first = first or next((each for each in ordered if each.involves_framework), ordered[0])
    others: dict[str | None, Failure] = {}
    for each in ordered:
        # A parent that raises because its child died adds nothing.
        if each.involves_framework or each.journal is first.journal:
            others.setdefault(each.failure.signature, each.failure)
    others.pop(first.failure.signature, None)
    return Diagnosis(first, tuple(others.values()), tuple(journals))


def _from_weaker_evidence(
    journals: Sequence[Journal], outcome: Outcome, logged: Sequence[Failure], *, is_explained: bool
) -> list[Incident]:
    if vanished := deaths.unexplained(journals, outcome, logged):
        return [vanished]
    shown = {signature_of(each) for each in logged}
    ended_otherwise = {
        each.folder for each in journals for event, _ in each.events if event.event == "uncaught"
    }
    caught = [
        dataclasses.replace(
            each, notes=("The program caught this exception, and then exited with an error.",)
        )
        for each in exceptions.handled(journals)
        if each.journal is not None
        and each.journal.folder not in ended_otherwise
        and (
            signature_of(each.symptom) in shown
            or each.journal.last_activity <= each.time + _CLOCK_SLACK_SECONDS
        )
    ]
    probed = [each for each in journals if each.process.frontends]
    # With a probe in every process that used a framework, a compiler's error in the log was survived.
    recognised = [
        each for each in logged if each.kind != Kind.PROGRAM_ERROR and not (is_explained and probed)
    ]
    if caught or (is_explained and not recognised):
        return caught
    journal = next(iter(probed or journals), None)
    exited = Failure(kind=Kind.PROGRAM_ERROR, message=f"The program exited with status {outcome.status}")
    return [
        Incident(symptom=each, time=time.time(), journal=journal)
        for each in recognised or logged[-1:] or [exited]
    ]


def _timeout(journals: Sequence[Journal], warned: Sequence[Failure], message: str) -> Incident:
    incident = deaths.at_limit(journals, Kind.TIMEOUT, message)
    alarms = [each for each in warned if each.kind == Kind.TIMEOUT]
    if not alarms or incident.failure.phase != Phase.COMPILE:
        return incident
    symptom = msgspec.structs.replace(
        alarms[-1], message=f"{message}: {alarms[-1].message}", python_stack=incident.symptom.python_stack
    )
    return dataclasses.replace(incident, symptom=symptom)


def _hang(journals: Sequence[Journal], warned: Sequence[Failure], ended: float) -> list[Incident]:
    incident = _timeout(journals, warned, "Stopped from outside in the middle of a long compilation")
    activity = incident.suspects[0].activity if incident.suspects else None
    is_hang = activity and activity.phase == Phase.COMPILE and ended - activity.started >= HANG_SECONDS
    return [incident] if is_hang else []


def _out_of_memory(
    incidents: list[Incident], journals: Sequence[Journal], limits: Limits, ended: float
) -> list[Incident]:
    """Once memory is refused anything may fail in any way, and all of it is the one failure."""
    earlier = [each for each in incidents if each.time < ended - _MEMORY_AFTERMATH_SECONDS]
    aftermath = sorted((each for each in incidents if each not in earlier), key=lambda each: each.time)
    message = f"Reached the memory limit of {(limits.memory or 0) / 2**20:,.0f} MiB"
    incident = next((each for each in aftermath if each.suspects), None) or next(iter(aftermath), None)
    if incident is None or (not incident.suspects and any(map(at_work, journals))):
        return [*earlier, deaths.at_limit(journals, Kind.OUT_OF_MEMORY, message)]
    symptom = msgspec.structs.replace(
        incident.symptom, kind=Kind.OUT_OF_MEMORY, message=f"{message}: {incident.symptom.message}"
    )
    return [*earlier, dataclasses.replace(incident, symptom=symptom)]


def _blame_oom_killer(incident: Incident) -> Incident:
    if incident.symptom.signal != "SIGKILL":
        return incident
    symptom = msgspec.structs.replace(incident.symptom, kind=Kind.OUT_OF_MEMORY, message=deaths.OOM_KILLED)
    return dataclasses.replace(incident, symptom=symptom)
