"""What a frontend tells the core when its programs are not Python: the protocols that it may implement.

Such a language runs in an interpreter of its own, or embedded in a Python that has imported the frontend's
`module`. Either way its probe leaves files in the run's journal folder, which only its plugin can read.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from crashkit.bundle import Bundle
    from crashkit.crash import Crash, Failure
    from crashkit.evidence.incident import Incident
    from crashkit.evidence.journal import Journal
    from crashkit.frontend import NoReplay
    from crashkit.run.environments import Progress
    from crashkit.run.plan import Outcome, RunPlan


@dataclass(frozen=True)
class Choice:
    """The interpreter that a user has asked for: a path, a command's name or a version."""

    language: str
    interpreter: str


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a run has left."""

    outcome: Outcome
    journals: Sequence[Journal]
    logged: Sequence[Failure]
    """The failures in the log that has standard error, in order."""


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What a bundle should hold about the place where an interpreter ran."""

    packages: Mapping[str, str] = field(default_factory=dict)
    project: Sequence[Path] = ()
    """The files that define its packages, for the bundle's `project/`."""
    system_information: RunPlan | None = None
    """Prints the environment in the form that the language's issue tracker asks for."""


@runtime_checkable
class Releases(Protocol):
    """A frontend whose compiler comes with an interpreter, and so cannot be pinned as a Python package."""

    def releases(self) -> list[str]:
        """The versions that are here or can be installed, the oldest first."""

    def installed(self, version: str) -> Path | None:
        """An interpreter of this version that is here already. `1.10` stands for any `1.10.x`."""

    def release(self, version: str, progress: Progress) -> Path:
        """An interpreter of this version, installed if need be. Raises `CrashkitError` with how to get one."""

    def version_of(self, interpreter: Path) -> str:
        """Raises `CrashkitError` if it is not a working interpreter of this language."""


@runtime_checkable
class Language(Releases, Protocol):
    """A frontend with a language of its own, which has the frontend's name."""

    name: str
    suffix: str
    """Of its programs' file names."""
    stack_signal: int
    """Makes its interpreter print where it is, and end. It is sent at a limit."""

    def interpreter(self, given: str | None, progress: Progress) -> Path:
        """The one that a user means by a `Choice`, or by giving none."""

    def selecting(self, interpreter: Path, variables: Mapping[str, str]) -> Mapping[str, str]:
        """What to add to `variables` so that a Python program embeds this interpreter."""

    def embedding(self, via: str, words: Sequence[str]) -> Sequence[str]:
        """The arguments with which Python runs a program of this language through the module `via`."""

    def instrument(self, plan: RunPlan, folder: Path) -> RunPlan:
        """The plan, changed so that the interpreters that it starts keep journals in `folder`."""

    def processes(self, folder: Path) -> Sequence[int]:
        """The numbers of the interpreters of its own that have kept journals and not exited."""

    def journals(self, folder: Path) -> Sequence[Journal]:
        """Those of this language. One that was embedded has the same process number as its Python's."""

    def shows_failure(self, log: Path) -> bool:
        """A quick look at the log of a run that ended well: is it worth reading?"""

    def explain(self, evidence: Evidence, found: Sequence[Incident]) -> list[Incident]:
        """The run's incidents, given those that the core has found without knowing the language."""

    def setting(self, journal: Journal) -> Setting: ...


@runtime_checkable
class PrintsModules(Protocol):
    """A frontend whose modules cost too much to save in every run, and are printed by a second one."""

    def printing_variables(self, crash: Crash, journal: Journal) -> Mapping[str, str] | NoReplay:
        """Under which variables a rerun's incidents come with their modules."""


@runtime_checkable
class HasStandIn(Protocol):
    """A frontend with another tool that can take some of its modules, where no interpreter is to be had."""

    def stand_in(self, bundle: Bundle, progress: Progress) -> Path | None:
        """The tool, installed if need be, to give to `plan_replay` as the interpreter."""
