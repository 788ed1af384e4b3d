"""Incidents from processes that died: of a signal, at a limit, or without a word."""

from __future__ import annotations

import dataclasses
import re
import signal
import time
from collections.abc import Sequence

import msgspec

from crashkit import plugins
from crashkit.crash import Failure, Kind, Limits, Location, Phase
from crashkit.evidence import symbols
from crashkit.evidence.incident import Incident, at_work, in_background
from crashkit.evidence.journal import Event, Journal, Suspect, locations
from crashkit.logs.formats.python import SIGNAL_WORDS, stack_in
from crashkit.logs.frames import function_of
from crashkit.logs.locations import first_of_user
from crashkit.logs.reader import read_failures
from crashkit.logs.signature import STACK_OVERFLOW
from crashkit.probe.fatal import FATAL_SIGNALS
from crashkit.run.plan import Outcome, signal_name

OOM_KILLED = "Killed by the kernel for want of memory"


def by_signal(journals: Sequence[Journal], logged: Sequence[Failure], limits: Limits) -> list[Incident]:
    """The processes whose handlers saw a fatal signal, each with its last words from the log."""
    unclaimed = list(logged)
    deaths = sorted(
        filter(None, (_signalled(each, limits) for each in journals)), key=lambda each: -each.time
    )
    incidents = []
    for death in deaths:  # The latest death has the latest last words.
        words = [
            each
            for each in read_failures([death.text], plugins.log_rules())
            if _explains(each, death.symptom)
        ]
        in_log = [each for each in unclaimed if _explains(each, death.symptom)]
        if len(in_log) > 1 and not words:
            unclaimed.remove(in_log[-1])
        symptom = _with_words(death.symptom, (words or in_log)[-1]) if words or in_log else death.symptom
        incidents.append(dataclasses.replace(death, symptom=symptom, text=death.text if words else ""))
    return incidents


def unexplained(journals: Sequence[Journal], outcome: Outcome, logged: Sequence[Failure]) -> Incident | None:
    """A process that vanished in the middle of an activity, or the run's own, dead of an unhandled signal."""
    vanished = [each for each in journals if not each.has("exited") and at_work(each)]
    root = next((each for each in reversed(journals) if each.process.pid == outcome.pid), None)
    number = outcome.signal or (9 if outcome.status == 137 or (vanished and outcome.oom_killer_ran) else None)
    if not vanished and number is None:
        return None
    journal = min(vanished, key=lambda each: at_work(each)[0].activity.started, default=root)
    if journal is None and journals:
        journal = journals[-1]
    name = signal_name(number) if number else None
    words = [
        each for each in logged if each.kind != Kind.PROGRAM_ERROR and (name is None or _precedes(each, name))
    ]
    if name == "SIGKILL" and outcome.oom_killer_ran:
        symptom = Failure(kind=Kind.OUT_OF_MEMORY, message=OOM_KILLED, signal=name)
    elif words:
        symptom = msgspec.structs.replace(words[-1], signal=words[-1].signal or name)
    elif name is not None:
        symptom = Failure(kind=Kind.SIGNAL, message=SIGNAL_WORDS.get(name, name), signal=name)
    else:
        symptom = Failure(kind=Kind.SIGNAL, message="The process ended without a message")
    suspects = (at_work(journal) or in_background(journal)) if journal and not journal.has("exited") else []
    return Incident(symptom=symptom, time=time.time(), journal=journal, suspects=tuple(suspects))


def at_limit(journals: Sequence[Journal], kind: Kind, message: str) -> Incident:
    """What was going on when the run was stopped."""
    working = [(suspect, each) for each in journals for suspect in at_work(each)]
    # Background work counts only if the probe has just seen that it is still not done.
    working = sorted(working, key=lambda pair: pair[0].activity.started) + [
        (suspect, each) for each in journals if each.has("settled") for suspect in in_background(each)
    ]
    waiting_for_run = [pair for pair in working if pair[0].activity.suspicion is not None]
    if waiting_for_run and time.time() - working[0][0].activity.started < 1:
        working = waiting_for_run + working[: -len(waiting_for_run)]
    stopped = [each for each in journals if each.python_stacks]
    preferred = [each for each in stopped if each.process.frontends] or stopped or list(journals)
    journal = working[0][1] if working else next(iter(preferred), None)
    suspects = tuple(suspect for suspect, each in working if each is journal)
    stack = _dumped_stack(journal, suspects[0].activity.thread if suspects else None) if journal else ()
    symptom = Failure(kind=kind, message=message, python_stack=stack)
    return Incident(symptom=symptom, time=time.time(), journal=journal, suspects=suspects)


def true_status(outcome: Outcome, incident: Incident) -> int | None:
    """The probe's handler may itself die, where memory has run out. The first signal is the program's."""
    is_root = incident.journal is not None and incident.journal.process.pid == outcome.pid
    first = getattr(signal, incident.symptom.signal or "", None)
    spoke = incident.journal is not None and "Fatal Python error" in incident.journal.python_stacks
    if is_root and spoke and outcome.signal and first in FATAL_SIGNALS and outcome.limit != Kind.TIMEOUT:
        return 128 + int(first)
    return outcome.status


def _signalled(journal: Journal, limits: Limits) -> Incident | None:
    event = next((each for each, _ in journal.events if each.event == "signal"), None)
    if event is None:  # Our handler is absent or was stuck, but faulthandler may have spoken.
        dumped = [each for each in read_failures([journal.python_stacks], plugins.log_rules()) if each.signal]
        if not dumped:
            return None
        thread = re.search(r"Current thread (0x\w+)", journal.python_stacks)
        suspects = _suspects(journal, int(thread[1], 16) if thread else None, ())
        died = (journal.folder / "stacks").stat().st_mtime
        return Incident(symptom=dumped[0], time=died, journal=journal, suspects=suspects)
    name = signal_name(event.signal or 0)
    message = SIGNAL_WORDS.get(name, name)
    if name == "SIGSEGV" and symbols.has_overflowed(event, limits.stack):
        message += f" ({STACK_OVERFLOW})"
    frames = symbols.native_stack(event)
    suspects = _suspects(journal, event.thread, frames) if _concerns_framework(journal, event, frames) else ()
    stack = locations(event.stack) or _dumped_stack(
        journal, suspects[0].activity.thread if suspects else None
    )
    symptom = Failure(
        kind=Kind.SIGNAL,
        phase=_phase_of(journal, frames),
        message=message,
        signal=name,
        frames=frames,
        python_stack=stack,
    )
    return Incident(symptom=symptom, time=event.time, journal=journal, suspects=suspects, text=event.output)


def _phase_of(journal: Journal, frames: Sequence[str]) -> Phase | None:
    frontends = filter(None, map(plugins.find_frontend, journal.process.frontends))
    return next(filter(None, (each.phase_of(frames) for each in frontends)), None)


def _concerns_framework(journal: Journal, event: Event, frames: Sequence[str]) -> bool:
    """A Python thread that dies outside any activity, in someone else's code, leaves every module innocent."""
    own = any(each.activity.thread == event.thread for each in at_work(journal))
    return (
        own or not event.stack or not any(map(function_of, frames)) or _phase_of(journal, frames) is not None
    )


def _suspects(journal: Journal, thread: int | None, frames: Sequence[str]) -> tuple[Suspect, ...]:
    """Frameworks compile and run on threads of their own, so the stack says more than the thread does."""
    own = [each for each in at_work(journal) if each.activity.thread == thread]
    everyone = [*at_work(journal), *in_background(journal)]
    phase = _phase_of(journal, frames)
    if own and (own[0].activity.phase != Phase.TRACE or phase is None):
        return tuple(own)
    return tuple(each for each in everyone if phase in (None, each.activity.phase))


def _dumped_stack(journal: Journal, thread: int | None) -> tuple[Location, ...]:
    """From faulthandler's dump: the stack of `thread`, or else of the oldest thread in the user's code."""
    lines = journal.python_stacks.splitlines()
    stacks = {
        int(head[1], 16): tuple(each for each in stack_in(lines[index + 1 :]) if "/probe/" not in each.file)
        for index, line in enumerate(lines)
        if (head := re.search(r"[Tt]hread (0x\w+)", line))
    }
    return stacks.get(thread or 0) or next(
        (each for each in reversed(stacks.values()) if first_of_user(each)), ()
    )


def _explains(words: Failure, death: Failure) -> bool:
    if words.kind == Kind.SIGNAL and words.message == SIGNAL_WORDS.get(words.signal or ""):
        return False
    return _precedes(words, death.signal)


def _precedes(words: Failure, name: str | None) -> bool:
    """Whether these can be the last words before that signal. LLVM does not say that it will abort."""
    return words.signal == name or (name == "SIGABRT" and words.message.startswith("LLVM ERROR"))


def _with_words(death: Failure, words: Failure) -> Failure:
    return msgspec.structs.replace(
        words,
        signal=death.signal,
        phase=death.phase,
        frames=death.frames or words.frames,
        python_stack=death.python_stack,
    )
