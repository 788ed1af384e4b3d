"""Advice on a failure that is the program's own, from its bundle alone. It runs nothing."""

from __future__ import annotations

import io
import os
import shlex
import tokenize
from dataclasses import dataclass
from pathlib import Path

from crashkit import plugins
from crashkit.abilities.triage import Adviser, Finding
from crashkit.bundle import EXCEPTION, SOURCES, Bundle
from crashkit.crash import Kind
from crashkit.errors import CrashkitError

_OWN_KINDS = (Kind.USER_ERROR, Kind.PROGRAM_ERROR, Kind.ENVIRONMENT, Kind.OUT_OF_MEMORY)
_MAX_TEXT = 1 << 18
_MAX_SOURCE = 4 << 20


def advice_for(bundle: Bundle) -> tuple[Finding, ...]:
    """Empty for a compiler's own failure, and for one that the frontend has no advice on."""
    crash = bundle.crash
    adviser = (
        plugins.ability(plugins.find_frontend(crash.frontend), Adviser) if crash.kind in _OWN_KINDS else None
    )
    if adviser is None:
        return ()
    return tuple(adviser.advise(crash, _exception_of(bundle), BundledSources(bundle)))


@dataclass(frozen=True)
class BundledSources:
    """The bundle's own copies: the user's files may have changed, and a stranger's are not ours to read."""

    bundle: Bundle

    @property
    def command(self) -> str:
        program = self.bundle.crash.rerunnable_program
        if program is not None:
            return shlex.join(("crashkit", "triage", *(program.arguments or ())))
        outermost = (
            each.file for each in reversed(self.bundle.crash.python_stack) if each.function == "<module>"
        )
        script = next((os.path.basename(file) for file in outermost if file.endswith(".py")), "PROGRAM")
        return shlex.join(("crashkit", "triage", script))

    def read(self, file: str) -> str | None:
        program = self.bundle.crash.program
        if program is None:
            return None
        try:
            relative = os.path.relpath(os.path.join(program.root, program.cwd, file), program.root)
            return source_text(self.bundle.file(f"{SOURCES}/{relative}"))
        except (CrashkitError, OSError, ValueError):
            return None


def source_text(path: Path) -> str | None:
    """Decoded as Python would."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_SOURCE)
        encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    except (OSError, SyntaxError, ValueError, LookupError):
        return None


def _exception_of(bundle: Bundle) -> str:
    """A pasted log stands in for the exception that a probe would have kept."""
    for name in sorted(bundle.crash.logs, key=lambda name: name != EXCEPTION):
        try:
            with bundle.file(name).open("rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _MAX_TEXT))
                return file.read().decode(errors="replace")
        except (CrashkitError, OSError):
            continue
    return ""
