"""The changes that a frontend proposes as workarounds. The core tries them, and offers those that work."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from crashkit.bundle import Bundle
from crashkit.lab import Experiment, Lab


@dataclass(frozen=True, kw_only=True)
class Change:
    summary: str
    """What the user is to do, as an order."""
    cost: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    """Whole values: what the user had set must be in them."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The new contents of some of the sources."""
    options: tuple[str, ...] = ()
    """Options of the interpreter for which `files` stand in. The trial is given both."""
    screen: Experiment | None = None
    """The same change made to the module alone. It is tried first, and in the program's place if need be."""


@dataclass(frozen=True, kw_only=True)
class Case:
    """The failure to work around."""

    bundle: Bundle
    sources: Mapping[str, bytes]
    """By their names in the bundle's `sources/`."""
    versions: Mapping[str, str]
    """Of the packages, and of the language, that the program is to run on."""
    lab: Lab | None
    """None if the module alone does not show the failure."""
    suspects: Callable[[], Sequence[str]]
    """The passes that `blame` points to, the likeliest first. The first call may run it."""
    reduced: Callable[[], str | None]
    """The reduced module in MLIR's generic syntax, with its locations. The first call may make it."""

    def source_named(self, path: str) -> str | None:
        """The name in `sources` of a file that a stack or a location gives."""
        program = self.bundle.crash.program
        if program is None:
            return None
        wanted = Path(program.root, program.cwd, path).resolve()
        return next((name for name in self.sources if Path(program.root, name).resolve() == wanted), None)


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """One sort of change. The first of its `changes` that works is offered."""

    name: str
    """Also names its files, so it keeps to lower-case letters and dashes."""
    summary: str
    changes: Callable[[Case], Sequence[Change] | str]
    """A string says why there is none, where that is worth telling."""
    needs_program: bool = True
    """False if its changes have a `screen`."""
    is_last_resort: bool = False
    """It is tried only if no earlier remedy works."""


@runtime_checkable
class Remedies(Protocol):
    def remedies(self) -> Sequence[Remedy]:
        """The least invasive first. The core adds other releases."""

    def witness(self) -> Path | None:
        """A probe package that compares results with a reference, through `crashkit.probe.witness`."""


@runtime_checkable
class ForeignRemedies(Remedies, Protocol):
    """For a language of its own, whose steps the core's probe does not see and pip does not install."""

    def has_reached(self, bundle: Bundle, journals: Path) -> bool:
        """Whether a program that still runs has begun the very compilation that failed."""

    def installing(self, version: str) -> str:
        """The command that gives the user this release."""
