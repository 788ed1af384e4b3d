"""Finds Python interpreters, and asks them what they have without importing any of it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from crashkit.errors import CrashkitError

_QUERY = Path(__file__).parent.parent / "probe" / "query.py"


class PythonInfo(msgspec.Struct, frozen=True):
    version: str
    search_path: tuple[str, ...]
    missing: tuple[str, ...]
    """Those of the modules asked about that it cannot import."""


def resolve(name: str | os.PathLike[str]) -> Path:
    """The interpreter that a user means by a path, a command's name or a virtual environment's folder."""
    path = Path(name).expanduser()
    if (path / "bin" / "python").exists():
        path = path / "bin" / "python"
    found = shutil.which(path) or (shutil.which(path.absolute()) if path.is_file() else None)
    if found is None:
        raise CrashkitError(
            f"no Python interpreter at {name}. Give the path of one, such as .venv/bin/python."
        )
    return Path(found).absolute()  # Not resolved: a virtual environment's python is a link.


def active() -> list[Path]:
    """The interpreters that the user may take to be the current one, the likeliest first."""
    prefixes = filter(None, (os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")))
    names = [*(f"{prefix}/bin/python" for prefix in prefixes), "python", "python3", sys.executable]
    by_folder: dict[Path, Path] = {}
    for found in filter(None, map(shutil.which, names)):
        by_folder.setdefault(Path(found).absolute().parent, Path(found).absolute())
    return list(by_folder.values())


def ask(
    python: Path,
    modules: Iterable[str] = (),
    *,
    script_folder: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> PythonInfo:
    environment = {**os.environ, **(variables or {})}
    command = [str(python), str(_QUERY), str(script_folder or ""), *modules]
    try:
        answer = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
        )
        return msgspec.json.decode(answer.stdout.strip().rpartition(b"\n")[2], type=PythonInfo)
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError) as error:
        raise CrashkitError(f"{python} is not a working Python 3.8 or later.") from error
