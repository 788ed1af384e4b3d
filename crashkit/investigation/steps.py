"""Runs steps in turn. None can end the investigation by failing, and none is done twice."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

import msgspec

from crashkit.analysis.workbench import NoModuleError
from crashkit.errors import CrashkitError, UntrustedBundleError
from crashkit.investigation.clock import Clock, stopping_after
from crashkit.run.environments import Progress

T = TypeVar("T")

LEAST_SECONDS = 1.0
"""No step is begun with less time than this."""
_SEARCHING = 0.8
"""How much of its share a search may use. It needs the rest to confirm what it found."""
_WINDING_UP_SECONDS = 15.0


class State(StrEnum):
    DONE = "done"
    REUSED = "reused"
    """An earlier run did it."""
    SKIPPED = "skipped"
    UNFINISHED = "unfinished"
    """The time limit or Ctrl-C ended it, or came before it. Another run goes on with it."""
    FAILED = "failed"


class StepRecord(msgspec.Struct, frozen=True, kw_only=True):
    command: str
    """The words after `crashkit` that run the step alone."""
    state: State
    reason: str | None = None
    seconds: float = 0.0


@dataclass(kw_only=True)
class Step(Generic[T]):
    command: str
    label: str = ""
    """What its reports of progress begin with."""
    run: Callable[[float, Progress], T]
    """Is given the seconds that it may search for."""
    weight: int
    """Its claim on the time."""
    skipped_because: str | None = None
    result: T | None = None
    """At first, what an earlier run left."""
    record: StepRecord | None = None

    @property
    def is_finished(self) -> bool:
        return self.result is not None and _ending(self.result) == "finished"

    def note(self, state: State, reason: str | None = None, seconds: float = 0.0) -> None:
        seconds += self.record.seconds if self.record else 0
        self.record = StepRecord(command=self.command, state=state, reason=reason, seconds=round(seconds, 1))


def number(steps: Sequence[Step[Any]]) -> None:
    """Label those that will run, so that all show as one piece of work."""
    pending = [step for step in steps if step.skipped_because is None and not step.is_finished]
    for position, step in enumerate(pending, 1):
        step.label = f"[{position}/{len(pending)}] {step.command}:"


def run_steps(steps: Sequence[Step[Any]], clock: Clock, progress: Progress) -> bool:
    """Gives each step its record. Returns False if the user interrupted."""
    pending = []
    for step in steps:
        if step.is_finished:
            step.note(State.REUSED)
        elif step.skipped_because is not None:
            step.note(State.SKIPPED, step.skipped_because)
        else:
            step.note(State.UNFINISHED, "no time was left for it")
            pending.append(step)
    for _ in range(2):  # The second round hands out the time that the later steps did not need.
        for index, step in enumerate(pending):
            if clock.left < LEAST_SECONDS:
                return True
            share = max(LEAST_SECONDS, clock.share(step.weight, sum(each.weight for each in pending[index:])))
            if not _run(step, share, clock, _labelled(progress, step.label)):
                for later in pending[index + 1 :]:
                    later.note(State.UNFINISHED, "Ctrl-C came before it")
                return False
        pending = [each for each in pending if each.record and each.record.state == State.UNFINISHED]
        if clock.left < max((each.record.seconds for each in pending if each.record), default=0) / 2:
            break
    return True


def _run(step: Step[Any], share: float, clock: Clock, progress: Progress) -> bool:
    started, state, reason, ending = time.monotonic(), State.DONE, None, "finished"
    alarm = None
    try:
        # It may go past its share to wind up, but not past the limit by more than that takes.
        with stopping_after(min(2 * share, clock.left), again_after=_WINDING_UP_SECONDS) as alarm:
            found = step.run(share * _SEARCHING, progress)
        step.result, ending = found, _ending(found)
    except KeyboardInterrupt:
        ending = "interrupted"
    except UntrustedBundleError as error:
        state, reason = State.SKIPPED, f"{error} Pass --trust to allow that."
    except NoModuleError as error:
        state, reason = State.SKIPPED, str(error)
    except CrashkitError as error:
        state, reason = State.FAILED, str(error)
    except Exception as error:
        if os.environ.get("CRASHKIT_DEBUG"):
            raise
        state, reason = (
            State.FAILED,
            f"{type(error).__name__}: {error}. `crashkit --debug` shows the traceback.",
        )
    is_by_user = ending == "interrupted" and not (alarm and alarm.has_rung)
    if ending != "finished":
        state, reason = State.UNFINISHED, "stopped by Ctrl-C" if is_by_user else "stopped at the time limit"
    step.note(state, reason, time.monotonic() - started)
    return not is_by_user


def _ending(result: object) -> str:
    return str(getattr(result, "ended", "finished"))


def _labelled(progress: Progress, label: str) -> Progress:
    return lambda text: progress(text and f"{label} {text}")
