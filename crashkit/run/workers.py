"""A warm worker: an interpreter that has done its imports, and forks for each script."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from crashkit.crash import Kind, Limits
from crashkit.errors import CrashkitError
from crashkit.run import confinement
from crashkit.run.plan import TIMEOUT_STATUS, Outcome, RunPlan
from crashkit.run.supervisor import Watcher, child_setup, environment_of
from crashkit.run.tree import MARKER, ProcessTree, marker_for, oom_kills

SERVER = Path(__file__).parent.parent / "probe" / "startup" / "forkserver.py"

_POLL_SECONDS = (0.004, 0.02)
"""At first, when a few milliseconds are much of a test, and later."""
_WATCH_SECONDS = 1.0
_START_SECONDS = 300.0
_UNWATCHED_SECONDS = 0.5
"""Finding a run's processes costs as much as a short test, in which memory cannot grow far."""


class WarmWorker:
    """Runs one script at a time. `server` is a plan whose command runs `SERVER`."""

    def __init__(self, server: RunPlan, log: Path) -> None:
        self._log = log
        server = confinement.enclosed(server)
        with log.open("wb") as output:
            try:
                self._process = subprocess.Popen(
                    server.command,
                    cwd=server.cwd,
                    env=environment_of(server.variables),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=output,
                    bufsize=0,
                    start_new_session=True,
                    preexec_fn=child_setup(server.limits),
                )
            except OSError as error:
                raise CrashkitError(f"cannot run {server.command[0]}: {error.strerror}.") from error
        try:
            self._answer()
        except BaseException:
            self.close()
            raise

    def run(self, plan: RunPlan, log: Path, watcher: Watcher, should_stop: Callable[[], bool]) -> Outcome:
        """`plan.command` is the interpreter, a script and its arguments. A stopped run is `interrupted`."""
        assert self._process.stdin is not None
        run_id, kills, started = os.urandom(8).hex(), oom_kills(), time.monotonic()
        log.write_bytes(b"")
        wanted = {**confinement.variables_for(plan), **plan.variables}
        variables = {name: value for name, value in wanted.items() if value is not None}
        request = {
            "arguments": plan.command[1:],
            "cwd": str(plan.cwd or Path.cwd()),
            "variables": {**variables, MARKER: marker_for(run_id)},
            "log": str(log),
            "rules": plan.confinement and confinement.rules_for(plan.confinement),
        }
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
        pid = self._answer()
        tree = ProcessTree(pid, run_id)
        try:
            limit = self._watch(tree, plan.limits, watcher, should_stop)
            stopped = limit is None and not self._has_answer(0)
            if limit is not None:
                watcher.before_kill()
                tree.kill()
        finally:
            if not self._has_answer(0):
                _kill(os.kill, pid)  # It may not lead a group yet.
            _kill(os.killpg, pid)
            code = self._answer()
        return Outcome(
            status=TIMEOUT_STATUS if limit == Kind.TIMEOUT else 128 - code if code < 0 else code,
            pid=pid,
            signal=-code if code < 0 else None,
            seconds=round(time.monotonic() - started, 3),
            limit=limit,
            interrupted=stopped,
            oom_killer_ran=oom_kills() > kills,
            logs=(log,),
        )

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _watch(
        self, tree: ProcessTree, limits: Limits, watcher: Watcher, should_stop: Callable[[], bool]
    ) -> Kind | None:
        started = time.monotonic()
        next_tick = _WATCH_SECONDS
        elapsed = 0.0
        while not self._has_answer(_POLL_SECONDS[elapsed > _UNWATCHED_SECONDS]) and not should_stop():
            elapsed = time.monotonic() - started
            if limits.seconds and elapsed >= limits.seconds:
                return Kind.TIMEOUT
            if limits.memory and elapsed > _UNWATCHED_SECONDS and tree.exceeds(limits.memory):
                return Kind.OUT_OF_MEMORY
            if elapsed >= next_tick:
                watcher.tick()
                next_tick = elapsed + _WATCH_SECONDS
        return None

    def _has_answer(self, seconds: float) -> bool:
        assert self._process.stdout is not None
        return bool(select.select([self._process.stdout], [], [], seconds)[0])

    def _answer(self) -> int:
        assert self._process.stdout is not None
        line = self._process.stdout.readline() if self._has_answer(_START_SECONDS) else b""
        try:
            return int(line)
        except ValueError:
            last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise CrashkitError(f"the compiler's worker ended: {last_words or 'it said nothing'}.") from None


def _kill(send: Callable[[int, int], None], pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        send(pid, signal.SIGKILL)
