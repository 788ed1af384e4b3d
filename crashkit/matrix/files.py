"""Reads the corpus's TOML files. Every complaint names the file and the key."""

from __future__ import annotations

import json
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from crashkit.errors import CrashkitError

T = TypeVar("T")

MAX_SIZE = 1 << 20


def read_text(path: Path) -> str:
    """As any editor may have saved it: with or without a byte order mark, in UTF-8 or UTF-16."""
    try:
        if path.stat().st_size > MAX_SIZE:
            raise CrashkitError(f"{path} is larger than {MAX_SIZE >> 20} MiB.")
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise CrashkitError(f"cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise CrashkitError(f"{path} is not UTF-8. Save it as that.") from error
    return re.sub(r"\r\n?", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1].strip()[:80] if number else ""
        raise CrashkitError(f"{path} is not valid TOML: {error}{line and f': {line}'}") from error


def convert(value: object, kind: type[T], path: Path, key: str = "") -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        named = re.search(r"(missing required|unknown) field `(.+)`", problem)
        key = f"{key}{place.rstrip('`')}{f'.{named[2]}' if named else ''}".strip(".")
        if named:
            problem = "is missing" if named[1].startswith("missing") else "is not a key that this file takes"
        else:
            problem = f"is wrong: {problem.replace('`object`', 'a table').replace('`', '')}"
        raise malformed(path, key, problem) from error


def malformed(path: Path, key: str, problem: str) -> CrashkitError:
    return CrashkitError(f"{path}: `{key}` {problem.rstrip('.')}.")
