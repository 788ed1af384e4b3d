"""What a frontend implements for `isolate`, and what comes of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import msgspec

from crashkit.bundle import Bundle
from crashkit.crash import Environment, IRFile, Location
from crashkit.run.plan import RunPlan

RECORDED_INPUTS = "inputs"
"""The role of a file that holds the user's own data."""


class Runners(msgspec.Struct, frozen=True):
    """Two ways to run a computation, in the frontend's words."""

    tested: str
    reference: str


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """Operations that give a wrong result, or crash, by themselves. A crash has none of the counts."""

    ops: tuple[str, ...]
    user_location: Location | None = None
    max_abs_error: float | None = None
    """Among the elements that are finite on both sides."""
    path: str
    """The operations as a module. Its inputs lie beside it."""
    message: str
    operation: str | None = None
    unit: str | None = None
    call: int | None = None
    """The call of the computation whose inputs showed it, counted from 1."""
    differing: int | None = None
    elements: int | None = None
    not_finite: int | None = None
    """How many of those that differ are NaN or infinite on one side."""
    position: tuple[int, ...] | None = None
    """Of the worst element, whose two values follow."""
    got: str | None = None
    expected: str | None = None
    changes_result: bool | None = None
    """Whether the result of the whole computation was wrong too."""
    pass_: str | None = msgspec.field(default=None, name="pass")
    evidence: tuple[str, ...] = ()
    """The runs that confirm the pass."""
    script: str | None = None
    """Shows it with the framework alone, as a run did."""


class Computation(msgspec.Struct, frozen=True, kw_only=True):
    """What was done with one computation."""

    unit: str | None
    operations: int = 0
    calls: int = 0
    compared: int = 0
    """Of the calls."""
    notes: tuple[str, ...] = ()
    """What was left out, and why."""


@dataclass(frozen=True)
class Comparison:
    computation: Computation
    findings: Sequence[Finding]
    pid: int | None
    """Of the process that ran it."""


@dataclass(frozen=True, kw_only=True)
class ComparisonRequest:
    recording: Path
    results: Path
    """An empty folder, or that of an earlier run which died."""
    runners: Runners
    interpreter: Path
    is_same_compiler: bool = True


@runtime_checkable
class Isolator(Protocol):
    """A frontend that can record what a program computes, and compute it again in two ways."""

    def choose_runners(self, tested: str | None, reference: str | None) -> Runners:
        """With the defaults filled in. Raises `CrashkitError` for one that is unknown."""

    def local_environment(self, packages: Mapping[str, str]) -> Environment:
        """The devices that a program would find here, for `Frontend.rerun_variables`."""

    def recording_variables(self, folder: Path, limit: int) -> Mapping[str, str]:
        """They make the probe record into `folder`, with inputs of at most `limit` bytes."""

    def record_bundle(self, bundle: Bundle, folder: Path) -> None:
        """Lay out the module and the inputs of a wrong result as a recording."""

    def plan_comparison(self, request: ComparisonRequest) -> RunPlan:
        """It runs under the probe. If it dies, it is run again, and goes on."""

    def comparison_step(self, request: ComparisonRequest) -> str:
        """What the run is doing now."""

    def comparisons(self, request: ComparisonRequest) -> Sequence[Comparison]:
        """One for each recorded computation, also for those that the run has not reached."""

    def finding_files(self) -> Sequence[IRFile]:
        """What lies in the folder of each finding, and makes the `ir` of a bundle."""

    def watching_variables(self, runners: Runners, finding: Finding) -> Mapping[str, str]:
        """They make a wrong result such as this one a failure of any probed run of the program."""
