"""Passes a program's output on as it comes, and keeps a copy, in constant memory."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import select
import subprocess
import termios
import threading
from collections import deque
from pathlib import Path

LOG_NAMES = ("stderr.log", "output.log", "stdout.log")
"""Every name that a log can have, the likeliest to hold the failure first."""

_CHUNK = 1 << 16
_TAIL = 1 << 20
_ROOM = 256 << 20
_BUFFERED_AT_MOST = 2 << 20


class Log:
    """A log file. Once the disk is nearly full, the latest output waits in memory for `close`.

    It leaves room, so that it is never the log that keeps the program or the probe from writing.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lost = 0
        self._file = path.open("wb", buffering=0)
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._room = min(_ROOM, self._free() // 2)
        self._unchecked = 0

    def _free(self) -> int:
        disk = os.fstatvfs(self._file.fileno())
        return disk.f_bavail * disk.f_frsize

    def _has_room(self, size: int) -> bool:
        self._unchecked += size
        if self._unchecked < 4 * _CHUNK:
            return True
        self._unchecked = 0
        return self._free() >= self._room

    def write(self, chunk: bytes) -> None:
        if not self._tail:
            with contextlib.suppress(OSError):
                while chunk and self._has_room(len(chunk)):
                    chunk = chunk[self._file.write(chunk) :]
        if chunk:
            self._tail.append(chunk)
            self._tail_size += len(chunk)
            while self._tail_size > _TAIL:
                dropped = len(self._tail.popleft())
                self._tail_size -= dropped
                self.lost += dropped

    def close(self) -> None:
        """Write the end of the output, giving up as much of the middle as that takes."""
        with self._file:
            if not self._tail:
                return
            size = self._file.tell()
            kept = max(size - self._tail_size - _CHUNK, min(size, _CHUNK))
            self.lost += size - kept
            try:
                self._file.truncate(kept)
                self._file.seek(kept)
                gap = f"\n[crashkit: the disk was full; {self.lost} bytes are missing here]\n".encode()
                self._file.write((gap if self.lost else b"") + b"".join(self._tail))
            except OSError:
                self.lost += self._tail_size


class Relay:
    """Stands between the program and one of crashkit's own output streams.

    The program gets a terminal if that stream is one, and a pipe if not.
    """

    def __init__(self, destination: int, log: Log) -> None:
        self.log = log
        self.lost_its_reader = False
        self._destination = destination
        self._is_terminal = os.isatty(destination)
        if self._is_terminal:
            self._source, self.program_end = os.openpty()
            modes = termios.tcgetattr(destination)
            modes[1] &= ~termios.OPOST  # The real terminal translates line ends; once is enough.
            termios.tcsetattr(self.program_end, termios.TCSANOW, modes)
        else:
            self._source, self.program_end = os.pipe()
        self._is_open = True
        self._wake, self._waker = os.pipe()
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self.resize()

    def resize(self) -> None:
        if self._is_terminal and self._is_open:
            with contextlib.suppress(OSError):
                size = fcntl.ioctl(self._destination, termios.TIOCGWINSZ, bytes(8))
                fcntl.ioctl(self._source, termios.TIOCSWINSZ, size)

    def start(self) -> None:
        os.close(self.program_end)
        self._thread.start()

    def finish(self) -> None:
        """Pass on what has been written, without waiting for a background process that holds the stream."""
        os.close(self._waker)
        self._thread.join()
        os.close(self._wake)
        self.log.close()

    def _pump(self) -> None:
        allowance = _BUFFERED_AT_MOST
        while allowance > 0:
            ready = select.select([self._source, self._wake], [], [])[0]
            if self._source not in ready:
                break
            chunk = self._read()
            self.log.write(chunk)
            if not chunk or not self._pass_on(chunk):
                self._close()  # If the reader has gone, the program now meets the broken pipe.
                return
            if self._wake in ready:
                allowance -= len(chunk)
        # Someone outlives the program and may still write. They must not meet a broken pipe for that.
        with contextlib.suppress(OSError):
            cat = subprocess.Popen(
                ["cat"], stdin=self._source, stdout=self._destination, stderr=subprocess.DEVNULL
            )
            threading.Thread(target=cat.wait, daemon=True).start()
        self._close()

    def _close(self) -> None:
        self._is_open = False
        os.close(self._source)

    def _read(self) -> bytes:
        try:
            return os.read(self._source, _CHUNK)
        except OSError:  # A terminal's way to say end of file.
            return b""

    def _pass_on(self, chunk: bytes) -> bool:
        while chunk:
            try:
                chunk = chunk[os.write(self._destination, chunk) :]
            except BlockingIOError:
                select.select([], [self._destination], [])
            except OSError as error:
                self.lost_its_reader = error.errno == errno.EPIPE
                return not self.lost_its_reader
        return True


def open_relays(folder: Path) -> tuple[Relay, ...]:
    """Relays for standard output and error; one for both if they go to one place, to keep their order."""
    if _is_same_file(1, 2):
        return (Relay(2, Log(folder / "output.log")),)
    return Relay(1, Log(folder / "stdout.log")), Relay(2, Log(folder / "stderr.log"))


def _is_same_file(first: int, second: int) -> bool:
    try:
        return os.path.sameopenfile(first, second)
    except OSError:
        return False
