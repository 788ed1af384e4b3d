"""Examines a Julia and its project, and the juliacall that embeds it."""

from __future__ import annotations

import dataclasses
import os
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path

from crashkit import CrashkitError
from crashkit.abilities.doctor import Attempt, Clinic, Examination, Problem, Trial
from crashkit.crash import Interpreter
from crashkit.run.environments import silent
from crashkit_julia import bridge, launch, projects, releases

_GPU_PACKAGES = ("CUDA", "AMDGPU", "Metal", "oneAPI", "CUDAnative", "GPUCompiler", "LLVM")


def examine(clinic: Clinic) -> Examination | None:
    python = clinic.python if clinic.python and "juliacall" in clinic.python.modules else None
    setup = bridge.setup_of(python) if python else None
    if clinic.chosen:
        julia: str | None = _chosen(clinic.chosen)
    elif setup is not None:
        julia = shutil.which(setup.julia or "julia")
    elif clinic.is_python_chosen or (julia := shutil.which("julia")) is None:
        return None
    own = _examine_julia(clinic, julia, setup.project if setup else None) if julia else Examination(facts={})
    if python is None or setup is None:
        return own
    embedded = bridge.examine(clinic, python, setup, own)
    return dataclasses.replace(
        own,
        facts={**own.facts, **embedded.facts},
        problems=[*own.problems, *embedded.problems],
        notes=[*own.notes, *embedded.notes],
        works=own.works if embedded.works is None else embedded.works,
    )


def _chosen(given: str) -> str:
    """Unlike other commands, this one installs no release, and takes a Julia that does not start."""
    path = Path(given).expanduser()
    if given[:1].isdigit() and os.sep not in given and not path.exists():
        if (found := releases.installed(given)) is None:
            raise CrashkitError(
                f"there is no Julia {given} here to check. Get it with `juliaup add {given}`."
            )
        return str(found)
    named = shutil.which(path / "bin" / "julia" if path.is_dir() else path)
    if named and Path(named).name.startswith("julia"):
        return os.path.abspath(named)
    return str(releases.interpreter(given, silent))


def _examine_julia(clinic: Clinic, julia: str, project: Path | None) -> Examination:
    options = [f"--project={project}"] if project else []
    trial = Trial(
        command=(julia, "--startup-file=no", *options, str(launch.PROBE / "checkup.jl")),
        variables={"JULIA_PKG_OFFLINE": "true"},
        repair=bridge.GETTING_JULIA,
    )
    attempt = clinic.attempt(trial)
    version = attempt.facts.get("version")
    facts = {name: attempt.facts[name] for name in ("llvm", "cpu", "project") if name in attempt.facts}
    files = projects.files_of(Path(facts["project"])) if "project" in facts else []
    packages = projects.versions(files, version or "")
    if gpu := [f"{name} {packages[name]}" for name in _GPU_PACKAGES if name in packages]:
        facts["packages"] = ", ".join(gpu)
    return Examination(
        facts=facts,
        problems=[*clinic.diagnose(trial, attempt), *_not_instantiated(julia, attempt)],
        notes=list(_resolved_elsewhere(julia, files, version)) if version else [],
        works=attempt.failure is None,
        interpreter=Interpreter(language="julia", version=version or "unknown", executable=julia),
        packages=packages | ({"libLLVM": facts["llvm"]} if "llvm" in facts else {}),
    )


def _pkg(julia: str, project: Path, function: str) -> str:
    return shlex.join([julia, f"--project={project.parent}", "-e", f"using Pkg; Pkg.{function}()"])


def _not_instantiated(julia: str, attempt: Attempt) -> Iterator[Problem]:
    if absent := attempt.facts.get("absent", "").split():
        project = Path(attempt.facts["project"])
        yield Problem(
            check="project",
            summary=f"{project} lists packages that are not installed: {', '.join(sorted(absent))}",
            cure=_pkg(julia, project, "instantiate"),
            is_fatal=True,
        )


def _resolved_elsewhere(julia: str, files: list[Path], version: str) -> Iterator[str]:
    series = version.split(".")[:2]
    if any(each.name.endswith(f"-v{'.'.join(series)}.toml") for each in files):
        return
    for manifest in (each for each in files if each.name.endswith("Manifest.toml")):
        try:
            resolved = str(tomllib.loads(manifest.read_text()).get("julia_version", version))
        except (OSError, ValueError):
            continue
        if resolved.split(".")[:2] != series:
            yield f"{manifest} was resolved by Julia {resolved}. For this one: {_pkg(julia, manifest, 'resolve')}"
