"""Why a trial failed: a variable, a module that nothing declares, or a damaged package."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from crashkit.abilities.doctor import Attempt, Problem, Trial
from crashkit.abilities.installation import Installation
from crashkit.diagnostics.doctor.trials import guarding_variables
from crashkit.frontend import Frontend
from crashkit.probe.privacy import recordable

_LOADING = ("LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONPATH")
_DISTRIBUTIONS = {"pkg_resources": "setuptools<81", "distutils": "setuptools", "yaml": "pyyaml"}
_FAULTHANDLER_FRAME = re.compile(r'^  File "(.+-packages/.+)", line \d+ in ', re.MULTILINE)


def diagnose(
    trial: Trial,
    attempt: Attempt,
    frontend: Frontend,
    python: Installation | None,
    run: Callable[[Trial], Attempt],
) -> list[Problem]:
    if attempt.failure is None:
        return []

    def run_with(changes: Mapping[str, str | None]) -> Attempt:
        return run(dataclasses.replace(trial, variables={**trial.variables, **changes}))

    if python is not None and (missing := _missing_module(attempt, python)):
        return [missing]
    if not attempt.hit_a_limit and (found := _variables(_suspects(frontend, trial), attempt, run_with)):
        return found
    if attempt.failure.endswith("SIGILL"):
        summary = f"{attempt.failure}: it was built for instructions that this processor or emulator lacks"
    else:
        summary = attempt.failure
    cure = trial.repair or (_reinstalling(attempt, frontend, python) if python else "")
    return [Problem(check="broken", summary=summary, cure=cure, is_fatal=True)]


def _missing_module(attempt: Attempt, python: Installation) -> Problem | None:
    module = attempt.facts.get("missing module", "")
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", module, re.ASCII) or _owner(python, module):
        return None
    package = _DISTRIBUTIONS.get(module, module.replace("_", "-").lower())
    if any(package in python.requirements(each) for each in python.versions):
        return None  # The check of the dependencies has it, and knows the version.
    importer = _owner(python, _entry_of(attempt))
    who = python.label(importer) if importer else "the framework"
    return Problem(
        check="undeclared-dependency",
        summary=f"{who} imports {module} without declaring it, and it is not installed",
        cure=python.install(package),
        evidence=attempt.failure,
        is_fatal=True,
    )


def _suspects(frontend: Frontend, trial: Trial) -> dict[str, str]:
    names = recordable(dict.fromkeys(os.environ, ""), (*frontend.variables, *_LOADING))
    fixed = {*trial.variables, *guarding_variables(trial.platform)}
    return {name: trial.rewritten.get(name, os.environ[name]) for name in names if name not in fixed}


def _variables(
    suspects: Mapping[str, str], attempt: Attempt, run_with: Callable[[Mapping[str, str | None]], Attempt]
) -> list[Problem]:
    """Unsets them all, and puts back one after another. Each cure is one under which the trial has passed."""
    changes: dict[str, str | None] = dict.fromkeys(suspects)
    if not suspects or run_with(changes).failure:
        return []
    problems = []
    for name in suspects:
        others = {each: value for each, value in changes.items() if each != name}
        failed = run_with(others) if others else attempt
        if failed.failure is None:
            changes = others
            continue
        words = suspects[name].split()
        named = [word for word in words if _is_named(word, failed.output)]
        rest = " ".join(word for word in words if word not in named)
        if named and rest and not run_with({**others, name: rest}).failure:
            changes[name] = rest
        problems.append(_bad_variable(name, named if changes[name] else [], failed))
    return problems


def _bad_variable(name: str, guilty: list[str], failed: Attempt) -> Problem:
    """Without `guilty` words, the whole value is at fault."""
    value = os.environ[name]
    if not recordable({name: value}, [name]):
        what, cure = f"{name} as it is set", f"unset {name}"
    elif guilty:
        rest = " ".join(word for word in value.split() if word not in guilty)
        what, cure = f"{' '.join(guilty)} in {name}", f"export {name}={shlex.quote(rest)}"
    else:
        what, cure = f"{name}={value}", f"unset {name}"
    summary = f"fails with {what}, and works without"
    return Problem(check="variable", summary=summary, cure=cure, evidence=failed.failure, is_fatal=True)


def _is_named(word: str, output: str) -> bool:
    flag = word.partition("=")[0].lstrip("-")
    return bool(flag) and re.search(rf"(?<!\w){re.escape(flag)}(?![\w-])", output) is not None


def _reinstalling(attempt: Attempt, frontend: Frontend, python: Installation) -> str:
    """The package whose code was running, or else the framework's own."""
    module = attempt.step.removeprefix("import ")
    missing = attempt.facts.get("missing module", "").partition(".")[0]
    owners: Iterable[str | None] = (_owner(python, each) for each in (missing, _entry_of(attempt), module))
    owner = next(filter(None, owners), None)
    names = [owner] if owner else [each for each in frontend.distributions if each in python.versions]
    if not names:
        return python.install(frontend.distributions[0])
    return python.install(*(f"{name}=={python.versions[name]}" for name in names), again=True)


def _entry_of(attempt: Attempt) -> str:
    """The entry of site-packages in which the trial raised or died."""
    died = _FAULTHANDLER_FRAME.search(attempt.output)
    file = attempt.facts.get("failing file") or (died[1] if died else "")
    return Path(file.rpartition("-packages/")[2].partition("/")[0]).stem


def _owner(python: Installation, module: str) -> str | None:
    if not module:
        return None
    entry = re.compile(rf"^{re.escape(module)}(?:/|\.py,)", re.MULTILINE)
    owners = [
        name for name, each in python.distributions.items() if entry.search(each.read_text("RECORD") or "")
    ]
    return min(owners, key=len, default=None)
