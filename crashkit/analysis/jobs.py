"""How many runs go at once, unless the user says."""

from __future__ import annotations

import os

from crashkit.crash import Crash, Kind, Phase

_LIMITS = (Kind.TIMEOUT, Kind.OUT_OF_MEMORY)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_jobs(crash: Crash, *, for_program: bool) -> int:
    """Runs that each go to a limit on time or memory, or take an accelerator, would get in one another's way."""
    target = crash.environment.target
    takes_device = (
        target is not None and not target.compile_only and (for_program or crash.phase == Phase.RUN)
    )
    return 1 if crash.kind in _LIMITS or takes_device else cores()
