"""What a run of a candidate showed. `crashkit.probe.source.candidate` writes the report of a Python one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from crashkit.analysis.oracle import Judgement
from crashkit.crash import Verdict

T = TypeVar("T")


class Fixture(msgspec.Struct, frozen=True):
    file: str
    function: str
    row: int | None
    """Which of its `params` it was given."""


class PytestCall(msgspec.Struct, frozen=True):
    file: str
    function: str
    owner: str | None
    used: tuple[str, ...]
    """The names of its fixtures and parameters, those that it gets without asking included."""
    rows: dict[str, int]
    fixtures: dict[str, Fixture]


class Event(msgspec.Struct, frozen=True):
    event: str
    name: str = ""
    variables: dict[str, str | None] = {}
    has_framework: bool = False
    line: int | None = None
    check: str = ""
    values: tuple[str, ...] = ()
    test: PytestCall | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    judgement: Judgement
    seconds: float
    root: Path
    events: tuple[Event, ...] | None = None
    """None for a program that was started as people start it."""
    notes: str = ""
    module: str | None = None
    """The one that it failed on."""
    seconds_in_step: float | None = None
    """How long the framework had been at the step that it failed in."""

    @property
    def is_same(self) -> bool:
        return self.judgement.verdict == Verdict.SAME

    def all(self, event: str) -> list[Event]:
        return [each for each in self.events or () if each.event == event]


def text_in(path: Path) -> str:
    """A candidate may have done anything to the file."""
    return path.read_text(errors="replace") if path.is_file() and not path.is_symlink() else ""


def records_in(text: str, kind: type[T]) -> Iterator[T]:
    """One for each whole line."""
    decoder = msgspec.json.Decoder(kind)
    for line in text.splitlines():
        with contextlib.suppress(msgspec.DecodeError):
            yield decoder.decode(line)
