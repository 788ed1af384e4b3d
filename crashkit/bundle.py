"""One crash on disk: a plain folder around `crash.json`. Opening it runs nothing from it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from crashkit.crash import SCHEMA_VERSION, Crash
from crashkit.errors import CrashkitError

RECORD = "crash.json"
SOURCES = "sources"
IR = "ir"
DUMP = "dump"
PROJECT = "project"
BLAME = "blame"
REDUCED = "reduced"
SYSTEM_INFORMATION = "environment.txt"
EXCEPTION = "exception.log"
PYTHON_STACKS = "python-stacks.log"
BISECTION = "bisect.json"
WORKAROUNDS = "workarounds"
REPORT = "report"
ISOLATED = "isolated"
CONTENTS = (
    RECORD,
    SOURCES,
    IR,
    DUMP,
    PROJECT,
    SYSTEM_INFORMATION,
    EXCEPTION,
    PYTHON_STACKS,
    BISECTION,
    BLAME,
    REDUCED,
    WORKAROUNDS,
    REPORT,
    ISOLATED,
)
"""With the logs, all that crashkit puts in a bundle. A folder that holds anything else is never replaced."""

DEFAULT_FOLDER = Path("crashes")

MAX_RECORD_SIZE = 32 << 20


@dataclass(frozen=True)
class Bundle:
    path: Path
    crash: Crash

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Bundle:
        folder = Path(path)
        if folder.name == RECORD and not folder.is_dir():
            folder = folder.parent
        if not (folder / RECORD).is_file():
            reason = f"it has no {RECORD}" if folder.exists() else "there is no such folder"
            raise CrashkitError(
                f"{folder} is not a bundle: {reason}. `crashkit list` shows the bundles here."
            )
        bundle = cls(folder, _decode(folder))
        for file in bundle.crash.ir:
            bundle.file(file.path, must_exist=file.role == "input")
        return bundle

    def file(self, relative: str, *, must_exist: bool = True) -> Path:
        """A path that the record names. It may not lead out of the bundle, by a link or otherwise."""
        path = self.path / relative
        try:
            is_inside = Path(os.path.realpath(path)).is_relative_to(self.path.resolve())
        except ValueError:  # No file can have that name.
            is_inside = False
        if "\0" in relative or not is_inside:
            raise _damaged(self.path, f"{relative} lies outside it")
        if must_exist and not os.path.isfile(path):
            raise _damaged(self.path, f"{relative} is missing")
        return path

    def ir(self, role: str = "input") -> Path | None:
        found = self.crash.ir_with_role(role)
        return self.file(found.path) if found else None

    def save(self, **changes: Any) -> Bundle:
        """Write the record, with changes to its fields, and return the bundle as it then is."""
        crash = msgspec.structs.replace(self.crash, **changes)
        write_atomically(self.path / RECORD, to_json(crash))
        return Bundle(self.path, crash)


def to_json(value: object) -> str:
    """JSON for people and programs. Bytes of a file name that are not UTF-8 survive, as escapes."""
    text = json.dumps(msgspec.to_builtins(value, enc_hook=os.fspath), indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode() + "\n"


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _decode(folder: Path) -> Crash:
    try:
        if (folder / RECORD).stat().st_size > MAX_RECORD_SIZE:
            raise _damaged(folder, f"{RECORD} is larger than {MAX_RECORD_SIZE >> 20} MiB")
        record = json.loads((folder / RECORD).read_bytes())  # Takes UTF-8 and UTF-16, with or without a mark.
    except OSError as error:
        raise CrashkitError(f"cannot read {folder / RECORD}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise _damaged(folder, f"{RECORD} is not valid JSON ({error})") from error
    version = record.get("schema_version") if isinstance(record, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged(folder, f"{RECORD} has no valid schema_version")
    if version > SCHEMA_VERSION:
        raise CrashkitError(
            f"{folder} has schema version {version}, newer than this crashkit reads ({SCHEMA_VERSION}). "
            "Upgrade crashkit."
        )
    try:
        return msgspec.convert({key: value for key, value in record.items() if value is not None}, Crash)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _damaged(folder, f"in {RECORD}, {error}") from error


def _damaged(folder: Path, reason: str) -> CrashkitError:
    return CrashkitError(f"the bundle {folder} is damaged: {reason}. Copy or capture it again.")
