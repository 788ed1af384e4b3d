"""Chooses the interpreter that replays a bundle."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from crashkit import plugins, trust
from crashkit.bundle import Bundle
from crashkit.errors import CrashkitError
from crashkit.evidence.packages import Packages
from crashkit.run import environments, interpreters
from crashkit.run.environments import Pins, Progress

_EXACT_PIN = re.compile(r"[a-z0-9][a-z0-9-]*==[\w.!+]+")


@dataclass(frozen=True)
class Target:
    interpreter: Path
    versions: dict[str, str]

    @classmethod
    def of(cls, interpreter: Path) -> Target:
        info = interpreters.ask(interpreter)
        return cls(interpreter, Packages(info.search_path, info.version).versions)

    def has(self, pins: dict[str, str]) -> bool:
        return pins.items() <= self.versions.items()


def compiler_versions(bundle: Bundle) -> dict[str, str]:
    """The recorded versions of the packages that define the compiler."""
    frontend = plugins.find_frontend(bundle.crash.frontend)
    packages = bundle.crash.environment.packages
    return {name: packages[name] for name in (frontend.distributions if frontend else ()) if name in packages}


def given(bundle: Bundle, python: str | Path) -> Target:
    interpreter = interpreters.resolve(python)
    frontend = plugins.find_frontend(bundle.crash.frontend)
    if frontend and frontend.module and interpreters.ask(interpreter, [frontend.module]).missing:
        raise CrashkitError(
            f"{interpreter} has no {frontend.module}. Install it there, or leave out --python to use the "
            "recorded versions."
        )
    return Target.of(interpreter)


def recorded(bundle: Bundle, *, for_program: bool, trusted: bool, progress: Progress) -> Target:
    """An interpreter with the recorded versions: one that is here already, or else a new environment."""
    environment = bundle.crash.environment
    requirements = environment.requirements if for_program else environment.compiler_requirements
    if not all(map(_EXACT_PIN.fullmatch, requirements)):
        raise CrashkitError(
            f"the bundle {bundle.path} is damaged: its requirements are not all name==version."
        )
    wanted = compiler_versions(bundle)
    if for_program:
        wanted |= {name: version for name, _, version in (pin.partition("==") for pin in requirements)}
    minor = re.match(r"\d+\.\d+", environment.interpreter.version if environment.interpreter else "")
    pins = Pins.of(requirements, f"=={minor[0]}.*" if minor else None)
    for interpreter in _at_hand(bundle, pins):
        with contextlib.suppress(CrashkitError):
            if (target := Target.of(interpreter)).has(wanted):
                return target
    if not requirements:
        raise CrashkitError(f"{bundle.path} pins nothing to rebuild its environment from. Give --python.")
    trust.require(bundle, trusted, f"install the {len(requirements)} packages that it pins")
    return Target.of(environments.ensure(pins, progress, wheels_only=True).python)


def _at_hand(bundle: Bundle, pins: Pins) -> Iterator[Path]:
    interpreter = bundle.crash.environment.interpreter
    if interpreter and interpreter.executable and trust.is_own(bundle):  # A stranger's path is a command.
        yield Path(interpreter.executable)
    if exact := environments.find(pins):
        yield exact.python
    yield from interpreters.active()
    for name, version in list(compiler_versions(bundle).items())[:1]:
        metadata = f"lib/*/site-packages/{name.replace('-', '_')}-{version.replace('/', '')}.dist-info"
        yield from (each.python for each in environments.cached() if any(each.folder.glob(metadata)))
