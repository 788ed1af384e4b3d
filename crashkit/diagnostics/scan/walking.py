"""Finds the source files that paths stand for."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Callable, Iterator, Sequence

from crashkit.errors import CrashkitError

_SUFFIXES = (".py", ".ipynb")
_NOT_THE_USERS = ("__pycache__", "node_modules", "site-packages", "dist-packages")
_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "crash.json")
"""They show a folder to be an environment, a cache or a bundle."""


def files_in(paths: Sequence[str], exclude: Sequence[str], on_error: Callable[[OSError], None]) -> list[str]:
    """Each once, in a stable order. A file that is named is taken whatever its suffix."""
    for path in paths:
        if not os.path.exists(path):
            raise CrashkitError(f"no such file or folder: {path}.")
    found: dict[str, str] = {}
    for path in paths:
        for file in _walk(path, exclude, on_error) if os.path.isdir(path) else [path]:
            if not _is_excluded(file, exclude):
                found.setdefault(os.path.realpath(file), file.removeprefix(f".{os.sep}"))
    return list(found.values())


def _walk(root: str, exclude: Sequence[str], on_error: Callable[[OSError], None]) -> Iterator[str]:
    for parent, folders, names in os.walk(root, onerror=on_error):
        if parent != root and any(each in names or each in folders for each in _MARKS):
            folders.clear()
            continue
        folders[:] = sorted(
            each
            for each in folders
            if not each.startswith(".") and each not in _NOT_THE_USERS
            if not _is_excluded(os.path.join(parent, each), exclude)
        )
        sources = (each for each in sorted(names) if each.endswith(_SUFFIXES) and not each.startswith("."))
        yield from (os.path.join(parent, each) for each in sources)


def _is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """A pattern may match any run of whole parts of the path."""
    whole = f"/{os.path.normpath(path)}/"
    return any(fnmatch.fnmatchcase(whole, f"*/{os.path.normpath(each).strip('/')}/*") for each in patterns)
