"""From the definition of an environment to an interpreter."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crashkit import plugins
from crashkit.analysis import releases
from crashkit.crash import Environment, Interpreter
from crashkit.errors import CrashkitError
from crashkit.language import Language
from crashkit.matrix.cells import NEWEST
from crashkit.matrix.named_environments import Definition
from crashkit.run import environments, index, interpreters
from crashkit.run.environments import Pins, Progress


@dataclass(frozen=True)
class Provision:
    name: str
    interpreter: Path
    environment: Environment = field(default_factory=Environment)
    tools: Path | None = None


def provide(name: str, definition: Definition, extra: Sequence[str], progress: Progress) -> Provision:
    """For `NEWEST`, `definition` is that of the latest named environment."""
    found = (
        _newest(definition, extra, progress) if name == NEWEST else _named(name, definition, extra, progress)
    )
    if not definition.tools:
        return found
    folder = environments.ensure(Pins.of(definition.tools), progress).folder
    return replace(found, tools=next(folder.glob("lib/*/site-packages/**/bin"), folder / "bin"))


def _named(name: str, definition: Definition, extra: Sequence[str], progress: Progress) -> Provision:
    frontend = plugins.frontend(definition.frontend) if definition.frontend else None
    if language := plugins.find_language(definition.frontend):
        if definition.interpreter:
            interpreter = language.interpreter(definition.interpreter, progress)
        elif definition.version:
            interpreter = language.release(definition.version, progress)
        else:
            raise CrashkitError(f"the environment {name} has neither a version nor an interpreter.")
        return _of_language(name, language, interpreter)
    if definition.interpreter is None:
        return Provision(name, environments.ensure(definition.pins(extra), progress).python)
    interpreter = interpreters.resolve(definition.interpreter)
    if frontend and frontend.module and interpreters.ask(interpreter, [frontend.module]).missing:
        raise CrashkitError(f"{interpreter} has no module {frontend.module}.")
    return Provision(name, interpreter)


def _newest(latest: Definition, extra: Sequence[str], progress: Progress) -> Provision:
    """The newest release of the frontend, with the companions that the `latest` named environment has."""
    frontend = plugins.frontend(latest.frontend or "")
    if language := plugins.find_language(frontend.name):
        version = language.releases()[-1]
        name = f"{frontend.name}-{version} (newest)"
        return _of_language(name, language, language.release(version, progress))
    if not frontend.distributions:
        raise CrashkitError(f"the frontend {frontend.name} has no releases.")
    package = frontend.distributions[0]
    version = index.release(package).version
    companions = releases.companions_among(frontend, latest.requirements)
    python = latest.python or platform.python_version()
    # No date: this is what someone who installs it today gets.
    pins, _ = releases.pins_for(package, index.Release(version, None), companions, extra, python)
    return Provision(f"{frontend.name}-{version} (newest)", environments.ensure(pins, progress).python)


def _of_language(name: str, language: Language, interpreter: Path) -> Provision:
    return Provision(
        name, interpreter, Environment(interpreter=Interpreter(language=language.name, version=""))
    )
