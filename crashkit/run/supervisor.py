"""Runs a plan under its limits, with core dumps off, and keeps what it prints."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from crashkit.crash import Kind, Limits
from crashkit.errors import CrashkitError
from crashkit.run.plan import TIMEOUT_STATUS, Outcome, RunPlan
from crashkit.run.signals import SignalForwarder
from crashkit.run.streams import open_relays
from crashkit.run.tree import MARKER, ProcessTree, container_memory, marker_for, oom_kills

DETACHED_LOG = "output.log"

_MEMORY_POLL_SECONDS = 0.02
_WATCH_SECONDS = 1.0
_MEMORY_GRACE_SECONDS = 3.0
_MEMORY_GRACE_FACTOR = 1.5
_PR_SET_PDEATHSIG = 1

_detached: set[_Run] = set()


class Watcher(Protocol):
    """Looks after the evidence while a run is going on."""

    def tick(self) -> None:
        """Called about once a second."""

    def before_kill(self) -> None:
        """Called at a limit, while the processes are still there."""


def run_attached(plan: RunPlan, log_folder: Path, watcher: Watcher | None = None) -> Outcome:
    """Run the plan in crashkit's place: with its input, its terminal and its signals."""
    relays = open_relays(log_folder)

    def resize() -> None:
        for relay in relays:
            relay.resize()

    with contextlib.ExitStack() as stack:
        forwarder = stack.enter_context(SignalForwarder(child_setup(Limits()), resize))
        try:
            run = _Run(plan, stdout=relays[0].program_end, stderr=relays[-1].program_end, close_fds=False)
            forwarder.forward_to(run.process)
        finally:
            for relay in relays:
                relay.start()
                stack.callback(relay.finish)
        run.wait(watcher)
    notes = tuple(
        f"The disk was full: {relay.log.path.name} lacks {relay.log.lost} bytes between its start and its end."
        for relay in relays
        if relay.log.lost
    )
    logs = tuple(relay.log.path for relay in reversed(relays))
    interrupted = forwarder.interrupted or any(relay.lost_its_reader for relay in relays)
    return run.outcome(logs, interrupted=interrupted, notes=notes)


def run_detached(plan: RunPlan, log_folder: Path, watcher: Watcher | None = None) -> Outcome:
    """Run the plan out of sight, with no input. Nothing that it starts outlives it."""
    log = log_folder / DETACHED_LOG
    with log.open("wb") as output:
        run = _Run(plan, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
    _detached.add(run)
    try:
        run.wait(watcher)
    finally:
        _detached.discard(run)
    run.tree.kill()
    return run.outcome((log,))


def stop_all() -> None:
    """End the detached runs of every thread. Ctrl-C reaches only the main one."""
    for run in list(_detached):
        run.process.kill()


def environment_of(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def effective_limits(limits: Limits) -> Limits:
    """`limits`, completed with those that a run inherits from this process, from `ulimit` or a container."""

    def inherited(kind: int) -> int | None:
        soft = resource.getrlimit(kind)[0]
        return None if soft == resource.RLIM_INFINITY else soft

    memory = (
        limits.memory,
        inherited(resource.RLIMIT_DATA),
        inherited(resource.RLIMIT_AS),
        container_memory(),
    )
    return Limits(
        seconds=limits.seconds,
        memory=min(filter(None, memory), default=None),
        stack=limits.stack or inherited(resource.RLIMIT_STACK),
    )


class _Run:
    def __init__(self, plan: RunPlan, **streams: Any) -> None:
        run_id = os.urandom(8).hex()
        self._limits = plan.limits
        self._limit: Kind | None = None
        self._oom_kills = oom_kills()
        self._confinement = plan.confinement
        setup = child_setup(plan.limits)
        if plan.confinement is not None:
            from crashkit.run import confinement  # A capture has no need of it.

            setup = confinement.entering(plan.confinement, setup)
            plan = confinement.enclosed(plan)
        self._started = time.monotonic()
        try:
            self.process = subprocess.Popen(
                plan.command,
                cwd=plan.cwd,
                env=environment_of({**plan.variables, MARKER: marker_for(run_id)}),
                preexec_fn=setup,
                **streams,
            )
        except OSError as error:
            raise CrashkitError(f"cannot run {plan.command[0]}: {error.strerror}.") from error
        except subprocess.SubprocessError as error:
            raise CrashkitError(f"cannot run {plan.command[0]}: the system refused to confine it.") from error
        self.tree = ProcessTree(self.process.pid, run_id)
        self._ended = threading.Event()

    def wait(self, watcher: Watcher | None) -> None:
        threading.Thread(target=self._reap, daemon=True).start()
        try:
            self._limit = self._watch(watcher)
            if self._limit == Kind.OUT_OF_MEMORY:
                self._let_allocation_fail()
            if self._limit is not None and watcher is not None and not self._ended.is_set():
                watcher.before_kill()
        except BaseException:
            self.tree.kill()
            raise
        if self._limit is not None:
            self.tree.kill()
        self._ended.wait()

    def outcome(
        self, logs: tuple[Path, ...], *, interrupted: bool = False, notes: tuple[str, ...] = ()
    ) -> Outcome:
        pid, code = self.process.pid, self.process.returncode
        if self._confinement is not None:
            from crashkit.run import confinement

            pid, code = confinement.ending_of(self._confinement, pid, code)
        status = 128 - code if code < 0 else code
        if self._limit == Kind.TIMEOUT:
            status = TIMEOUT_STATUS
        elif self._limit == Kind.OUT_OF_MEMORY:
            status = status or 128 + signal.SIGKILL
        return Outcome(
            status=status,
            pid=pid,
            signal=-code if code < 0 else None,
            seconds=round(self._seconds, 3),
            limit=self._limit,
            interrupted=interrupted,
            oom_killer_ran=oom_kills() > self._oom_kills,
            logs=logs,
            notes=notes,
        )

    def _reap(self) -> None:
        self.process.wait()
        self._seconds = time.monotonic() - self._started
        self._ended.set()

    def _watch(self, watcher: Watcher | None) -> Kind | None:
        """Wait for the end of the program or for a limit, and return the limit."""
        deadline = self._started + (self._limits.seconds or float("inf"))
        pause = _MEMORY_POLL_SECONDS if self._limits.memory else _WATCH_SECONDS
        next_tick = self._started + _WATCH_SECONDS
        while not self._ended.wait(min(pause, deadline - time.monotonic())):
            now = time.monotonic()
            if now >= deadline:
                return Kind.TIMEOUT
            if self._limits.memory and self.tree.exceeds(self._limits.memory):
                return Kind.OUT_OF_MEMORY
            if watcher is not None and now >= next_tick:
                watcher.tick()
                next_tick = now + _WATCH_SECONDS
        return None

    def _let_allocation_fail(self) -> None:
        """Memory that is granted and not yet touched can still grow the tree, so the grace is bounded."""
        self.tree.refuse_more_memory()
        ceiling = int((self._limits.memory or 0) * _MEMORY_GRACE_FACTOR)
        deadline = time.monotonic() + _MEMORY_GRACE_SECONDS
        while not self._ended.wait(_MEMORY_POLL_SECONDS) and time.monotonic() < deadline:
            if self.tree.exceeds(ceiling):
                self.tree.kill()


def child_setup(limits: Limits) -> Callable[[], None]:
    """What the child does between fork and exec, where it may take no lock: so look everything up first."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    wanted = {resource.RLIMIT_CORE: (0, resource.getrlimit(resource.RLIMIT_CORE)[1])}
    if limits.stack:
        hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
        wanted[resource.RLIMIT_STACK] = (limits.stack if hard < 0 else min(limits.stack, hard), hard)

    def setup() -> None:
        for kind, values in wanted.items():
            resource.setrlimit(kind, values)
        if prctl is not None:
            prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # Killing crashkit kills the program that it stands for.

    return setup
