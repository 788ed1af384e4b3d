"""What a frontend tells the core about a folder that its compiler dumped."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from crashkit.crash import IRFile


@dataclass(frozen=True, kw_only=True)
class DumpedModule:
    """A module that may be the one that failed."""

    unit: str
    ir: Mapping[IRFile, bytes]
    """What a replay needs. Paths are names within the bundle's `ir/`."""
    files: tuple[Path, ...]
    """All that the dump holds about it. A folder among them is copied with its files."""
    is_unfinished: bool
    """False if it only may be, which takes a replay or a log to settle."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Dump:
    suspects: tuple[DumpedModule, ...]
    """The likeliest first."""
    modules: int
    why_absent: str
    """Why a failing module may be missing from a dump, and what to run to get it."""


@runtime_checkable
class DumpReader(Protocol):
    def read_dump(self, folder: Path) -> Dump | None:
        """None if the folder is not this compiler's. It may be a stranger's: run nothing, and follow no link."""
