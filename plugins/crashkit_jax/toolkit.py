"""Whether the CUDA toolkit and driver that XLA would use are new enough for JAX's plugin."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from crashkit.abilities.doctor import Clinic, Examination, Problem, Trial
from crashkit.abilities.installation import Installation, lowest, requirement

DRIVER = Path("/proc/driver/nvidia/version")

_OLDEST_DRIVERS = {"cuda11": 450, "cuda12": 525, "cuda13": 580}
_OLDEST_FOR_ANY_PLUGIN = Version("12.1")
_IN_WHEELS = {"nvidia-cuda-nvcc": "nvidia/cu13", "nvidia-cuda-nvcc-cu12": "nvidia/cuda_nvcc"}


def best_of(families: Sequence[str]) -> str:
    """The newest that the driver can run."""
    driver = _driver()
    usable = [each for each in families if driver is None or driver.major >= _OLDEST_DRIVERS.get(each, 0)]
    return max(usable) if usable else min(families)


def examine(clinic: Clinic, python: Installation) -> Examination:
    families = [each.split("-")[1] for each in python.matching("jax-cuda[0-9][0-9]-plugin")]
    ptxas, override = _ptxas(python)
    said = ptxas and re.search(
        r"\bV(\d+(?:\.\d+)+)|release (\d+\.\d+)$", _version_text(clinic, ptxas), re.MULTILINE
    )
    version = Version(said[1] or said[2]) if said else None
    driver = _driver()
    facts = {"ptxas": f"{version or 'of no known version'} at {ptxas}"} if ptxas else {}
    facts |= {"driver": str(driver)} if driver else {}
    if not families:
        is_old = version is not None and version < _OLDEST_FOR_ANY_PLUGIN
        note = (
            f"ptxas {version} is too old for JAX on a GPU. Nothing uses it here, as there is no CUDA plugin."
        )
        return Examination(facts=facts, notes=[note] if is_old else [])
    family = best_of(families)
    problems = [
        *_old_ptxas(python, family, ptxas, version, override),
        *_old_libraries(python, family),
        *_old_driver(python, family, driver),
    ]
    return Examination(facts=facts, problems=problems)


def _version_text(clinic: Clinic, ptxas: str) -> str:
    return clinic.attempt(Trial(command=(ptxas, "--version"))).output


def _ptxas(python: Installation) -> tuple[str | None, str | None]:
    """The first in the order of XLA's search, and the command that stops the user's setting from choosing it."""
    flag = re.search(r"--xla_gpu_cuda_data_dir=(\S+)", os.environ.get("XLA_FLAGS", ""))
    without_flag = """export XLA_FLAGS="$(echo "$XLA_FLAGS" | sed 's/--xla_gpu_cuda_data_dir=[^ ]*//')\""""
    places = [(f"{flag[1]}/bin", without_flag)] if flag else []
    places += [(f"{os.environ['CUDA_ROOT']}/bin", "unset CUDA_ROOT")] if os.environ.get("CUDA_ROOT") else []
    wheels = [python.file(name, folder) for name, folder in _IN_WHEELS.items() if name in python.versions]
    places += [(each, "") for each in (*(f"{wheel}/bin" for wheel in wheels), *os.get_exec_path())]
    for folder, override in (*places, ("/usr/local/cuda/bin", "")):
        if found := shutil.which("ptxas", path=folder):
            return found, override or None
    return None, None


def _old_ptxas(
    python: Installation, family: str, ptxas: str | None, version: Version | None, override: str | None
) -> Iterator[Problem]:
    plugin = f"jax-{family}-plugin"
    needs = python.requirements(plugin, "with-cuda")
    wheel = next((name for name in needs if name.startswith("nvidia-cuda-nvcc")), None)
    oldest = (wheel and lowest(needs[wheel])) or Version(f"{family.removeprefix('cuda')}.0")
    if version is not None and version >= oldest:
        return
    state = f"is {version}" if version else "does not run"
    found = f"{ptxas} {state}" if ptxas else "there is none"
    wanted = requirement(wheel, needs[wheel]) if wheel else f"{plugin}[with-cuda]=={python.versions[plugin]}"
    install = python.install(
        wanted, again=wheel is not None and python.fits(wheel, needs[wheel]) and not override
    )
    yield Problem(
        check="ptxas",
        summary=f"{python.label(plugin)} needs ptxas {oldest} or later, and {found}",
        cure=f"{install} && {override}" if override else install,
    )


def _old_libraries(python: Installation, family: str) -> Iterator[Problem]:
    """Those that are not installed as wheels may be the system's."""
    plugin = f"jax-{family}-plugin"
    old = {
        name: spec
        for name, spec in python.requirements(plugin, "with-cuda").items()
        if name.startswith("nvidia-") and "nvcc" not in name and name in python.versions
        if not python.fits(name, spec)
    }
    if old:
        wanted = [requirement(name, spec) for name, spec in old.items()]
        found = " and ".join(map(python.label, old))
        summary = f"{python.label(plugin)} needs {' and '.join(wanted)}, and finds {found}"
        yield Problem(check="cuda-library", summary=summary, cure=python.install(*wanted), is_fatal=True)


def _old_driver(python: Installation, family: str, driver: Version | None) -> Iterator[Problem]:
    if driver is None or driver.major >= _OLDEST_DRIVERS.get(family, 0):
        return
    cure = python.uninstall(*python.matching(f"jax-{family}-*"))
    if driver.major >= _OLDEST_DRIVERS["cuda12"]:
        cure += " && " + python.install(f"jax[cuda12]=={python.versions.get('jax', '0.*')}")
    summary = (
        f"the {family} plugin needs NVIDIA's driver {_OLDEST_DRIVERS[family]} or later, and this is {driver}"
    )
    yield Problem(
        check="driver", summary=f"{summary}. Upgrade it, or drop the plugin", cure=cure, is_fatal=True
    )


def _driver() -> Version | None:
    try:
        said = re.search(r"\s(\d{3}\.\d+(?:\.\d+)?)\s", DRIVER.read_text())
    except OSError:
        return None
    return Version(said[1]) if said else None
