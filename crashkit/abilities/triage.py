"""When it is not the compiler: the cause, the line and the fix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Literal, Protocol, runtime_checkable

import msgspec

from crashkit.abilities.trials import Bench, Observation, Sources
from crashkit.crash import Failure, Location


class Family(StrEnum):
    CONCRETIZATION = "concretization"
    TRACER_LEAK = "tracer-leak"
    NUMERICAL = "numerical"
    KEY_REUSE = "key-reuse"
    RECOMPILATION = "recompilation"
    BACKEND = "backend"


class Related(msgspec.Struct, frozen=True):
    """Another line that has a part in a finding, such as the first use of a key."""

    role: str
    location: Location


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    family: Family
    kind: str
    """Which of the family's faults it is."""
    summary: str
    user_location: Location | None
    source: str | None = None
    """The text of that line."""
    related: tuple[Related, ...] = ()
    why: str
    """Why it shows only under tracing or compilation, or does not show at all."""
    fix: str
    example: str
    """A small program that does the same thing properly."""
    inspect: str
    """A line to add that would show more."""
    retest: str


class Switch(msgspec.Struct, frozen=True, kw_only=True):
    """What one of the framework's own switches does to the program."""

    name: str
    outcome: Literal["changed", "same", "cut-short", "not-run"]
    detail: str
    user_location: Location | None = None


class Triage(msgspec.Struct, frozen=True, kw_only=True):
    """The result of a triage."""

    findings: tuple[Finding, ...]
    switches: tuple[Switch, ...] = ()
    failure: Failure | None = None
    """What the program fails of as it stands."""
    compiler_crash: bool = False
    bundle: str | None = None
    """That of the compiler's crash."""
    runs: int = 0
    notes: tuple[str, ...] = ()


@runtime_checkable
class Adviser(Protocol):
    def advise(self, failure: Failure, text: str, sources: Sources) -> Sequence[Finding]:
        """From a failure and the `text` around it. It runs nothing, and has nothing to say of a compiler's bug."""


@runtime_checkable
class Triager(Protocol):
    def devices_for(self, packages: Mapping[str, str], variables: Mapping[str, str]) -> str | None:
        """What a program would run on here, as `Environment.devices` has it."""

    def triage(self, bench: Bench, plain: Observation | None, *, thorough: bool) -> Triage:
        """`plain` is a run of the program as it stands. Unless `thorough`, all runs together cost a few of it."""
