"""Moves a finished bundle into a folder that several hosts write to.

That may be a mounted bucket, so it takes only new folders and new files, each written once from start to end.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import warnings
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from crashkit.bundle import DEFAULT_FOLDER, RECORD, Bundle, to_json
from crashkit.capturing.draft import MARKER, Start
from crashkit.capturing.owner import Owner
from crashkit.errors import CrashkitError, CrashkitWarning


def check(folder: Path) -> None:
    """Before the program runs, which may take days."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CrashkitError(f"cannot write to {folder}: {error.strerror}. Choose another --into.") from error


def move_into(folder: Path, bundle: Bundle, start: Start) -> Bundle:
    """If that fails, the bundle stays where it is."""
    is_named = (
        bundle.path.parent == DEFAULT_FOLDER
    )  # Or else it is in a temporary folder, whose name may recur.
    copy = folder / (bundle.path.name if is_named else f"{bundle.path.name}-{os.urandom(4).hex()}")
    if copy.resolve() == bundle.path.resolve():
        return bundle
    try:
        copy.mkdir(parents=True)
    except OSError as error:
        return _left(bundle, folder, error)
    try:
        _copy(bundle.path, copy, start)
    except OSError as error:
        shutil.rmtree(copy, ignore_errors=True)
        return _left(bundle, folder, error)
    shutil.rmtree(bundle.path, ignore_errors=True)
    if is_named:
        with contextlib.suppress(OSError):
            DEFAULT_FOLDER.rmdir()
    return Bundle(copy, bundle.crash)


def _copy(source: Path, copy: Path, start: Start) -> None:
    """It is a draft to other hosts until its record is there, which comes last."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    (copy / MARKER).write_text(to_json(msgspec.structs.replace(start, created=now, owner=Owner.this())))
    for parent, _, names in os.walk(source):
        inside = copy / Path(parent).relative_to(source)
        inside.mkdir(exist_ok=True)
        for name in names:
            if inside / name != copy / RECORD:
                shutil.copyfile(Path(parent, name), inside / name)
    shutil.copyfile(source / RECORD, copy / RECORD)
    with contextlib.suppress(OSError):  # Some buckets let nothing be deleted.
        (copy / MARKER).unlink()


def _left(bundle: Bundle, folder: Path, error: OSError) -> Bundle:
    warnings.warn(
        f"cannot write to {folder}: {error.strerror}. The bundle stays in {bundle.path}.", CrashkitWarning, 2
    )
    return bundle
