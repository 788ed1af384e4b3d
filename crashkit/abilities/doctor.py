"""How a frontend examines its own installation. It says what to try, and the core runs it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

import msgspec

from crashkit.abilities.installation import Installation
from crashkit.crash import Interpreter

_CHECKUP = Path(__file__).parent.parent / "probe" / "startup" / "checkup.py"


class Problem(msgspec.Struct, frozen=True, kw_only=True):
    """Something that keeps the framework from working, and a shell command that puts it right."""

    check: str
    """A stable name for the sort of problem, such as `dependency`."""
    summary: str
    cure: str
    frontend: str | None = None
    evidence: str | None = None
    """How a trial failed."""
    is_fatal: bool = False
    """Whether it is reason enough for a trial to fail."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A short program. It appends lines of `NAME<tab>VALUE` to the file that `$CRASHKIT_ANSWERS` names.

    The name `step` announces what it does next, and `done` that it got to its end. Any other is a fact.
    """

    command: tuple[str, ...]
    variables: Mapping[str, str | None] = field(default_factory=dict)
    """They hold in every attempt."""
    rewritten: Mapping[str, str] = field(default_factory=dict)
    """The user's own variables, made harmless. Like the user's others, they may be left out to find a cause."""
    platform: str | None = None
    """The accelerator that it should use. The frontends' `rerun_variables` have the last word."""
    patience: float = 1
    """How many times the default time limit it may take."""
    repair: str | None = None
    """The cure for a failure of no known cause, where that is not to reinstall a Python package."""


def in_python(python: Installation, modules: Sequence[str], probe: Path) -> tuple[str, ...]:
    """The command of a trial that imports the modules one by one, and then calls the probe's `check(tell)`."""
    return (str(python.executable), str(_CHECKUP), str(probe), *modules)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What came of a trial."""

    facts: Mapping[str, str]
    output: str
    step: str
    """The last that it announced."""
    failure: str | None = None
    """Such as `import jax dies of SIGILL`. None if it passed."""
    hit_a_limit: bool = False


class Clinic(Protocol):
    """What the core offers a doctor."""

    @property
    def python(self) -> Installation | None: ...

    @property
    def chosen(self) -> str | None:
        """The interpreter of the frontend's own language that the user asked about, as it was given."""

    @property
    def is_python_chosen(self) -> bool: ...

    @property
    def scratch(self) -> Path: ...

    def attempt(self, trial: Trial) -> Attempt: ...

    def diagnose(self, trial: Trial, attempt: Attempt) -> list[Problem]:
        """Why the attempt failed, if it did. It may try again, with fewer environment variables."""


@dataclass(frozen=True, kw_only=True)
class Examination:
    facts: Mapping[str, str]
    """Versions, devices and tools, in the order in which to show them."""
    problems: Sequence[Problem] = ()
    notes: Sequence[str] = ()
    """What is worth knowing, and may well be meant."""
    works: bool | None = None
    """Whether its tiny program compiled and ran. None if that was not tried."""
    interpreter: Interpreter | None = None
    """That of the frontend's own language."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """Those of that language."""
    narrower: Mapping[str, str] = field(default_factory=dict)
    """Version specifiers for a cure to use, where the framework declares looser ones than it can bear."""


@runtime_checkable
class Doctor(Protocol):
    def examine(self, clinic: Clinic) -> Examination | None:
        """None if the framework is not there. The core checks the dependencies that it declares."""
