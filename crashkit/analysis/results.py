"""The folder in which an analysis keeps its results: inside the bundle, unless the user names another."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from crashkit.bundle import MAX_RECORD_SIZE, Bundle
from crashkit.errors import CrashkitError

T = TypeVar("T")


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    @classmethod
    def of(cls, bundle: Bundle, name: str, output: Path | None) -> ResultFolder:
        if output is None and (bundle.path / name).is_symlink():
            raise CrashkitError(f"{bundle.path / name} is a link. Remove it, or give -o.")
        folder = cls(output or bundle.path / name)
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder.path).close()
        except OSError as error:
            raise CrashkitError(
                f"cannot write to {folder.path}: {error.strerror}. Give another -o."
            ) from error
        return folder

    def write(self, name: str, content: str | bytes) -> Path:
        """Atomically. A link of that name is replaced, not followed."""
        descriptor, draft = tempfile.mkstemp(prefix=f".{name}.", dir=self.path)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
            with contextlib.suppress(OSError):  # A mounted bucket has no modes.
                os.chmod(draft, self.path.stat().st_mode & 0o666)
            os.replace(draft, self.path / name)
        finally:
            Path(draft).unlink(missing_ok=True)
        return self.path / name

    def read(self, name: str) -> str | None:
        path = self.path / name
        if path.is_symlink() or not path.is_file():
            return None
        return path.read_bytes().decode(errors="surrogateescape")

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def relative(self, path: str | None) -> str | None:
        """For a record that stays in the folder, wherever that is moved."""
        return path and os.path.relpath(path, self.path)


def stored_record(bundle: Bundle, relative: str, record: type[T]) -> T | None:
    """What an earlier step kept in the bundle. One that is damaged counts as absent."""
    try:
        file = bundle.file(relative)
        if file.stat().st_size > MAX_RECORD_SIZE:
            return None
        return msgspec.convert(json.loads(file.read_bytes()), record)
    except (CrashkitError, OSError, ValueError, RecursionError):
        return None


def stored_path(bundle: Bundle, folder: str, relative: str | None) -> str | None:
    """A path in such a record, to open from the working directory. None if it is gone or leads out of the bundle."""
    if relative is None or os.path.isabs(relative):
        return None
    try:
        path = bundle.file(os.path.normpath(os.path.join(folder, relative)), must_exist=False)
        return str(path) if path.exists() else None
    except (CrashkitError, OSError, ValueError):
        return None
