"""The releases of a bundle's compiler, and a place to run its program in each."""

from __future__ import annotations

import contextlib
import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from crashkit import plugins
from crashkit.analysis import targets
from crashkit.bundle import Bundle
from crashkit.errors import CrashkitError
from crashkit.frontend import Frontend
from crashkit.language import Language
from crashkit.run import environments, index
from crashkit.run.environments import Pins, Progress
from crashkit.run.index import Release, UnsatisfiableError

COMPANION_DELAY = timedelta(days=7)
"""A framework's companions are released within days of it, and not always before."""
LOOK_BACK = timedelta(days=3 * 365)
"""How far before the recorded release the list goes."""

_PYTHON_STEPS = (0, 1, 2, 3, -1, -2, -3)


@dataclass(frozen=True)
class Installation:
    interpreter: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What differs from the recorded environment besides the compiler."""


class ReleaseLine(Protocol):
    package: str
    recorded: str

    def versions(self) -> list[str]: ...

    def install(self, version: str) -> Installation:
        """Raises `CrashkitError` if that release is not to be had."""


def line_of(bundle: Bundle, progress: Progress) -> ReleaseLine:
    """The caller has settled that the bundle may be trusted."""
    if language := plugins.find_language(bundle.crash.frontend):
        return _Interpreters(bundle, language, progress)
    frontend = plugins.find_frontend(bundle.crash.frontend)
    if frontend is None or not frontend.distributions:
        raise CrashkitError(f"{bundle.path} has no frontend whose releases could be bisected.")
    return _Packages(bundle, frontend, progress)


def pins_for(
    package: str,
    release: Release,
    companions: Iterable[str],
    others: Sequence[str],
    python: str,
) -> tuple[Pins, tuple[str, ...]]:
    """A release with its companions as of its date, and the `others` as pinned wherever they fit.

    The Python nearest to the given one that the release has wheels for is used. Also returns notes on what
    had to change.
    """
    as_of = release.date + COMPANION_DELAY if release.date else None
    wanted = [f"{package}=={release.version}", *companions]
    major, minor = map(int, python.split(".")[:2])
    complaints = []
    for version in (f"{major}.{minor + step}" for step in _PYTHON_STEPS):
        try:
            compiler = index.resolve(wanted, version, as_of)
            pins, notes = _with_others(compiler, others, version)
        except UnsatisfiableError as error:
            complaints.append(error)
            continue
        changed = () if version == f"{major}.{minor}" else (f"on Python {version}",)
        return Pins.of(pins, f"=={version}.*"), (*changed, *notes)
    raise complaints[0]


def _with_others(
    compiler: list[str], others: Sequence[str], python: str
) -> tuple[list[str], tuple[str, ...]]:
    taken = set(map(name_of, compiler))
    kept = [pin for pin in others if name_of(pin) not in taken]
    if not kept:
        return compiler, ()
    with contextlib.suppress(UnsatisfiableError):
        return index.resolve([*compiler, *kept], python, None), ()
    # Some do not go with this release. Keep each that does, and let the others be what fits.
    held: list[str] = []
    for pin in kept:
        with contextlib.suppress(UnsatisfiableError):
            index.resolve([*compiler, *held, pin], python, None)
            held.append(pin)
    loose = [name_of(pin) for pin in kept if pin not in held]
    pins = index.resolve([*compiler, *held, *loose], python, None)
    return pins, (f"with {', '.join(pin for pin in pins if name_of(pin) in loose)}",)


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement, maxsplit=1)[0].lower()


def companions_among(frontend: Frontend, requirements: Iterable[str]) -> list[str]:
    names = [name for name in map(name_of, requirements) if name != frontend.distributions[0]]
    patterns = (*frontend.distributions, *frontend.companions)
    return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]


class _Packages:
    def __init__(self, bundle: Bundle, frontend: Frontend, progress: Progress) -> None:
        self._bundle, self._frontend, self._progress = bundle, frontend, progress
        self.package = frontend.distributions[0]
        if self.package not in bundle.crash.environment.packages:
            raise CrashkitError(f"{bundle.path} does not say which {self.package} it ran on.")
        self.recorded = bundle.crash.environment.packages[self.package]

    def versions(self) -> list[str]:
        from packaging.version import Version

        self._progress(f"Listing the releases of {self.package}")
        found: list[str] = []
        horizon = None
        for release in index.releases(self.package):
            if horizon and release.date and release.date < horizon:
                break
            if horizon is None and release.date and Version(release.version) <= Version(self.recorded):
                horizon = release.date - LOOK_BACK
            found.append(release.version)
        return found

    def install(self, version: str) -> Installation:
        environment = self._bundle.crash.environment
        if version == self.recorded:
            target = targets.recorded(self._bundle, for_program=True, trusted=True, progress=self._progress)
            return Installation(target.interpreter)
        compiler = environment.compiler_requirements
        pins, notes = pins_for(
            self.package,
            index.release(self.package, f"=={version}"),
            companions_among(self._frontend, compiler),
            [pin for pin in environment.requirements if pin not in compiler],
            environment.interpreter.version if environment.interpreter else "3.11",
        )
        return Installation(environments.ensure(pins, self._progress, wheels_only=True).python, notes=notes)


class _Interpreters:
    def __init__(self, bundle: Bundle, language: Language, progress: Progress) -> None:
        self._bundle, self._language, self._progress = bundle, language, progress
        self.package = language.name
        interpreter = bundle.crash.environment.interpreter_of(language.name)
        if interpreter is None:
            raise CrashkitError(f"{bundle.path} does not say which {language.name} it ran on.")
        self.recorded = interpreter.version

    def versions(self) -> list[str]:
        self._progress(f"Listing the releases of {self.package}")
        return self._language.releases()

    def install(self, version: str) -> Installation:
        bundle, language, progress = self._bundle, self._language, self._progress
        if version == self.recorded:
            found = targets.recorded_release(
                bundle, language, for_program=True, trusted=True, progress=progress
            )
            interpreter = found.interpreter
        else:
            interpreter = language.release(version, progress)
        if targets.language_of(bundle, for_program=True) is not None:
            return Installation(interpreter)
        python = targets.recorded(bundle, for_program=True, trusted=True, progress=progress)
        variables = bundle.crash.program.variables if bundle.crash.program else {}
        return Installation(python.interpreter, language.selecting(interpreter, variables))
