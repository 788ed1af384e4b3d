"""Finds bundles on disk, those of killed captures and those in archives among them."""

from __future__ import annotations

import os
import warnings
from datetime import UTC, datetime
from pathlib import Path

from crashkit.bundle import DEFAULT_FOLDER, RECORD, Bundle
from crashkit.capturing.draft import MARKER, is_draft, is_running
from crashkit.errors import CrashkitError, CrashkitWarning

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def names_bundle(word: str) -> bool:
    """Whether the user means a bundle, not a program. Python would also run a folder that has a `__main__.py`."""
    path = Path(word)
    try:
        if path.is_dir():
            return word not in ("", "pytest") and not (path / "__main__.py").exists()
    except OSError:
        return False
    return not word.startswith("-") and (path.name == RECORD or word.endswith(_ARCHIVES))


def load(path: str | os.PathLike[str] | None) -> Bundle:
    if path is None:
        found = _folders(DEFAULT_FOLDER)
        if not found:
            raise CrashkitError(
                f"no bundle in ./{DEFAULT_FOLDER}/. Name one, or make one with `crashkit capture`."
            )
        path = found[0]
    if is_draft(Path(path)):
        from crashkit.capturing.capture import recover

        return recover(Path(path))
    if os.path.isfile(path):
        from crashkit.capturing import packed

        if packed.is_packed(Path(path)):
            return packed.open_packed(Path(path))
    return Bundle.open(path)


def load_all(folder: Path) -> list[Bundle]:
    """The bundles in `folder`, the newest first. One that cannot be read gives a warning."""
    if folder != DEFAULT_FOLDER and not folder.is_dir():
        raise CrashkitError(f"no such folder: {folder}.")
    bundles = []
    for path in [folder] if (folder / RECORD).exists() else _folders(folder):
        try:
            bundles.append(load(path))
        except CrashkitError as error:
            warnings.warn(str(error), CrashkitWarning, 2)
    return bundles


def _folders(folder: Path) -> list[Path]:
    found = [each for each in folder.glob("*/") if (each / RECORD).exists() or is_draft(each)]
    return sorted((each for each in found if not is_running(each)), key=_age, reverse=True)


def _age(path: Path) -> str:
    """When the capture began. A file's own time changes with every copy, so it is the second choice."""
    try:
        if created := Bundle.open(path).crash.created:
            return created
    except CrashkitError:
        pass
    file = path / (MARKER if is_draft(path) else RECORD)
    return datetime.fromtimestamp(file.stat().st_mtime, UTC).isoformat(timespec="milliseconds")
