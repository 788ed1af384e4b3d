"""Examines an installation of Catalyst: the PennyLane and Lightning beside it, its linker, and a tiny circuit."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.specifiers import SpecifierSet

from crashkit.abilities.doctor import Clinic, Examination, Problem, Trial, in_python
from crashkit.abilities.installation import Installation, lowest

_PROBE = Path(__file__).parent / "probe" / "checkup.py"
_CATALYST = "pennylane-catalyst"
_LIGHTNING = "pennylane-lightning"
_LINKERS = ("clang", "gcc", "c99", "c89", "cc")
_GETTING_A_LINKER = {
    "/usr/bin/apt-get": "sudo apt-get install build-essential",
    "/usr/bin/dnf": "sudo dnf install gcc",
    "/usr/bin/zypper": "sudo zypper install gcc",
    "/usr/bin/pacman": "sudo pacman -S gcc",
    "/usr/bin/xcode-select": "xcode-select --install",
}


def examine(clinic: Clinic) -> Examination | None:
    python = clinic.python
    if python is None or "catalyst" not in python.modules:
        return None
    trial = Trial(command=in_python(python, ("pennylane", "catalyst"), _PROBE), patience=2)
    attempt = clinic.attempt(trial)
    linker = next(filter(None, map(shutil.which, (os.environ.get("CATALYST_CC", ""), *_LINKERS))), None)
    series = _series(python)
    newer = list(_newer_than_its_series(python, series))
    problems = [*(newer if attempt.failure else ()), *_devices(python, series)]
    if linker is None or (attempt.failure and "Unable to link" in attempt.output):
        problems.append(_no_linker(linker))
    devices = {
        entry.name
        for each in python.matching("pennylane-lightning*")
        for entry in python.distributions[each].entry_points.select(group="pennylane.plugins")
    }
    names = [_CATALYST, *python.matching("pennylane", "pennylane-lightning*")]
    return Examination(
        facts={
            "versions": ", ".join(map(python.label, names)),
            "simulators": ", ".join(sorted(devices)) or "none",
            "linker": linker or "none",
        },
        problems=[*problems, *clinic.diagnose(trial, attempt)],
        notes=[] if attempt.failure else [f"{each.summary}." for each in newer],
        works=attempt.failure is None,
        narrower=series,
    )


def _series(python: Installation) -> dict[str, str]:
    """Catalyst declares only the oldest PennyLane and Lightning, and works with that series alone."""
    needs = python.requirements(_CATALYST)
    floors = {name: lowest(needs.get(name, SpecifierSet())) for name in ("pennylane", _LIGHTNING)}
    return {name: f"~={floor.major}.{floor.minor}.{floor.micro}" for name, floor in floors.items() if floor}


def _newer_than_its_series(python: Installation, series: Mapping[str, str]) -> Iterator[Problem]:
    """Older ones are unmet dependencies, which the core reports."""
    needs = python.requirements(_CATALYST)
    newer = [
        name
        for name, spec in series.items()
        if python.fits(name, needs[name]) and not python.fits(name, SpecifierSet(spec))
    ]
    if newer:
        wanted = [name + series[name] for name in newer]
        found = " and ".join(map(python.label, newer))
        yield Problem(
            check="pennylane",
            summary=f"{python.label(_CATALYST)} was released for {' and '.join(wanted)}, and finds {found}",
            cure=python.install(*wanted),
            is_fatal=True,
        )


def _devices(python: Installation, series: Mapping[str, str]) -> Iterator[Problem]:
    """Lightning's other simulators share its Python files, so they must be of its series."""
    spec = series.get(_LIGHTNING)
    if spec is None:
        return
    is_kept = _LIGHTNING in python.versions and not python.fits(_LIGHTNING, SpecifierSet(spec))
    for name in python.matching(f"{_LIGHTNING}-*"):
        fits_lightning = python.fits(_LIGHTNING, python.requirements(name).get(_LIGHTNING, SpecifierSet()))
        if not fits_lightning and not (is_kept and python.fits(name, SpecifierSet(spec))):
            yield Problem(
                check="pennylane",
                summary=f"{python.label(name)} does not go with {python.label(_LIGHTNING)}",
                cure=python.install(name + spec),
                is_fatal=True,
            )


def _no_linker(linker: str | None) -> Problem:
    cures = (cure for manager, cure in _GETTING_A_LINKER.items() if os.path.exists(manager))
    found = f"{linker} cannot link" if linker else f"finds none of {', '.join(_LINKERS)} on the path"
    return Problem(
        check="c-compiler",
        summary=f"Catalyst links each program with a C compiler, and {found}",
        cure=next(cures, "conda install -c conda-forge c-compiler"),
        is_fatal=True,
    )
