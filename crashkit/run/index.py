"""Asks the package index, through uv, so that the user's own index settings and credentials apply."""

from __future__ import annotations

import subprocess
import sys
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from crashkit.errors import CrashkitError
from crashkit.run.environments import root
from crashkit.run.supervisor import environment_of
from crashkit.run.uv import uv_complaint, uv_plan

_ANY_PYTHON = "3.99"
_SECONDS = 600


class UnsatisfiableError(CrashkitError):
    """The index answered, and has nothing that fits."""


@dataclass(frozen=True)
class Release:
    version: str
    date: datetime | None
    """None if the index does not tell."""


def release(package: str, specifier: str = "") -> Release:
    """The newest release that fits, for whichever Python and platform."""
    arguments = ["--universal", "--no-deps", "--python-version", _ANY_PYTHON, "--format", "pylock.toml"]
    (found,) = tomllib.loads(_compile([package + specifier], arguments))["packages"]
    dates = (file.get("upload-time") for file in (*found.get("wheels", ()), found.get("sdist", {})))
    return Release(found["version"], min(filter(None, dates), default=None))


def releases(package: str) -> Iterator[Release]:
    """The newest first. uv lists none, so each is the newest below the one before."""
    found = release(package)
    while True:
        yield found
        try:
            found = release(package, f"<{found.version}")
        except UnsatisfiableError:
            return


def resolve(requirements: Iterable[str], python: str, as_of: datetime | None) -> list[str]:
    """Exact pins, of wheels only, as they would have been chosen at that time."""
    arguments = ["--python-version", python, "--only-binary", ":all:", "--no-annotate"]
    arguments += [f"--exclude-newer={as_of.isoformat()}"] if as_of else []
    return [line for line in _compile(requirements, arguments).splitlines() if line[:1].isalnum()]


def _compile(requirements: Iterable[str], arguments: list[str]) -> str:
    root().mkdir(parents=True, exist_ok=True)
    plan = uv_plan(
        ["pip", "compile", "-", "--quiet", "--no-header", "--python", sys.executable, *arguments], root()
    )
    try:
        done = subprocess.run(
            plan.command,
            input="\n".join(requirements),
            cwd=plan.cwd,
            env=environment_of(plan.variables),
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise CrashkitError(f"the package index did not answer in {_SECONDS} s.") from error
    if done.returncode:
        complaint = uv_complaint(done.stderr.splitlines())
        is_answer = "No solution found" in complaint and "network" not in complaint
        raise (
            UnsatisfiableError(complaint)
            if is_answer
            else CrashkitError(f"cannot ask the package index: {complaint}")
        )
    return done.stdout
