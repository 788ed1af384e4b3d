"""Gets the probe into the Julias that a command starts."""

from __future__ import annotations

import dataclasses
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from crashkit import CrashkitError, RunPlan
from crashkit.run.supervisor import environment_of

PROBE = Path(__file__).parent / "probe"
PRELOAD = f"--load={PROBE / 'probe.jl'}"

_ON_THE_PATH = PROBE / "path"
"""Holds a `julia` that starts the real one with the probe, and the module behind `--via`."""
VIA = "crashkit_via_juliacall"
_JULIA = re.compile(r"julia(?:-debug|-?\d[\d.]*)?")
_WRAPPERS = ("env", "time", "timeout", "nice", "nohup", "srun", "mpiexec", "mpirun", "mpiexecjl", "taskset")


def instrument(plan: RunPlan, folder: Path, variables: Iterable[str]) -> RunPlan:
    (folder / "variables").write_text("".join(f"{name}\n" for name in variables))
    if plan.confinement is not None:
        from crashkit_julia import confined  # A capture has no need of it.

        plan = dataclasses.replace(
            plan, variables={**plan.variables, **confined.variables(plan, plan.confinement)}
        )
    words, inherited = plan.command, environment_of(plan.variables)
    names = [Path(word).name for word in words]
    start = 0 if plan.language == "julia" else _julia_in(names)
    if start is not None:
        start += 1 + any(word.startswith("+") for word in words[start + 1 : start + 2])  # juliaup's channel.
        return dataclasses.replace(plan, command=(*words[:start], PRELOAD, *words[start:]))
    if VIA in words:
        return _with_first(plan, "PYTHONPATH", inherited)
    if not names[0].startswith(("python", "pypy")) and shutil.which("julia", path=inherited.get("PATH")):
        return _with_first(plan, "PATH", inherited)  # A shell script or a makefile may start one.
    return plan


def embedding(via: str, words: Sequence[str]) -> tuple[str, ...]:
    if via != "juliacall":
        raise CrashkitError(f"a Julia program cannot be run via {via}. The one choice is juliacall.")
    return ("-m", VIA, *words)


def selecting(julia: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """juliacall takes an executable only together with a project, and otherwise leaves both to juliapkg."""
    has_project = "PYTHON_JULIACALL_PROJECT" in variables
    return {"PYTHON_JULIACALL_EXE" if has_project else "PYTHON_JULIAPKG_EXE": str(julia)}


def _julia_in(names: Sequence[str]) -> int | None:
    """Only where it is the program that runs: to `make` or `pytest`, the word is an argument."""
    reach = len(names) if names[0] in _WRAPPERS else 1
    return next((index for index, name in enumerate(names[:reach]) if _JULIA.fullmatch(name)), None)


def _with_first(plan: RunPlan, name: str, inherited: Mapping[str, str]) -> RunPlan:
    value = os.pathsep.join(filter(None, (str(_ON_THE_PATH), inherited.get(name))))
    return dataclasses.replace(plan, variables={**plan.variables, name: value})
