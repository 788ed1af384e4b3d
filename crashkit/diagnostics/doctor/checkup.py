"""Lets each frontend's doctor examine an installation, and puts their answers together."""

from __future__ import annotations

import functools
import os
import platform
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from crashkit import plugins
from crashkit.abilities.doctor import Attempt, Doctor, Examination, Problem, Trial
from crashkit.abilities.installation import Installation
from crashkit.crash import Environment, Interpreter, Limits
from crashkit.diagnostics.doctor import causes, dependencies, trials
from crashkit.diagnostics.doctor.secrets import without_secrets
from crashkit.errors import CrashkitError
from crashkit.evidence.packages import Packages
from crashkit.evidence.session import VARIABLES
from crashkit.frontend import Frontend
from crashkit.language import Choice
from crashkit.probe.privacy import recordable
from crashkit.run import interpreters
from crashkit.run.environments import Progress


class FrontendState(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    works: bool | None
    """Whether a tiny program compiled and ran. None if that was not tried."""
    facts: dict[str, str]


class Checkup(msgspec.Struct, frozen=True, kw_only=True):
    environment: Environment
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]
    frontends: tuple[FrontendState, ...]


@dataclass(frozen=True, kw_only=True)
class _Clinic:
    frontend: Frontend
    python: Installation | None
    chosen: str | None
    is_python_chosen: bool
    scratch: Path
    limits: Limits
    announce: Progress
    is_hopeless: bool
    """A framework that this one builds on has failed already."""

    def attempt(self, trial: Trial) -> Attempt:
        self.announce(f"Checking {self.frontend.name}")
        return trials.run(trial, self.scratch, self.limits)

    def diagnose(self, trial: Trial, attempt: Attempt) -> list[Problem]:
        if self.is_hopeless:
            return []
        return causes.diagnose(trial, attempt, self.frontend, self.python, self.attempt)


def check(python: Path | None, choice: Choice | None, limits: Limits, progress: Progress) -> Checkup:
    """A `choice` without a `python` is a question about that language alone."""
    frontends = sorted(plugins.frontends(), key=lambda each: bool(each.builds_on))
    if choice is not None and python is None:
        frontends = [plugins.frontend(choice.language)]
    installation = _installation([python] if python else interpreters.active(), frontends)
    host = installation if python or installation.modules or choice is None else None
    examined: dict[Frontend, Examination] = {}
    with tempfile.TemporaryDirectory(prefix="crashkit-doctor-") as scratch:
        for frontend in frontends:
            failed = {each.name for each, found in examined.items() if found.works is False}
            clinic = _Clinic(
                frontend=frontend,
                python=host,
                chosen=choice.interpreter if choice and choice.language == frontend.name else None,
                is_python_chosen=python is not None,
                scratch=Path(scratch),
                limits=limits,
                announce=functools.cache(progress),
                is_hopeless=bool(failed.intersection(frontend.builds_on)),
            )
            doctor = plugins.ability(frontend, Doctor)
            if doctor is not None and (found := doctor.examine(clinic)) is not None:
                examined[frontend] = found
    return Checkup(
        environment=_environment(host, examined),
        problems=tuple(
            map(_presentable, _problems(host, examined) if examined else [_nothing(installation)])
        ),
        notes=tuple(without_secrets(note) for each in examined.values() for note in each.notes),
        frontends=tuple(
            FrontendState(
                name=frontend.name,
                works=found.works,
                facts={name: without_secrets(value) for name, value in found.facts.items()},
            )
            for frontend, found in examined.items()
        ),
    )


def _installation(candidates: Sequence[Path], frontends: Sequence[Frontend]) -> Installation:
    """The first candidate that has a framework, or else the first that works."""
    modules = {each.module for each in frontends if each.module}
    working, complaints = [], []
    for executable in candidates:
        try:
            info = interpreters.ask(executable, modules, variables=trials.guarding_variables())
        except CrashkitError as error:
            complaints.append(error)
            continue
        working.append((executable, info))
        if modules.difference(info.missing):
            break
    if not working:
        raise complaints[0]
    executable, info = working[-1] if modules.difference(working[-1][1].missing) else working[0]
    packages = Packages(info.search_path, info.version)
    described = {
        each.module for each in frontends if each.module and packages.versions.keys() & each.distributions[:1]
    }
    return Installation(
        executable=executable,
        version=info.version,
        versions=packages.versions,
        distributions=packages.installed,
        modules=modules.difference(info.missing) | described,
    )


def _problems(python: Installation | None, examined: Mapping[Frontend, Examination]) -> list[Problem]:
    """A failure of no known cause becomes the evidence of a problem that explains it."""
    found = [
        replace(problem, frontend=frontend.name)
        for frontend, each in examined.items()
        for problem in each.problems
    ]
    if python is not None:
        narrower = {name: spec for each in examined.values() for name, spec in each.narrower.items()}
        found[:0] = [
            *_shadowing(python, list(examined)),
            *dependencies.unmet(python, list(examined), narrower),
        ]
    problems = [each for each in found if each.check != "broken"]
    for failure in (each for each in found if each.check == "broken"):
        related = {each.name for each in examined if failure.frontend in (each.name, *each.builds_on)}
        explaining = (
            index
            for index, each in enumerate(problems)
            if each.is_fatal and each.frontend in related and each.evidence is None and each.check != "broken"
        )
        if (index := next(explaining, None)) is None:
            problems.append(failure)
        else:
            problems[index] = replace(problems[index], evidence=failure.summary)
    return problems


def _shadowing(python: Installation, frontends: Sequence[Frontend]) -> list[Problem]:
    return [
        Problem(
            check="shadowed",
            frontend=each.name,
            summary=f"programs in this folder import {each.module}.py in place of the installed package",
            cure=shlex.join(["mv", "-n", f"{each.module}.py", f"my_{each.module}.py"]),
        )
        for each in frontends
        if each.module in python.modules
        and Path(f"{each.module}.py").is_file()
        and not Path("__init__.py").exists()
    ]


def _nothing(python: Installation) -> Problem:
    names = [each.distributions[0] for each in plugins.frontends() if each.distributions]
    plain = [
        each.distributions[0] for each in plugins.frontends() if each.distributions and not each.builds_on
    ]
    return Problem(
        check="no-framework",
        summary=f"this Python has none of {', '.join(sorted(names))}. Give --python if you meant another",
        cure=python.install(*sorted(plain)[:1]),
        is_fatal=True,
    )


def _presentable(problem: Problem) -> Problem:
    evidence = problem.evidence and without_secrets(problem.evidence)
    return replace(problem, summary=without_secrets(problem.summary), evidence=evidence)


def _environment(python: Installation | None, examined: Mapping[Frontend, Examination]) -> Environment:
    own = (
        [Interpreter(language="python", version=python.version, executable=str(python.executable))]
        if python
        else []
    )
    found = [*own, *(each.interpreter for each in examined.values() if each.interpreter), None, None]
    packages = dict(python.versions) if python else {}
    for each in examined.values():
        packages.update(each.packages)
    return Environment(
        packages=packages,
        interpreter=found[0],
        embedded=found[1],
        platform=platform.platform(),
        devices=next((each.facts["devices"] for each in examined.values() if "devices" in each.facts), None),
        variables=recordable(
            os.environ, (*VARIABLES, *(name for each in examined for name in each.variables))
        ),
    )
