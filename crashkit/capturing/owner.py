"""Whether the capture that made a draft still runs, where its lock cannot tell.

A mounted bucket has no locks, or keeps them to one host. So a draft names its owner, who also writes the time
to it now and then. On the owner's machine its process decides, and anywhere else that time does.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import socket
import threading
import time
from pathlib import Path

import msgspec
import psutil

HEARTBEAT = ".heartbeat"
BEAT_SECONDS = 30.0
SILENT_SECONDS = 300.0
"""Long enough for a bucket's caches, and for clocks that differ."""

_LEFT = "left"


class Owner(msgspec.Struct, frozen=True):
    machine: str
    """Equal wherever a process number means the same process."""
    pid: int
    started: float

    @classmethod
    def this(cls) -> Owner:
        return cls(_machine(), os.getpid(), psutil.Process().create_time())

    def is_at_work(self, folder: Path, since: float) -> bool:
        """`since` is when the draft was made."""
        beat, path = "", folder / HEARTBEAT
        if path.is_file():
            with contextlib.suppress(OSError), path.open(errors="replace") as file:
                since, beat = path.stat().st_mtime, file.read(20)  # It is empty while it is being written.
        if beat == _LEFT:
            return False
        if self.machine != _machine():
            return abs(time.time() - (int(beat) if beat.isdecimal() else since)) < SILENT_SECONDS
        try:
            process = psutil.Process(self.pid)
            return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - self.started) < 2
        except (psutil.Error, ValueError, OverflowError):
            return False


class Heartbeat:
    def __init__(self, folder: Path) -> None:
        self._file = folder.absolute() / HEARTBEAT
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """The draft is about to be a bundle, or nothing."""
        self._stopped.set()
        self._thread.join()
        with contextlib.suppress(OSError):
            self._file.unlink()

    def leave(self) -> None:
        """The draft stays for anyone to finish."""
        if not self._stopped.is_set():
            self.stop()
            self._write(_LEFT)

    def _beat(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS):
            self._write(str(int(time.time())))

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._file.write_text(text)


def _machine() -> str:
    """Containers share a boot, and cloned machines a name."""
    parts = [socket.gethostname()]
    with contextlib.suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]
