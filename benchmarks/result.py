"""What a benchmark reports, and how it measures a command."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    limit: float
    unit: str
    detail: str

    @property
    def is_met(self) -> bool:
        return self.value <= self.limit


@dataclass(frozen=True)
class Usage:
    """Of a command and all the processes that it waited for. `memory` is the largest one's peak, in bytes."""

    status: int
    wall: float
    cpu: float
    memory: int


def usage_of(command: Sequence[str | Path], cwd: Path) -> Usage:
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=cwd, stdin=quiet, stdout=quiet, stderr=quiet)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - started
    return Usage(process.returncode, wall, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
