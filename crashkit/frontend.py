"""What a plugin tells the core about its frontend. Plugins describe; the core executes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path
from typing import Protocol, runtime_checkable

from crashkit.bundle import Bundle
from crashkit.crash import Environment, Failure, Phase
from crashkit.run.plan import RunPlan
from crashkit.run.scripts import Script


class Frontend:
    """A framework whose compiler can fail. Subclass it; only `name` is required."""

    name: str
    module: str | None = None
    """The top-level module whose import shows that a program uses the framework."""
    probe: Path | None = None
    """A package to load into the program when it imports `module`. The core calls its `attach(probe)`."""
    distributions: tuple[str, ...] = ()
    """The packages whose versions define the compiler, the framework's own first."""
    companions: tuple[str, ...] = ()
    """Patterns for other packages that the compiler needs when installed, and does not declare."""
    libraries: tuple[str, ...] = ()
    """Other packages whose versions belong on the first screen, such as those of another language."""
    variables: tuple[str, ...] = ()
    """Environment variables to record, and to restore for a rerun. `NAME_*` allows a prefix."""
    builds_on: tuple[str, ...] = ()
    """Frontends that this one imports. A program that uses both is reported as this one."""
    example: str | None = None
    """A shipped reproducer to suggest to a newcomer, such as `jax/dot-transpose`."""
    abilities: Mapping[str, str] = {}
    """Modules that implement protocols of `crashkit.abilities`, by the protocol's name. No capture pays for them."""

    def is_used_by(self, script: Script) -> bool:
        """Whether the script is sure to need the framework."""
        return self.module in script.imports()

    def rerun_variables(self, environment: Environment) -> Mapping[str, str]:
        """Variables for each process that crashkit starts of its own accord. They override recorded ones."""
        return {}

    def phase_of(self, frames: Sequence[str]) -> Phase | None:
        """What a native stack shows the framework to be doing, if it is the framework's at all."""
        return None

    def refine(self, failure: Failure, text: str, files: Mapping[str, Path]) -> Failure:
        """Add what can be learnt from the compiler's `text` together with the IR `files`, by role."""
        return failure

    def system_information(self, environment: Environment, installed: Sequence[Distribution]) -> str | None:
        """The environment in the form that the framework's issue tracker asks for."""
        return None


@dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    bundle: Bundle
    """Written by a stranger, perhaps. Take no command and no path outside it from it."""
    module: Path
    """The bundle's input, or a candidate that stands in for it."""
    interpreter: Path
    is_same_compiler: bool
    """Whether the interpreter has the recorded versions of the frontend's `distributions`."""
    scratch: Path
    dump: Path | None = None
    """Where the compiler's own dump should go, if one is wanted."""


@dataclass(frozen=True, kw_only=True)
class ModuleReplay:
    plan: RunPlan
    runs_code: bool = False
    """Whether the module is run as native code, for which a bundle must be trusted."""
    makes_dump: bool = False
    invalid_if: str = r"^cannot replay: (.+)"
    """A pattern for output which shows that the module never got as far as the failure could be."""
    control: RunPlan | None = None
    """The same run on a trivial module. A tool that fails on that too has reproduced nothing."""


@dataclass(frozen=True)
class NoReplay:
    reason: str
    """Completes "replayed the bundled program, because ..."."""


@runtime_checkable
class Replayer(Protocol):
    """A frontend that can give a module to its compiler again, without the program."""

    def plan_replay(self, request: ReplayRequest) -> ModuleReplay | NoReplay:
        """The plan runs under the probe, and is diagnosed as a capture is."""
