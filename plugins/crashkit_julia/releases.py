"""Finds a Julia: on the path, among juliaup's, in crashkit's cache, or by installing it."""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from crashkit import CrashkitError, RunPlan
from crashkit.run import conda, environments, tools
from crashkit.run.environments import Progress, silent

_VERSION = re.compile(r"\d+\.\d+(?:\.\d+(?:-[A-Za-z]+[\d.]*)?)?")
_RELEASE = re.compile(r"[1-9]\d*\.\d+\.\d+")
_HOW = "Install juliaup (julialang.org/install), micromamba, mamba or conda, or give --julia the path of a Julia."


def interpreter(given: str | None, progress: Progress) -> Path:
    """With nothing given: the one on the path, else the newest that is here, else the newest there is."""
    if given is None:
        if found := shutil.which("julia"):
            return Path(found).absolute()
        if here := dict(_managed()):
            return here[max(here, key=_order)]
        if not (available := releases()):
            raise CrashkitError(f"there is no Julia here. {_HOW}")
        return release(available[-1], progress)
    path = Path(given).expanduser()
    if _VERSION.fullmatch(given) and not path.exists():
        return release(given, progress)
    path = path / "bin" / "julia" if path.is_dir() else path
    found = shutil.which(path) or (shutil.which(path.absolute()) if path.is_file() else None)
    if found is None:
        raise CrashkitError(f"no Julia at {given}. Give the path of one, or a version such as 1.10.")
    version_of(Path(found).absolute())
    return Path(found).absolute()


@functools.cache
def version_of(julia: Path) -> str:
    said = re.search(
        r"^julia\S* version (\S+)", tools.answer_of(RunPlan(command=(str(julia), "--version"))) or ""
    )
    if said is None:
        raise CrashkitError(f"{julia} is not a working Julia.")
    return said[1]


def installed(version: str) -> Path | None:
    if not _VERSION.fullmatch(version):
        raise CrashkitError(f"{version!r} is not a version of Julia, such as 1.10 or 1.10.4.")
    for folder in os.get_exec_path():
        if found := shutil.which("julia", path=folder):
            try:
                if _fits(version_of(Path(found).absolute()), version):
                    return Path(found).absolute()
            except CrashkitError:
                continue
    here = {each: path for each, path in _managed() if _fits(each, version)}
    return here[max(here, key=_order)] if here else None


def release(version: str, progress: Progress) -> Path:
    if found := installed(version):
        return found
    if juliaup := shutil.which("juliaup"):
        progress(f"Installing Julia {version} with juliaup")
        complaint = tools.complaint_of(RunPlan(command=(juliaup, "add", version)), silent)
        if found := installed(version):
            return found
        if conda.installer() is None:
            raise CrashkitError(f"juliaup cannot install Julia {version}: {' '.join((complaint or [])[-2:])}")
    if conda.installer() is None:
        raise CrashkitError(f"there is no Julia {version} here. {_HOW}")
    offered = sorted(filter(_RELEASE.fullmatch, conda.versions("julia")), key=_order)
    fitting = [each for each in offered if _fits(each, version)]
    if not fitting:
        others = f"It has {', '.join(offered)}." if offered else "It could not be asked."
        raise CrashkitError(
            f"there is no Julia {version} here or on conda-forge. {others} Get it with `juliaup add {version}`, "
            "or give --julia its path."
        )
    return conda.ensure([f"julia={fitting[-1]}"], progress).programs / "julia"


def releases() -> list[str]:
    found = {*(version for version, _ in _managed()), *conda.versions("julia")}
    if juliaup := shutil.which("juliaup"):
        channels = tools.answer_of(RunPlan(command=(juliaup, "list"))) or ""
        found |= {line.split()[0] for line in channels.splitlines() if line.strip()}
    return sorted(filter(_RELEASE.fullmatch, found), key=_order)


def _managed() -> Iterator[tuple[str, Path]]:
    """Those whose versions are known without running them."""
    for environment in environments.cached():
        for pin in environment.pins.requirements:
            if (said := re.fullmatch(r"julia=(\d\S*)", pin)) and (environment.programs / "julia").exists():
                yield said[1], environment.programs / "julia"
    depot = Path(os.environ.get("JULIAUP_DEPOT_PATH") or Path.home() / ".julia")
    for julia in sorted(depot.glob("juliaup/julia-*/bin/julia")):
        if said := _VERSION.match(julia.parent.parent.name.removeprefix("julia-")):
            yield said[0], julia


def _fits(version: str, wanted: str) -> bool:
    return version == wanted or version.startswith(f"{wanted}.")


def _order(version: str) -> tuple[int, ...]:
    numbers, _, prerelease = version.partition("-")
    return (*map(int, numbers.split(".")), not prerelease)
