"""What Julia and juliacall need in order to start where they cannot write to their own folders."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from crashkit.run.plan import Confinement, RunPlan
from crashkit.run.supervisor import environment_of


def variables(plan: RunPlan, confinement: Confinement) -> dict[str, str]:
    inherited = environment_of(plan.variables)
    # The empty entry stands for Julia's own depots. From 1.11 on, it leaves the user's out.
    depots = inherited.get("JULIA_DEPOT_PATH") or os.pathsep
    if depots.startswith(os.pathsep):
        depots = os.path.expanduser("~/.julia") + depots
    users = Path(depots.split(os.pathsep)[0]).absolute()
    # Julia precompiles into the first depot and reads from them all, but has its startup file in the first.
    own = confinement.caches.absolute() / "julia"
    own.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (own / "config").symlink_to(users / "config")
    resolved = {} if plan.language else _resolved(Path(plan.command[0]), users, inherited)
    return {"JULIA_DEPOT_PATH": f"{own}{os.pathsep}{depots}", **resolved}


def _resolved(python: Path, depot: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    """juliapkg locks its project at every import. Told what it has found before, juliacall does without it."""
    if "PYTHON_JULIACALL_EXE" in inherited:
        return {}
    given = inherited.get("PYTHON_JULIAPKG_PROJECT")
    usual = (python.parent.parent / "julia_env", depot / "environments" / "pyjuliapkg")
    for project in [Path(given)] if given else usual:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            found = json.loads((project / "pyjuliapkg" / "meta.json").read_bytes())
            julia = inherited.get("PYTHON_JULIAPKG_EXE") or os.fspath(found["executable"])
            return {"PYTHON_JULIACALL_EXE": julia, "PYTHON_JULIACALL_PROJECT": str(project)}
    return {}
