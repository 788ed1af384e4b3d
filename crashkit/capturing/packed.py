"""A bundle in an archive, such as the one that `report` writes.

The archive is never changed. It is unpacked once, into a folder named after its content, and that folder is the
bundle: what a later command adds is there the next time that the same archive is named, under any name.
"""

from __future__ import annotations

import contextlib
import hashlib
import hmac
import os
import tempfile
import zipfile
from pathlib import Path

import platformdirs

from crashkit import trust
from crashkit.bundle import RECORD, Bundle
from crashkit.capturing import archives
from crashkit.crash import Crash
from crashkit.errors import CrashkitError


def is_packed(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return path.name != RECORD and path.is_file() and archives.is_archive(path)
    return False


def open_packed(archive: Path) -> Bundle:
    store = Path(platformdirs.user_state_dir("crashkit")) / "archives"
    try:
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
        folder = next(store.glob(f"*-{digest}"), store / f"{archive.stem[:40].lstrip('.')}-{digest}")
        with contextlib.suppress(CrashkitError):
            return Bundle.open(folder)
        store.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=store) as scratch:
            bundle = _unpacked(archive, Path(scratch, "new"))
            if _was_written_here(archive, bundle.path):
                bundle.save(seal=trust.seal_of(bundle))
            try:
                bundle.path.rename(folder)
            except OSError:  # Another command was first, or what is there is damaged.
                with contextlib.suppress(CrashkitError):
                    return Bundle.open(folder)
                folder.rename(Path(scratch, "old"))
                bundle.path.rename(folder)
    except OSError as error:
        raise CrashkitError(f"cannot unpack {archive} into {store}: {error.strerror}.") from error
    return Bundle.open(folder)


def record_in(archive: Path) -> Crash:
    """For a look that leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="crashkit-") as scratch:
        return _unpacked(archive, Path(scratch)).crash


def seal_of_folder(folder: Path) -> bytes:
    """For a zip's comment. Unlike a bundle's seal it covers every file, since an archive is made to be published."""
    lines = []
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        with path.open("rb") as file:
            lines.append(
                f"{hashlib.file_digest(file, 'sha256').hexdigest()} {path.relative_to(folder).as_posix()!r}"
            )
    return (trust.seal_of_text("\n".join(["archive", *lines])) or "").encode()


def _was_written_here(archive: Path, folder: Path) -> bool:
    if not zipfile.is_zipfile(archive):
        return False
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(archive) as zipped:
        return bool(zipped.comment) and hmac.compare_digest(zipped.comment, seal_of_folder(folder))
    return False


def _unpacked(archive: Path, folder: Path) -> Bundle:
    archives.unpack(archive, folder)
    for depth in range(3):
        found = [each.parent for each in folder.glob("*/" * depth + RECORD) if each.is_file()]
        if len(found) > 1:
            raise CrashkitError(f"{archive} holds {len(found)} bundles. Unpack it, and name one.")
        if found:
            try:
                return Bundle.open(found[0])
            except CrashkitError as error:
                raise CrashkitError(str(error).replace(os.fspath(found[0]), os.fspath(archive))) from error
    raise CrashkitError(
        f"{archive} is not a bundle: it has no {RECORD}. For a compiler's dump, use `crashkit capture --dump`."
    )
