"""Programs from conda-forge, through whichever of micromamba, mamba and conda is here.

They are cached, locked, listed and removed as the Python environments are.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from crashkit.errors import CrashkitError
from crashkit.run import environments, tools
from crashkit.run.environments import CondaPins, PinnedEnvironment, Progress, silent
from crashkit.run.plan import RunPlan

_CHANNEL = ("--override-channels", "--channel", "conda-forge")


def installer() -> str | None:
    names = ("micromamba", "mamba", "conda", os.environ.get("MAMBA_EXE"), os.environ.get("CONDA_EXE"))
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def ensure(specifications: Iterable[str], progress: Progress = silent) -> PinnedEnvironment:
    """The environment with these packages, each `name=version`. Its programs are in `bin/`."""
    pins = CondaPins(tuple(sorted(specifications)))
    return environments.find_or_build(pins, progress, lambda folder: _build(folder, pins, progress))


def versions(package: str) -> list[str]:
    """Those that conda-forge has for this machine. None if it cannot be asked."""
    if (tool := installer()) is None:
        return []
    try:
        answer = json.loads(
            tools.answer_of(RunPlan(command=(tool, "search", *_CHANNEL, "--json", package))) or ""
        )
        builds = answer["result"]["pkgs"] if "result" in answer else answer[package]
        return list(dict.fromkeys(each["version"] for each in builds if each["name"] == package))
    except (ValueError, KeyError, TypeError):
        return []


def _build(folder: Path, pins: CondaPins, progress: Progress) -> None:
    wanted = " ".join(pins.requirements)
    if (tool := installer()) is None:
        raise CrashkitError(f"cannot install {wanted} from conda-forge: install micromamba, mamba or conda.")
    progress(f"Installing {wanted} from conda-forge into environment {folder.name}")
    command = (tool, "create", "--yes", "--prefix", str(folder), *_CHANNEL, *pins.requirements)
    if (complaint := tools.complaint_of(RunPlan(command=command, cwd=folder.parent), silent)) is not None:
        raise CrashkitError(f"cannot install {wanted} from conda-forge: {' '.join(complaint[-4:])[:400]}")
