"""Reads a Python script without running it: its PEP 723 header and the modules that it imports."""

from __future__ import annotations

import ast
import re
import tokenize
import tomllib
import warnings
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crashkit.errors import CrashkitError
from crashkit.run.environments import Pins

_MAX_SIZE = 8 << 20
_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?:[ \t].*)?\n)*?)# ///[ \t]*$", re.MULTILINE)


class _Uv(msgspec.Struct, rename="kebab"):
    exclude_newer: object = None


class _Tool(msgspec.Struct):
    uv: _Uv = msgspec.field(default_factory=_Uv)


class _Header(msgspec.Struct, rename="kebab"):
    dependencies: tuple[str, ...] = ()
    requires_python: str | None = None
    tool: _Tool = msgspec.field(default_factory=_Tool)


@dataclass(frozen=True)
class Script:
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Script:
        """What cannot be read as source (a zip application, a folder) is left for Python to judge."""
        try:
            with tokenize.open(path) as file:
                return cls(path, file.read(_MAX_SIZE))
        except (OSError, SyntaxError, ValueError):
            return cls(path, "")

    def imports(self) -> frozenset[str]:
        """The top-level packages that it imports unconditionally."""
        try:
            with warnings.catch_warnings(action="ignore"):
                statements = ast.parse(self.text).body
        except (SyntaxError, ValueError, RecursionError):
            return frozenset()
        names = [alias.name for each in statements if isinstance(each, ast.Import) for alias in each.names]
        names += [
            each.module or "" for each in statements if isinstance(each, ast.ImportFrom) and not each.level
        ]
        return frozenset(name.partition(".")[0] for name in names)

    def pins(self) -> Pins | None:
        """The environment that its PEP 723 header asks for."""
        found = _HEADER.search(self.text)
        if found is None:
            if re.search(r"^# /// script[ \t]*$", self.text, re.MULTILINE):
                raise CrashkitError(f"the script header of {self.path} has no closing `# ///` line.")
            return None
        try:
            toml = tomllib.loads("\n".join(line[2:] for line in found[1].splitlines()))
            header = msgspec.convert(toml, _Header)
            as_of = header.tool.uv.exclude_newer
            return Pins.of(header.dependencies, header.requires_python, as_of=str(as_of) if as_of else None)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError, CrashkitError) as error:
            raise CrashkitError(f"the script header of {self.path} is malformed: {error}") from error
