"""Writes a folder as a zip that says nothing about who made it, or when."""

from __future__ import annotations

import shutil
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path

from crashkit.capturing.packed import seal_of_folder
from crashkit.report.result import Entry

ATTACHMENT_LIMIT = 25_000_000
"""GitHub's, for a file in an issue."""


def write_archive(folder: Path, archive: Path, *, is_own: bool) -> tuple[Entry, ...]:
    """Everything lies in one folder, named as the archive is. The same files give the same bytes."""
    entries = tuple(entries_of(folder))
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.comment = seal_of_folder(folder) if is_own else b""
        for entry in entries:
            info = zipfile.ZipInfo(f"{archive.stem}/{entry.path}".encode(errors="replace").decode())
            info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, entry.size
            info.external_attr = (stat.S_IFREG | 0o644) << 16
            with (folder / entry.path).open("rb") as source, zipped.open(info, "w") as target:
                shutil.copyfileobj(source, target)
    return entries


def entries_of(folder: Path) -> Iterator[Entry]:
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            yield Entry(path.relative_to(folder).as_posix(), path.stat().st_size)
