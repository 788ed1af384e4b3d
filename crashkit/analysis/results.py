"""The folder in which an analysis keeps its results: inside the bundle, unless the user names another."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from crashkit.bundle import Bundle
from crashkit.errors import CrashkitError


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
