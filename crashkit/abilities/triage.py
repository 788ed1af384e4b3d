"""When it is not the compiler: the cause, the line and the fix."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

import msgspec

from crashkit.abilities.compiles import CompiledFunction, Hazard
from crashkit.abilities.trials import Bench, Observation, Sources
from crashkit.crash import Failure, Kind, Location, Phase

_COMPILERS_KINDS = (
    Kind.VERIFIER,
    Kind.ASSERTION,
    Kind.UNSUPPORTED,
    Kind.INTERNAL_ERROR,
    Kind.SIGNAL,
    Kind.MISCOMPILE,
)


def is_compilers(failure: Failure | None) -> bool:
    if failure is None or failure.frontend is None:
        return False
    is_at_limit = failure.kind in (Kind.TIMEOUT, Kind.OUT_OF_MEMORY)
    return failure.kind in _COMPILERS_KINDS or (is_at_limit and failure.phase == Phase.COMPILE)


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


class Compiles(msgspec.Struct, frozen=True, kw_only=True):
    """What a run compiled, the costliest function first."""

    functions: tuple[CompiledFunction, ...]
    flags: tuple[Hazard, ...] = ()
    failure: Failure | None = None
    notes: tuple[str, ...] = ()


class Step(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    outcome: Literal["ok", "raised", "crashed", "changed", "timeout", "skipped", "not-reached"]
    detail: str = ""
    user_location: Location | None = None


class Ladder(msgspec.Struct, frozen=True, kw_only=True):
    """A function under one transformation more at each step. `first` names the step that went wrong."""

    function: str
    arguments: str
    steps: tuple[Step, ...]
    first: str | None
    failure: Failure | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Climb:
    """Which call to take up the ladder."""

    function: str | None = None
    """None for the call in which the program fails."""
    arguments: Sequence[str] | None = None
    """As the user wrote them. None for those that the program itself gives the function."""
    pickled: Path | None = None
    """A file with the function and its arguments."""
    static: Sequence[str] = ()
    unit: str | None = None
    """What a bundle says was being compiled."""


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

    def compiles(self, bench: Bench, shown: Sequence[str]) -> Compiles:
        """With the intermediate code of the functions that are `shown`."""

    def ladder(self, bench: Bench, climb: Climb) -> Ladder: ...

    def ladder_here(
        self,
        function: Callable[..., object],
        args: Sequence[object],
        kwargs: Mapping[str, object],
        static: Sequence[str],
    ) -> Ladder:
        """In this process, which must have the framework."""

    def ladder_script(self) -> Path:
        """The ladder as one file that needs only the framework."""
