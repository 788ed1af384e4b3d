"""Runs the tools that answer a question or build an environment, as opposed to programs that may crash."""

from __future__ import annotations

import subprocess
from collections import deque
from collections.abc import Callable

from crashkit.errors import CrashkitError
from crashkit.run.plan import RunPlan
from crashkit.run.supervisor import environment_of

_SECONDS = 120.0
_LAST_LINES = 12


def answer_of(plan: RunPlan) -> str | None:
    """What the plan prints on standard output. None if it fails, or does not end in time."""
    try:
        ended = subprocess.run(
            plan.command,
            cwd=plan.cwd,
            env=environment_of(plan.variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=plan.limits.seconds or _SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return ended.stdout.decode(errors="replace") if ended.returncode == 0 else None


def complaint_of(plan: RunPlan, on_line: Callable[[str], None]) -> list[str] | None:
    """Run the plan for as long as it takes. Returns its last lines if it fails."""
    last: deque[str] = deque(maxlen=_LAST_LINES)
    try:
        process = subprocess.Popen(
            plan.command,
            cwd=plan.cwd,
            env=environment_of(plan.variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise CrashkitError(f"cannot run {plan.command[0]}: {error.strerror}.") from error
    with process:
        for line in filter(None, map(str.strip, process.stdout or ())):
            last.append(line)
            on_line(line)
    return list(last) if process.returncode else None
