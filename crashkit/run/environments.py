"""Pinned environments in the user's cache: Python's, built with uv, and those of `crashkit.run.conda`.

An environment exists once its `crashkit.json` does, which is written last. A lock beside its folder makes a
second builder wait for the first, and a build that was cut short is started again from nothing.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs

from crashkit.errors import CrashkitError
from crashkit.run import tools
from crashkit.run.uv import uv_complaint, uv_plan

Progress = Callable[[str], None]
"""Told what a long step is doing now."""

_MANIFEST = "crashkit.json"


def silent(step: str) -> None:
    """The `Progress` of a caller who does not want any."""


class Pins(msgspec.Struct, frozen=True):
    """What an environment holds: PEP 508 requirements, a Python version specifier, and a cut-off date."""

    requirements: tuple[str, ...]
    python: str | None = None
    as_of: str | None = None

    @classmethod
    def of(cls, requirements: Iterable[str], python: str | None = None, *, as_of: str | None = None) -> Pins:
        """Checked and put in one form, so that equal pins share an environment."""
        from packaging.requirements import InvalidRequirement, Requirement
        from packaging.specifiers import InvalidSpecifier, SpecifierSet
        from packaging.utils import canonicalize_name

        try:
            parsed = [Requirement(each) for each in requirements]
            python = str(SpecifierSet(python)) if python else None
        except (InvalidRequirement, InvalidSpecifier) as error:
            raise CrashkitError(str(error).splitlines()[0]) from error
        for requirement in parsed:
            requirement.name = canonicalize_name(requirement.name)
        return cls(tuple(sorted(set(map(str, parsed)))), python, as_of)

    @property
    def key(self) -> str:
        return _key_of(self)


class CondaPins(msgspec.Struct, frozen=True, tag="conda-forge", tag_field="channel"):
    """What an environment of programs from conda-forge holds, each `name=version`."""

    requirements: tuple[str, ...]

    @property
    def key(self) -> str:
        return _key_of(self)


@dataclass(frozen=True)
class PinnedEnvironment:
    folder: Path
    pins: Pins | CondaPins

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def programs(self) -> Path:
        return self.folder / "bin"

    def size(self) -> int:
        files = (Path(parent, name) for parent, _, names in os.walk(self.folder) for name in names)
        return sum(file.lstat().st_size for file in files)


def root() -> Path:
    cache = os.environ.get("CRASHKIT_CACHE_DIR") or platformdirs.user_cache_dir("crashkit")
    return Path(cache).absolute() / "environments"


def cached() -> list[PinnedEnvironment]:
    return list(filter(None, map(_open, sorted(root().glob("*/")))))


def find(pins: Pins | CondaPins) -> PinnedEnvironment | None:
    return _open(root() / pins.key)


def ensure(pins: Pins, progress: Progress = silent, *, wheels_only: bool = False) -> PinnedEnvironment:
    """The environment with these pins, built if it is not in the cache."""
    return find_or_build(pins, progress, lambda folder: _build(folder, pins, progress, wheels_only))


def find_or_build(
    pins: Pins | CondaPins, progress: Progress, build: Callable[[Path], None]
) -> PinnedEnvironment:
    if found := find(pins):
        return found
    folder = root() / pins.key
    with _locked(folder, progress):
        if found := find(pins):
            return found
        shutil.rmtree(folder, ignore_errors=True)
        try:
            build(folder)
            draft = folder / f"{_MANIFEST}.new"
            draft.write_bytes(msgspec.json.encode(pins))
            draft.replace(folder / _MANIFEST)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return PinnedEnvironment(folder, pins)


def remove(name: str, progress: Progress = silent) -> None:
    folder = root() / name
    if folder not in root().glob("*/"):
        raise CrashkitError(f"no cached environment is named {name}. `crashkit env list` shows them.")
    with _locked(folder, progress):
        (folder / _MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(folder)


def _key_of(pins: Pins | CondaPins) -> str:
    return hashlib.sha256(msgspec.json.encode((pins, sys.platform, platform.machine()))).hexdigest()[:12]


def _open(folder: Path) -> PinnedEnvironment | None:
    try:
        manifest = (folder / _MANIFEST).read_bytes()
        if (folder / "conda-meta").is_dir():
            return PinnedEnvironment(folder, msgspec.json.decode(manifest, type=CondaPins))
        found = PinnedEnvironment(folder, msgspec.json.decode(manifest, type=Pins))
    except (OSError, msgspec.DecodeError):
        return None
    return found if found.python.exists() else None  # Its base interpreter may have been uninstalled.


@contextlib.contextmanager
def _locked(folder: Path, progress: Progress) -> Iterator[None]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = folder.with_suffix(".lock").open("w")
    except OSError as error:
        raise CrashkitError(
            f"cannot write to {folder.parent}: {error.strerror}. Set CRASHKIT_CACHE_DIR to another folder."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"Waiting for another process that is building environment {folder.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _build(folder: Path, pins: Pins, progress: Progress, wheels_only: bool) -> None:
    progress(f"Building environment {folder.name} with {len(pins.requirements)} requirements")
    _uv(["venv", "--no-project", "--python", _base_interpreter(pins.python), str(folder)], folder, silent)
    if pins.requirements:
        # uv writes no bytecode unless asked, and importing a framework takes thrice as long without it.
        # An environment of a past date serves about one run, which does better to compile only what it imports.
        compiles = not pins.as_of or os.environ.get("PYTHONDONTWRITEBYTECODE")
        install = ["pip", "install", "--python", str(folder / "bin" / "python")]
        install += ["--compile-bytecode"] if compiles else []
        install += ["--only-binary", ":all:"] if wheels_only else []
        install += [f"--exclude-newer={pins.as_of}"] if pins.as_of else []
        _uv([*install, "--", *pins.requirements], folder, progress)


def _base_interpreter(wanted: str | None) -> str:
    """crashkit's own Python if it fits, or one of pyenv's, which uv overlooks. Else uv finds or fetches one."""
    from packaging.specifiers import SpecifierSet

    fits = SpecifierSet(wanted or "")
    if wanted is None or fits.contains(platform.python_version().rstrip("+")):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for python in sorted(pyenv.glob("versions/3.*/bin/python")):
        version = python.parent.parent.name
        if version.replace(".", "").isdigit() and fits.contains(version):
            return str(python)
    return wanted


def _uv(arguments: list[str], folder: Path, progress: Progress) -> None:
    def report(line: str) -> None:
        if line.startswith(("Resolved", "Downloading", "Prepared", "Installed", "Building")):
            progress(line)

    if (last := tools.complaint_of(uv_plan(arguments, folder.parent), report)) is not None:
        raise CrashkitError(f"cannot build the environment: {uv_complaint(last)}")
