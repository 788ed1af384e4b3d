"""What `report` returns."""

from __future__ import annotations

import msgspec

from crashkit.report.fault import Action, Party


class Entry(msgspec.Struct, frozen=True):
    """A file in the archive, by its path in the bundle."""

    path: str
    size: int


class Omission(msgspec.Struct, frozen=True):
    """Something that the archive lacks, why, and the flag that brings it back."""

    what: str
    why: str
    flag: str | None = None


class Improvement(msgspec.Struct, frozen=True):
    """A step that has not been done, as the words after `crashkit`, and what it would add."""

    command: str
    adds: str


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `report`."""

    markdown: str
    """The issue, or the explanation if `action` is `nothing`."""
    html: str
    archive: str
    fault: Party
    reason: str
    """Why it is that party's fault."""
    action: Action
    title: str | None = None
    """Null if no bug report was drafted."""
    tracker: str | None = None
    url: str | None = None
    """Where it goes: the known issue, or the tracker's page for a new one."""
    contents: tuple[Entry, ...] = ()
    left_out: tuple[Omission, ...] = ()
    masked: dict[str, int] = {}
    """How many places in the archive had a home folder, a name or a secret taken out."""
    improvements: tuple[Improvement, ...] = ()
    notes: tuple[str, ...] = ()
    """What the reporter should know or add before sending."""
