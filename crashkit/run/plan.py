"""What to run, and what came of it."""

from __future__ import annotations

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crashkit.crash import Kind, Limits

TIMEOUT_STATUS = 124


@dataclass(frozen=True)
class Confinement:
    """Where a run may write. It is also kept from the network: `confinement.enforcement` says how well."""

    scratch: Path
    shared: Path | None = None
    """A folder for the caches that later runs should find again, such as precompiled packages."""
    writable: tuple[Path, ...] = ()
    """Any other folders."""

    @property
    def caches(self) -> Path:
        return self.shared or self.scratch / "caches"


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """A command. `variables` change the inherited environment, and None unsets one."""

    command: tuple[str, ...]
    cwd: Path | None = None
    variables: Mapping[str, str | None] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    language: str | None = None
    """Whose interpreter the command starts with, if that is known and is not Python's."""
    confinement: Confinement | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a run ended."""

    status: int | None
    """As a shell reports it: 128+N for signal N, and 124 at the time limit. None if nobody saw the end."""
    pid: int | None = None
    signal: int | None = None
    seconds: float | None = None
    limit: Kind | None = None
    """`TIMEOUT` or `OUT_OF_MEMORY` if crashkit ended the run at one of the plan's limits."""
    interrupted: bool = False
    """Someone asked the run to stop, with Ctrl-C, a signal to crashkit, or by closing its output."""
    oom_killer_ran: bool = False
    logs: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"
