"""Shares a time limit between steps, and stops one that overruns its share."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass


class Overrun(KeyboardInterrupt):
    """To the step that it stops, it is Ctrl-C: so the step ends its processes and keeps what it has."""


@dataclass(frozen=True)
class Clock:
    deadline: float

    @classmethod
    def allowing(cls, seconds: float) -> Clock:
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def share(self, weight: int, of: int) -> float:
        """A step that ends early leaves its time to those after it."""
        return self.left * weight / of


@dataclass
class Alarm:
    has_rung: bool = False


@contextlib.contextmanager
def stopping_after(seconds: float, *, again_after: float) -> Iterator[Alarm]:
    """Raises `Overrun` in the block, and again if it goes on. Only the main thread can be stopped so."""
    alarm = Alarm()
    if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield alarm
        return

    def ring(*_: object) -> None:
        alarm.has_rung = True
        raise Overrun

    before = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.01), again_after)
        yield alarm
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
