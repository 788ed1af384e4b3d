"""Looks after a candidate while it runs."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from pathlib import Path

from crashkit.analysis.workbench import told_by
from crashkit.crash import Failure, Kind
from crashkit.evidence.session import ProbeSession

_MAX_LOG_READ = 1 << 16


class CancelledError(Exception):
    """The search is over, and nobody waits for this run."""


@dataclass(frozen=True)
class Watcher:
    cancelled: threading.Event
    kind: Kind
    session: ProbeSession

    def tick(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        self.session.tick()

    def before_kill(self) -> None:
        """Where a candidate was at a limit matters only if the original reached one."""
        if self.kind in (Kind.TIMEOUT, Kind.OUT_OF_MEMORY):
            self.session.before_kill()


class LastWords:
    def __init__(self, log: Path, pattern: str | None, original: Failure) -> None:
        self._log, self._pattern, self._original = log, pattern, original
        self._size = 0
        self._found: Failure | None = None

    def look(self) -> Failure | None:
        if (
            self._pattern
            and self._found is None
            and self._log.is_file()
            and self._log.stat().st_size != self._size
        ):
            with self._log.open("rb") as file:
                self._size = file.seek(0, os.SEEK_END)
                file.seek(max(0, self._size - _MAX_LOG_READ))
                output = file.read().decode(errors="replace").rpartition("\n")[0]
            self._found = told_by(self._pattern, output, self._original)
        return self._found
