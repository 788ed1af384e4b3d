"""Whether juliacall can use a Julia.

Left to itself, `import juliacall` downloads a Julia and packages. So it is imported only where both are
there already, and is told where they are, which keeps its package manager out of it.
"""

from __future__ import annotations

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crashkit.abilities.doctor import Clinic, Examination, Problem, Trial, in_python
from crashkit.abilities.installation import Installation
from crashkit_julia import compat, launch

GETTING_JULIA = "juliaup add release && juliaup default release"

_EXE, _PROJECT = "PYTHON_JULIACALL_EXE", "PYTHON_JULIACALL_PROJECT"
_OFFLINE = {"PYTHON_JULIAPKG_OFFLINE": "yes", "JULIA_PKG_OFFLINE": "true", "JULIA_CONDAPKG_BACKEND": "Null"}


class _Described(msgspec.Struct):
    """Of juliapkg's files: a package's `juliapkg.json`, and a project's `meta.json`."""

    julia: str | None = None
    executable: str | None = None


@dataclass(frozen=True)
class Setup:
    """The Julia and the project that juliacall would take, as far as they are settled."""

    julia: str | None
    project: Path | None
    variable: str | None = None
    """The one that names the Julia."""


def setup_of(python: Installation) -> Setup:
    if os.environ.get(_EXE):
        return Setup(os.environ[_EXE], Path(os.environ[_PROJECT]) if os.environ.get(_PROJECT) else None, _EXE)
    project = _managed_project(python)
    resolved = _read(project / "pyjuliapkg" / "meta.json").executable
    if override := os.environ.get("PYTHON_JULIAPKG_EXE"):
        return Setup(override, project if override == resolved else None, "PYTHON_JULIAPKG_EXE")
    return Setup(resolved, project) if resolved and shutil.which(resolved) else Setup(None, None)


def examine(clinic: Clinic, python: Installation, setup: Setup, own: Examination) -> Examination:
    facts = {"bridge": python.label("juliacall")}
    if problem := _misconfigured(setup) or _unfit(python, setup, own):
        return Examination(facts=facts, problems=[problem], works=False)
    julia = own.interpreter and own.interpreter.executable
    configured = setup.julia and shutil.which(setup.julia)
    if not julia or not configured or setup.project is None or not os.path.samefile(julia, configured):
        first = shlex.join([str(python.executable), "-c", "import juliacall"])
        note = f"juliacall was not imported, as it would download Julia or its packages first. To let it: {first}"
        return Examination(facts=facts, notes=[note])
    if not own.works:
        return Examination(facts=facts)

    def importing(*modules: str) -> Trial:
        return Trial(
            command=in_python(python, modules, launch.PROBE / "checkup.py"),
            variables={**_OFFLINE, _EXE: julia, _PROJECT: str(setup.project)},
            patience=5,  # The first import precompiles.
            repair=_resolving(python, julia, setup),
        )

    trial = importing("juliacall")
    attempt = clinic.attempt(trial)
    if attempt.failure:
        return Examination(facts=facts, problems=clinic.diagnose(trial, attempt), works=False)
    after_ssl = clinic.attempt(importing("ssl", "juliacall"))
    clashes = after_ssl.failure is not None and after_ssl.step != "import ssl"
    note = "Import juliacall before ssl and hashlib: with this Julia it fails after them."
    return Examination(facts=facts, notes=[note] if clashes else [], works=True)


def _misconfigured(setup: Setup) -> Problem | None:
    given = [name for name in (_EXE, _PROJECT) if os.environ.get(name)]
    if len(given) == 1 and "PYTHON_JULIACALL_BINDIR" not in os.environ:
        summary = f"juliacall takes {_EXE} and {_PROJECT} only together, and only {given[0]} is set"
        instead = f'export PYTHON_JULIAPKG_{given[0].rpartition("_")[2]}="${given[0]}"'
        cure = f"{instead} && unset {given[0]}"
    elif setup.variable and not shutil.which(setup.julia or ""):
        summary, cure = f"{setup.variable} names {setup.julia}, which is not a program", _unsetting(setup)
    elif setup.project and not setup.project.exists():
        summary, cure = f"{_PROJECT} names {setup.project}, which does not exist", _unsetting(setup)
    else:
        return None
    return Problem(check="juliacall", summary=summary, cure=cure)


def _unfit(python: Installation, setup: Setup, own: Examination) -> Problem | None:
    if own.interpreter is None or "juliacall" not in python.versions:
        return None
    needed = _read(python.file("juliacall", "juliacall/juliapkg.json")).julia
    if needed is None or compat.allows(needed, own.interpreter.version):
        return None
    found = f"{own.interpreter.executable} is {own.interpreter.version}"
    return Problem(
        check="juliacall",
        summary=f"{python.label('juliacall')} needs Julia {needed}, and {found}",
        cure=_unsetting(setup) if setup.variable else _resolving(python, None, setup),
    )


def _unsetting(setup: Setup) -> str:
    """juliacall then finds or installs a Julia that fits."""
    return f"unset {_EXE} {_PROJECT}" if setup.variable == _EXE else f"unset {setup.variable}"


def _resolving(python: Installation, julia: str | None, setup: Setup) -> str:
    if julia and setup.variable == _EXE:
        version = python.versions.get("juliacall")
        package = f'name="PythonCall", version="{version}"' if version else '"PythonCall"'
        return shlex.join([julia, f"--project={setup.project}", "-e", f"using Pkg; Pkg.add({package})"])
    return shlex.join([str(python.executable), "-c", "import juliapkg; juliapkg.resolve(force=True)"])


def _managed_project(python: Installation) -> Path:
    """Where juliapkg keeps its own."""
    if given := os.environ.get("PYTHON_JULIAPKG_PROJECT"):
        return Path(given)
    prefix = python.prefix if (python.prefix / "pyvenv.cfg").exists() else os.environ.get("CONDA_PREFIX")
    if prefix:
        return Path(prefix) / "julia_env"
    depot = os.environ.get("JULIA_DEPOT_PATH", "").partition(os.pathsep)[0]
    return Path(depot or Path.home() / ".julia") / "environments" / "pyjuliapkg"


def _read(path: Path) -> _Described:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Described)
    except (OSError, msgspec.DecodeError):
        return _Described()
