"""The processes that a run has started: their memory, and their end."""

from __future__ import annotations

import contextlib
import os
import resource
import sys
import time
from pathlib import Path

import psutil

MARKER = "CRASHKIT_RUNS"
"""Lists the runs that a process belongs to, so that one which has left its parent is still found."""

_REFRESH_SECONDS = 0.25


class ProcessTree:
    def __init__(self, root: int, run_id: str) -> None:
        self._run_id = run_id
        self._members: set[psutil.Process] = set()
        self._strangers: set[psutil.Process] = set()
        self._refreshed = float("-inf")
        with contextlib.suppress(psutil.Error):
            self._members.add(psutil.Process(root))

    def members(self, *, fresh: bool = True) -> list[psutil.Process]:
        if fresh or time.monotonic() - self._refreshed > _REFRESH_SECONDS:
            self._refresh()
        return list(self._members)

    def exceeds(self, limit: int) -> bool:
        """Whether the tree holds more memory than `limit`, not counting mapped files."""
        members = self.members(fresh=False)
        if sum(_private_memory(process) for process in members) <= limit:
            return False
        # Forked workers share pages, which the cheap sum counts once for each.
        return len(members) == 1 or sum(min(_private_memory(each), _share(each)) for each in members) > limit

    def refuse_more_memory(self) -> None:
        """Make every further allocation fail, so that the compiler can say in its own words what it wanted."""
        if sys.platform == "linux":
            for process in self.members(fresh=False):
                with contextlib.suppress(psutil.Error, OSError):
                    process.rlimit(resource.RLIMIT_DATA, (1, process.rlimit(resource.RLIMIT_DATA)[1]))

    def kill(self) -> None:
        """Stop all members before killing any, so that none can start another or react to a death."""
        stopped: set[psutil.Process] = set()
        while running := set(self.members()) - stopped:
            for process in running:
                with contextlib.suppress(psutil.Error):
                    process.suspend()
            stopped |= running
        for process in stopped:
            with contextlib.suppress(psutil.Error):
                process.kill()
        deadline = time.monotonic() + 5
        while any(map(_is_alive, stopped)) and time.monotonic() < deadline:
            time.sleep(0.01)

    def _refresh(self) -> None:
        self._refreshed = time.monotonic()
        everyone = set(psutil.process_iter())
        self._members = {process for process in self._members if _is_alive(process)}
        self._strangers &= everyone
        parents: dict[psutil.Process, int] = {}
        for process in everyone - self._members - self._strangers:
            with contextlib.suppress(psutil.Error):
                parents[process] = process.ppid()
                if self._run_id in process.environ().get(MARKER, "").split():
                    self._members.add(process)
        while True:
            pids = {process.pid for process in self._members}
            children = {each for each, parent in parents.items() if parent in pids} - self._members
            if not children:
                break
            self._members |= children
        self._strangers |= parents.keys() - self._members


def marker_for(run_id: str) -> str:
    return f"{os.environ.get(MARKER, '')} {run_id}".strip()


def oom_kills() -> int:
    """How many processes the kernel has killed for want of memory since it started."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/vmstat").read_text().splitlines():
            if line.startswith("oom_kill "):
                return int(line.split()[1])
    return 0


def container_memory() -> int | None:
    """The memory limit of this process's control group, as a container or a batch system sets it."""
    limits = []
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
            groups = (Path(group), *Path(group).parents) if name else ()
            files = (Path(f"/sys/fs/cgroup/{controllers}{each}/{name}") for each in groups)
            limits += [file.read_text().strip() for file in files if file.exists()]
    physical = psutil.virtual_memory().total
    return min((int(each) for each in limits if each.isdigit() and int(each) < physical), default=None)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _private_memory(process: psutil.Process) -> int:
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return memory.rss - int(getattr(memory, "shared", 0))


def _share(process: psutil.Process) -> int:
    try:
        memory = process.memory_full_info()
    except psutil.Error:
        return 0
    return int(getattr(memory, "pss", memory.uss))
