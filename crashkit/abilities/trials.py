"""Runs of the user's program that a plugin asks for, and what the core saw of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from crashkit.crash import Failure


@dataclass(frozen=True, kw_only=True)
class Trial:
    label: str
    """For the progress display."""
    probe: Path | None = None
    """A package to load beside the frontend's own probe. It finds `job`, with the folder for its `notes`
    added, as JSON in the variable `CRASHKIT_TRIAL`."""
    job: Mapping[str, object] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    driver: Path | None = None
    """A script to run in the program's place, with the program's words as its arguments."""
    on_cpu: bool = False
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class Observation:
    """Paths in it are those of the user's files, even if a copy ran."""

    failure: Failure | None
    text: str
    """The exception in full."""
    output: str
    cpu: float
    wall: float
    notes: tuple[str, ...] = ()
    """The files that the trial's probe left."""


class Sources(Protocol):
    """The program that advice is about."""

    @property
    def command(self) -> str:
        """The command that tests it again."""

    def read(self, file: str) -> str | None:
        """The text of one of its files, by the name that a stack gives."""


class Bench(Sources, Protocol):
    """A program that can be run."""

    @property
    def variables(self) -> Mapping[str, str]:
        """The environment that the user gave it."""

    @property
    def why_once(self) -> str | None:
        """Why it may be run only one more time, if that is so."""

    def run(self, trial: Trial) -> Observation: ...
