"""Incidents from Python exceptions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.crash import Failure, Kind, Location, Phase
from crashkit.evidence import symbols
from crashkit.evidence.incident import Incident, in_background
from crashkit.evidence.journal import Event, Journal, RaisedException, Suspect, locations
from crashkit.logs.frames import pass_in
from crashkit.logs.locations import is_users
from crashkit.logs.reader import MAX_MESSAGE, read_failures

_BUG_TYPES = ("AssertionError", "KeyError", "IndexError", "AttributeError", "UnboundLocalError", "NameError")
_DISTINCTIVE_LENGTH = 24


def uncaught(journals: Sequence[Journal]) -> list[Incident]:
    """The exceptions that ended a program, a thread, a worker or a test."""
    raised = _raised_in_activities(journals)
    incidents = []
    for journal in journals:
        for event, _ in journal.events:
            if event.event == "uncaught":
                # By text, because an exception loses its identity on the way out of a worker process.
                earlier = [
                    each for each in raised if each[0].time <= event.time and _is_behind(each[0], event)
                ]
                _, origin, suspect = earlier[-1] if earlier else (event, journal, None)
                time = earlier[-1][0].time if earlier else event.time
                incidents.append(_incident(event, time, origin, suspect))
    return incidents


def handled(journals: Sequence[Journal]) -> list[Incident]:
    """The exceptions that left an activity, whatever became of them."""
    return [
        _incident(event, event.time, journal, suspect)
        for event, journal, suspect in _raised_in_activities(journals)
    ]


def _raised_in_activities(journals: Sequence[Journal]) -> list[tuple[Event, Journal, Suspect]]:
    found = [
        (event, journal, Suspect(event.activity, files))
        for journal in journals
        for event, files in journal.events
        if event.activity is not None and event.exceptions
    ]
    return sorted(found, key=lambda each: each[0].time)


def _is_behind(raised: Event, uncaught: Event) -> bool:
    cause = raised.exceptions[0]
    distinctive = len(cause.message) >= _DISTINCTIVE_LENGTH
    return any(
        link.text == cause.text or (distinctive and cause.message in link.message)
        for link in uncaught.exceptions
    )


def _incident(event: Event, time: float, journal: Journal, suspect: Suspect | None) -> Incident:
    failure = _symptom(event.exceptions, journal, suspect.activity.phase if suspect else None)
    if failure.frames:
        frames = symbols.name_frames(failure.frames, Path(journal.process.executable).parent)
        failure = msgspec.structs.replace(failure, frames=frames, pass_=failure.pass_ or pass_in(frames))
    suspects = [suspect] if suspect else []
    if (
        suspect is None
        and failure.phase in (None, Phase.RUN)
        and failure.frontend
        and failure.kind != Kind.USER_ERROR
    ):
        suspects = in_background(
            journal
        )  # Work that was launched earlier reports its error at the next wait.
    elif suspect is not None and suspect.activity.phase == Phase.RUN:
        suspects += in_background(journal)  # The error may have come in with an input.
    if suspect is not None and event.event == "raised":  # Its traceback has not got past the activity yet.
        stack = (*failure.python_stack, *locations(suspect.activity.stack))
        failure = msgspec.structs.replace(failure, python_stack=stack)
    return Incident(
        symptom=failure, time=time, journal=journal, suspects=tuple(suspects), text=_printed(event)
    )


def _symptom(chain: Sequence[RaisedException], journal: Journal, phase: Phase | None) -> Failure:
    """The outermost exception that a rule knows holds the root failure; those around it are wrappers."""
    for link in chain:
        failures = read_failures([link.text], plugins.log_rules())
        if failures:
            root = next((each for each in failures if each.signal), failures[0])
            return msgspec.structs.replace(root, python_stack=locations(link.stack or chain[0].stack))
    link = chain[0]
    stack = locations(link.stack)
    origin = next(iter(locations(link.unfiltered) or stack), None)
    kind = _kind_by_origin(link, origin, journal, phase)
    is_frameworks = kind in (Kind.INTERNAL_ERROR, Kind.UNSUPPORTED)
    return Failure(
        kind=kind,
        phase=Phase.TRACE if link.unfiltered or kind == Kind.USER_ERROR else None,
        message=link.text.strip()[:MAX_MESSAGE],
        compiler_location=origin if is_frameworks else None,
        python_stack=stack,
    )


def _kind_by_origin(
    link: RaisedException, origin: Location | None, journal: Journal, phase: Phase | None
) -> Kind:
    if origin is not None and is_users(origin.file):
        return Kind.PROGRAM_ERROR
    modules = (each.module for each in map(plugins.find_frontend, journal.process.frontends) if each)
    in_framework = origin is not None and any(f"/{module}/" in origin.file for module in modules)
    if phase in (None, Phase.TRACE) and not in_framework:
        return Kind.PROGRAM_ERROR
    if link.type == "NotImplementedError":
        return Kind.UNSUPPORTED
    if phase in (Phase.COMPILE, Phase.LINK) or (phase == Phase.LOWER and link.type in _BUG_TYPES):
        return Kind.INTERNAL_ERROR
    if (
        link.type in ("TypeError", "ValueError", "IndexError")
        or link.type.partition(".")[0] in journal.process.frontends
    ):
        return Kind.USER_ERROR
    return Kind.PROGRAM_ERROR if phase in (None, Phase.TRACE) else Kind.INTERNAL_ERROR


def _printed(event: Event) -> str:
    parts = []
    for link in reversed(event.exceptions):
        frames = (f'  File "{file}", line {line}, in {name}\n' for file, line, name in reversed(link.stack))
        parts.append(f"Traceback (most recent call last):\n{''.join(frames)}{link.text}\n")
    return "\nThe above exception was the direct cause of the following exception:\n\n".join(parts)
