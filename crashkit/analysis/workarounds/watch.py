"""Follows a trial of the program, and stops it once more running would show nothing new."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from crashkit.analysis.jobs import cores
from crashkit.evidence.session import ProbeSession

GRACE_SECONDS = 10.0
"""How long a program runs on once it is past the failure, in case it ends or meets another."""
PATIENCE_SECONDS = 120.0
"""For a reference, and for a compilation whose end cannot be seen."""
FIRST_CALL_SECONDS = 30.0
"""For the first call of the computation to return, so that its results can be compared."""
STUCK_SECONDS = 60.0
"""A compilation of the unchanged program that takes this long is the hang that was captured."""

_SHORT_COMPILATION_SECONDS = 2.0

Stop = Literal["past", "failed", "stuck", "slow-reference", "cancelled"]


class StoppedError(Exception):
    def __init__(self, why: Stop) -> None:
        self.why = why


class State(msgspec.Struct, frozen=True):
    """What `crashkit.probe.witness` has written. It counts steps of the phase and the unit that failed."""

    begun: int = 0
    ended: int = 0
    busy_since: float | None = None
    running_since: float | None = None
    comparing_since: float | None = None
    agrees: bool | None = None
    comparison: str | None = None

    @classmethod
    def read(cls, folder: Path) -> State:
        """Of the process that has got furthest."""
        states = [cls()]
        for file in folder.glob("*.json"):
            with contextlib.suppress(OSError, msgspec.DecodeError):
                states.append(msgspec.json.decode(file.read_bytes(), type=cls))
        return max(reversed(states), key=lambda each: (each.agrees is False, each.begun, each.ended))


def age(since: float | None) -> float:
    return 0.0 if since is None else time.time() - since


def _under_load(seconds: float) -> float:
    """A busy machine takes longer over the same work."""
    return seconds * min(2.0, max(1.0, os.getloadavg()[0] / cores()))


@dataclass(kw_only=True)
class Watch:
    """A `Watcher` that raises `StoppedError`."""

    session: ProbeSession
    states: Path
    cancelled: threading.Event
    is_past: Callable[[State], bool]
    grace: float
    first_call: float
    is_hang_expected: bool = False
    has_failed: Callable[[], bool] | None = None
    """For a failure that the program survives."""
    past_since: float | None = None

    def tick(self) -> None:
        self.session.tick()
        state = State.read(self.states)
        if self.cancelled.is_set():
            raise StoppedError("cancelled")
        if self.is_hang_expected and age(state.busy_since) > STUCK_SECONDS and state.begun > state.ended:
            raise StoppedError("stuck")
        if self.has_failed and self.has_failed():
            raise StoppedError("failed")
        if age(state.comparing_since) > _under_load(PATIENCE_SECONDS):
            raise StoppedError("slow-reference")
        if self.past_since is None and self.is_past(state):
            self.past_since = time.time()
        if age(self.past_since) > self.grace and not self._is_worth_waiting(state):
            raise StoppedError("past")

    def before_kill(self) -> None:
        self.session.before_kill()

    def _is_worth_waiting(self, state: State) -> bool:
        if state.comparing_since or (
            state.running_since and age(state.running_since) < _under_load(self.first_call)
        ):
            self.past_since = time.time() - self.grace / 2  # The program's own end may follow at once.
            return True
        is_compiling_forever = age(self.past_since) > 3 * self.grace
        return age(state.busy_since) > (_SHORT_COMPILATION_SECONDS if is_compiling_forever else 0)
