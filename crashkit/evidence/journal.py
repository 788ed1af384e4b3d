"""Reads the journals that probes write. `crashkit.probe.journal` describes the files."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from crashkit.crash import Cause, Location, Phase

T = TypeVar("T")
Stack = tuple[tuple[str, int, str], ...]

_MAX_HEADER = 80 << 20
_COPY_BLOCK = 1 << 20


def locations(stack: Stack) -> tuple[Location, ...]:
    return tuple(Location(*frame) for frame in stack)


@dataclass(frozen=True)
class StoredFile:
    """An attachment, where it lies inside a journal file."""

    name: str
    format: str
    role: str
    container: Path
    offset: int
    size: int

    @classmethod
    def whole(cls, path: Path, name: str, format: str, role: str) -> StoredFile:
        return cls(name, format, role, path, 0, path.stat().st_size)

    def copy_to(self, destination: Path) -> None:
        with self.container.open("rb") as source, destination.open("wb") as copy:
            source.seek(self.offset)
            for start in range(0, self.size, _COPY_BLOCK):
                copy.write(source.read(min(_COPY_BLOCK, self.size - start)))


class Activity(msgspec.Struct, frozen=True):
    frontend: str
    phase: Phase
    unit: str | None
    thread: int
    started: float
    stack: Stack
    suspicion: int | None = None
    module: str | None = None
    location: Location | None = None
    """The user's line, where the probe knows it better than a stack does."""
    causes: tuple[Cause, ...] = ()


class RaisedException(msgspec.Struct, frozen=True):
    type: str
    message: str
    stack: Stack
    unfiltered: Stack = ()
    """The stack before the framework hid its own frames, if it did."""

    @property
    def text(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class Event(msgspec.Struct, frozen=True):
    """An exception `raised` in an activity or left `uncaught`, a fatal `signal`, or being `stopped`."""

    event: Literal["raised", "uncaught", "signal", "stopped"]
    time: float
    activity: Activity | None = None
    exceptions: tuple[RaisedException, ...] = ()
    signal: int | None = None
    thread: int | None = None
    stack: Stack = ()
    addresses: tuple[int, ...] = ()
    trampoline: int | None = None
    maps: str = ""
    output: str = ""


class Process(msgspec.Struct, frozen=True):
    pid: int
    parent: int
    started: float
    cwd: str
    arguments: tuple[str, ...]
    executable: str
    version: str
    search_path: tuple[str, ...]
    packages: tuple[str, ...]
    files: tuple[str, ...]
    start_variables: dict[str, str]
    variables: dict[str, str]
    frontends: tuple[str, ...]
    facts: dict[str, str]
    notes: tuple[str, ...]
    language: str = "python"
    """For any other, `arguments` are ready for a rerun, or empty, and `files` are all the user's."""


@dataclass(frozen=True)
class Suspect:
    """An activity that may be the one that failed, with its module."""

    activity: Activity
    files: tuple[StoredFile, ...]

    def moved(self, origins: Mapping[str, str]) -> Suspect:
        """The same, seen from where each file that was run as a copy came from."""
        place = self.activity.location
        if place is None:
            return self
        place = msgspec.structs.replace(place, file=origins.get(place.file, place.file))
        return Suspect(msgspec.structs.replace(self.activity, location=place), self.files)


@dataclass(frozen=True)
class Journal:
    folder: Path
    process: Process
    unfinished: tuple[Suspect, ...]
    events: tuple[tuple[Event, tuple[StoredFile, ...]], ...]
    last_activity: float
    """When the process last began or ended an activity."""

    def has(self, mark: str) -> bool:
        return (self.folder / mark).exists()

    @property
    def python_stacks(self) -> str:
        """What faulthandler wrote."""
        path = self.folder / "stacks"
        return path.read_text(errors="replace") if path.exists() else ""


def embedded_in(journal: Journal, journals: Iterable[Journal]) -> Journal | None:
    """The journal of another language's runtime in the same process."""
    host = journal.process
    return next(
        (
            each
            for each in journals
            if each.process.pid == host.pid and each.process.language != host.language
        ),
        None,
    )


def read_journals(folder: Path) -> list[Journal]:
    """The journals under `folder`, the earliest process first. Records that are not whole are passed over."""
    journals = filter(None, map(read_journal, folder.glob("*-*/")))
    return sorted(journals, key=lambda journal: journal.process.started)


def read_journal(folder: Path) -> Journal | None:
    process = _read(folder / "process", Process)
    if process is None:
        return None
    slots = list(folder.glob("activity-*"))
    unfinished = []
    for activity, extra in filter(None, (_read(path, Activity) for path in slots)):
        module = _read(folder / Path(activity.module).name, dict) if activity.module else None
        unfinished.append(Suspect(activity, (*(module[1] if module else ()), *extra)))
    events = filter(None, (_read(path, Event) for path in folder.glob("failure-*")))
    return Journal(
        folder,
        process[0],
        tuple(sorted(unfinished, key=lambda each: each.activity.started)),
        tuple(sorted(events, key=lambda each: each[0].time)),
        max((path.stat().st_mtime for path in slots), default=0),
    )


class _Attachment(msgspec.Struct):
    name: str
    format: str
    role: str
    size: int


def _read(path: Path, kind: type[T]) -> tuple[T, tuple[StoredFile, ...]] | None:
    try:
        if path.is_symlink() or not path.is_file():
            return None
        with path.open("rb") as file:
            line = file.readline(_MAX_HEADER)
        header = json.loads(line)
        files, offset = [], len(line)
        for each in msgspec.convert(header["attachments"], list[_Attachment]):
            name = re.sub(r"^\W|[^\w.-]", "_", each.name)
            files.append(StoredFile(name, each.format, each.role, path, offset, each.size))
            offset += each.size
        return (msgspec.convert(header, kind), tuple(files)) if offset <= path.stat().st_size else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
