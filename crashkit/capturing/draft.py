"""The folder of a capture that is under way.

Evidence is collected where the bundle will be, so that it is there to read if crashkit is killed. The
folder is a draft for as long as it holds `capture.json`, which its owner keeps locked where
there are locks. `crashkit.capturing.owner` stands in where there are none.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from crashkit import bundle
from crashkit.capturing.owner import BEAT_SECONDS, HEARTBEAT, SILENT_SECONDS, Heartbeat, Owner
from crashkit.crash import Run
from crashkit.errors import CrashkitError
from crashkit.run.streams import LOG_NAMES

MARKER = "capture.json"
JOURNAL = "journal"
PYTEST_GUARD = "conftest.py"

GIVEN_LOG = "given.log"
"""The log that a bundle was read from."""

_RESERVE = ".reserve"
_RESERVE_SIZE = 1 << 20
_OWN_NAMES = {
    *(MARKER, HEARTBEAT, JOURNAL, PYTEST_GUARD, GIVEN_LOG, _RESERVE, "__pycache__"),
    *LOG_NAMES,
    *bundle.CONTENTS,
}


class Start(msgspec.Struct, frozen=True):
    """What `capture.json` holds."""

    created: str
    run: Run
    frontend: str | None = None
    owner: Owner | None = None


class Draft:
    def __init__(self, path: Path, start: Start, lock: BinaryIO) -> None:
        self.path = path
        self.start = start
        self.destination = path
        self._lock = lock
        self._made: list[Path] = []
        self._heartbeat = Heartbeat(path)

    @classmethod
    def create(cls, output: Path | None, label: str, run: Run, frontend: str | None) -> Draft:
        """In `output`, or under `./crashes/`. An earlier bundle in `output` stays until the new one is whole."""
        now = datetime.now(UTC)
        unique = os.urandom(4).hex()  # All that differs between hosts that run one command in one second.
        path = output or bundle.DEFAULT_FOLDER / f"{now.astimezone():%Y%m%d-%H%M%S}-{label}-{unique}"
        if output is not None and _holds_earlier_bundle(output):
            path = output.resolve().with_name(f"{output.resolve().name}.{unique}.new")
        try:
            made, lock = _claim(path)
        except FileExistsError:
            if output is None:
                return cls.create(None, label, run, frontend)
            raise _in_use(output) from None
        except OSError as error:
            if output is not None:
                raise CrashkitError(
                    f"cannot write to {output}: {error.strerror}. Choose another -o."
                ) from error
            # The program may run well in a folder that cannot be written.
            fallback = cls.create(Path(tempfile.mkdtemp(prefix=f"crashkit-{label}-")), label, run, frontend)
            fallback._made = [fallback.path]
            return fallback
        draft = cls(path, Start(now.isoformat(timespec="milliseconds"), run, frontend, Owner.this()), lock)
        draft.destination, draft._made = output or path, made
        try:
            lock.write(bundle.to_json(draft.start).encode())
            with contextlib.suppress(
                OSError
            ):  # A bucket shows a file to other hosts once it has been closed.
                os.close(os.dup(lock.fileno()))
        except OSError as error:
            draft.discard()
            raise CrashkitError(
                f"cannot write to {path}: {error.strerror}. Free some space, or give -o."
            ) from error
        with contextlib.suppress(OSError):  # Room for the record, should the program fill the disk.
            (path / _RESERVE).write_bytes(os.urandom(_RESERVE_SIZE))
        return draft

    @classmethod
    def adopt(cls, path: Path) -> Draft:
        """Take over the draft of a capture that was killed."""
        try:
            lock = os.fdopen(os.open(path / MARKER, os.O_RDWR | os.O_NOFOLLOW), "r+b", buffering=0)
        except OSError as error:
            raise CrashkitError(f"cannot finish the capture in {path}: {error.strerror}.") from error
        try:
            if not _try_lock(lock) or _has_owner(path):
                raise CrashkitError(
                    f"the capture in {path} is still running, or was on another host in the last "
                    f"{SILENT_SECONDS / 60:.0f} minutes."
                )
            if any(each.is_symlink() for each in path.rglob("*")):
                raise ValueError("it holds a link")
            return cls(path, msgspec.convert(json.loads(lock.read(bundle.MAX_RECORD_SIZE)), Start), lock)
        except ValueError as error:
            lock.close()
            raise CrashkitError(f"the unfinished capture in {path} is damaged: {error}.") from error
        except CrashkitError:
            lock.close()
            raise

    def make_room(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)  # The program may have cleaned its folder.
        (self.path / _RESERVE).unlink(missing_ok=True)

    def finish(self) -> Path:
        """Make the draft a bundle, and return where it is."""
        shutil.rmtree(self.path / JOURNAL, ignore_errors=True)
        self._heartbeat.stop()
        (self.path / MARKER).unlink(missing_ok=True)
        self._lock.close()
        if self.destination == self.path:
            return self.path
        target = self.destination.resolve()
        try:
            if _holds_earlier_bundle(target):
                earlier = target.rename(self.path.with_suffix(".old"))
                self.path.rename(target)
                shutil.rmtree(earlier, ignore_errors=True)
            else:
                self.path.rename(target)
        except (CrashkitError, OSError):
            return self.path  # Someone has put other things there meanwhile.
        return self.destination

    def abandon(self) -> None:
        """Leave the evidence for `adopt`."""
        self._heartbeat.leave()
        self._lock.close()

    def discard(self) -> None:
        """Remove what the capture made, and nothing that the program has put beside it."""
        self._heartbeat.stop()
        for name in (JOURNAL, _RESERVE, GIVEN_LOG, *LOG_NAMES, MARKER):
            shutil.rmtree(self.path / name, ignore_errors=True)
            with contextlib.suppress(OSError):
                (self.path / name).unlink()
        self._lock.close()
        for folder in self._made:
            with contextlib.suppress(OSError):
                folder.rmdir()


def is_draft(path: Path) -> bool:
    return (path / MARKER).is_file() and not (path / bundle.RECORD).exists()


def is_running(path: Path) -> bool:
    try:
        with (path / MARKER).open("rb") as lock:
            if not _try_lock(lock, fcntl.LOCK_SH):
                return True
    except OSError:
        return False
    return _has_owner(path)


def _has_owner(path: Path) -> bool:
    try:
        with (path / MARKER).open("rb") as file:
            text = file.read(bundle.MAX_RECORD_SIZE)
        if not text:  # Made this instant, or by a capture that was killed in it.
            return time.time() - (path / MARKER).stat().st_mtime < BEAT_SECONDS
        start = msgspec.convert(json.loads(text), Start)
        since = datetime.fromisoformat(start.created).timestamp()
        return start.owner is not None and start.owner.is_at_work(path, since)
    except (OSError, ValueError, RecursionError):
        return False


def _claim(path: Path) -> tuple[list[Path], BinaryIO]:
    """Create the folder and its marker. Returns the folders that a clean run should remove, and the lock."""
    for attempts_left in reversed(range(5)):
        made = [each for each in (path, *path.parents) if not each.exists()]
        if path.parent == bundle.DEFAULT_FOLDER and any(map(is_draft, path.parent.glob("*"))):
            made.append(path.parent)  # Of captures side by side, the last to end removes it.
        try:
            path.mkdir(parents=True, exist_ok=True)
        except FileExistsError as error:
            raise NotADirectoryError(20, "Not a directory") from error
        except FileNotFoundError:  # A clean capture has just removed the parent.
            if not attempts_left:
                raise
        else:
            break
    lock = (path / MARKER).open("xb", buffering=0)
    _try_lock(lock)
    return made, lock


def _try_lock(file: BinaryIO, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # A file system without locks, such as a mounted bucket.
    return True


def _holds_earlier_bundle(output: Path) -> bool:
    """False if `output` is free. Raises if it holds anything that crashkit did not put there."""
    if not os.path.lexists(output) or (output.is_dir() and not any(output.iterdir())):
        return False
    if is_running(output):
        raise _in_use(output)
    if not output.is_dir() or _strangers_in(output):
        raise CrashkitError(f"{output} holds files that are not a crashkit bundle's. Choose another -o.")
    return True


def _strangers_in(folder: Path) -> bool:
    others = {each.name for each in folder.iterdir()} - _OWN_NAMES
    if is_draft(folder):
        return bool(others) or not (folder / JOURNAL / "settings.json").exists()
    try:
        crash = bundle.Bundle.open(folder).crash
    except CrashkitError:
        return True
    if not others <= set(crash.logs):
        return True
    sources = (f"{bundle.SOURCES}/{name}" for name in (crash.program.files if crash.program else ()))
    listed = {folder / name for name in (*sources, *(each.path for each in crash.ir))}
    present = (each for name in (bundle.SOURCES, bundle.IR) for each in (folder / name).rglob("*"))
    return any(each.is_file() and each not in listed and each.suffix != ".pyc" for each in present)


def _in_use(output: Path) -> CrashkitError:
    return CrashkitError(f"another capture is writing to {output}. Choose another -o.")
