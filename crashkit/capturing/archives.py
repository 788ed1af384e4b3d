"""Unpacks an archive that may be a stranger's: plain files only, inside one folder, and within limits."""

from __future__ import annotations

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from crashkit.errors import CrashkitError

MAX_UNPACKED_SIZE = 2 << 30
MAX_ENTRIES = 100_000

_MAX_HEADER = 1 << 20
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError)
_UNREADABLE = (NotImplementedError, RuntimeError)  # An unknown compression, or a password.


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    is_folder: bool
    is_plain: bool
    open: Callable[[], IO[bytes] | None]


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06") or _is_tar(path)


def unpack(archive: Path, folder: Path) -> None:
    """Every entry is checked before any is written."""
    try:
        if not is_archive(archive):
            raise CrashkitError(f"{archive} is neither a folder nor a .zip or .tar archive.")
        if _is_tar(archive):
            with tarfile.open(archive, tarinfo=_BoundedHeader) as tar:
                _write(list(_checked(_of_tar(tar), archive)), folder)
        else:
            with zipfile.ZipFile(archive) as zipped:
                _write(list(_checked(_of_zip(zipped), archive)), folder)
    except (*_DAMAGED, *_UNREADABLE, OSError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise CrashkitError(f"cannot unpack {archive}: {reason}.") from error


class _BoundedHeader(tarfile.TarInfo):
    """`tarfile` reads an extended header into memory whole, whatever size it claims."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> _BoundedHeader:
        info = super().frombuf(buf, encoding, errors)
        if info.size > _MAX_HEADER and info.type in (b"x", b"g", b"X", b"L", b"K"):
            raise ValueError("a header is larger than 1 MiB")
        return info


def _is_tar(path: Path) -> bool:
    try:
        with tarfile.open(path, tarinfo=_BoundedHeader) as tar:
            return tar.next() is not None
    except (*_DAMAGED, OSError):
        return False


def _of_tar(tar: tarfile.TarFile) -> Iterator[_Entry]:
    for each in tar:
        yield _Entry(each.name, each.size, each.isdir(), each.isreg(), partial(tar.extractfile, each))


def _of_zip(zipped: zipfile.ZipFile) -> Iterator[_Entry]:
    for each in zipped.infolist():
        is_plain = stat.S_IFMT(each.external_attr >> 16) in (0, stat.S_IFREG)
        yield _Entry(each.filename, each.file_size, each.is_dir(), is_plain, partial(zipped.open, each))


def _checked(entries: Iterator[_Entry], archive: Path) -> Iterator[_Entry]:
    """Neither library gives more bytes of an entry than its header says, so the headers' sizes are enough."""
    total = 0
    for count, entry in enumerate(entries, 1):
        total += entry.size
        name = PureWindowsPath(entry.name)  # It takes both kinds of slash.
        if name.anchor or ".." in name.parts:
            problem = f"the entry {entry.name[:200]!r} leads out of its folder"
        elif not (entry.is_plain or entry.is_folder):
            problem = f"the entry {entry.name[:200]!r} is a link or a device, not a plain file"
        elif total > MAX_UNPACKED_SIZE:
            problem = f"it unpacks to more than the limit of {MAX_UNPACKED_SIZE >> 30} GiB"
        elif count > MAX_ENTRIES:
            problem = f"it has more than the limit of {MAX_ENTRIES:,} entries"
        else:
            yield entry
            continue
        raise CrashkitError(f"refused {archive}: {problem}. If you trust it, unpack it and give the folder.")


def _write(entries: list[_Entry], folder: Path) -> None:
    for entry in entries:
        if not entry.is_folder and (source := entry.open()) is not None:
            path = folder / PurePosixPath(entry.name.replace("\\", "/"))
            path.parent.mkdir(parents=True, exist_ok=True)
            with source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
