"""Where a frontend's bugs are reported, and in what form."""

from __future__ import annotations

from enum import StrEnum
from typing import Protocol, runtime_checkable

import msgspec

from crashkit.bundle import Bundle


class Part(StrEnum):
    """What the core can write about a failure. A part about which the bundle knows nothing is left out."""

    SUMMARY = "summary"
    REPRODUCER = "reproducer"
    PROJECT = "project"
    ERROR = "error"
    STACK = "stack"
    EXPECTED = "expected"
    FREQUENCY = "frequency"
    PASS = "pass"
    VERSIONS = "versions"
    WORKAROUNDS = "workarounds"
    SYSTEM = "system"
    PLATFORM = "platform"
    ARCHIVE = "archive"


class Field(msgspec.Struct, frozen=True):
    """A heading of a tracker's form, and what goes under it."""

    heading: str
    parts: tuple[Part, ...]


class Tracker(msgspec.Struct, frozen=True, kw_only=True):
    """An issue tracker, and the form that it asks for."""

    name: str
    url: str
    """Of the page that opens a new issue."""
    why: str
    """Completes "It goes there because ..."."""
    form: tuple[Field, ...]
    title_prefix: str = ""
    system_command: str | None = None
    """What prints the system information, for a bundle that has none."""
    asks_for: tuple[str, ...] = ()
    """What the tracker wants that no bundle holds, each a sentence for the reporter."""


@runtime_checkable
class Trackers(Protocol):
    def tracker_for(self, bundle: Bundle, issue: str | None) -> Tracker:
        """The tracker of the project that can mend the failure, or that has its known `issue`. It runs nothing."""
