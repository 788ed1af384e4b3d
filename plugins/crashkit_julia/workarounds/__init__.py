"""The changes that may get a Julia program past a failure of its compiler."""

from __future__ import annotations

from pathlib import Path

from crashkit import Bundle, Phase
from crashkit.abilities.remedies import Remedy
from crashkit_julia import journal
from crashkit_julia.kernels import Kernel
from crashkit_julia.methods import readable
from crashkit_julia.workarounds import changes


def remedies() -> list[Remedy]:
    return [
        Remedy(name="inlining", summary="Change what is inlined", changes=changes.inlining),
        Remedy(name="optimisation", summary="Lower the optimisation level", changes=changes.optimisation),
        Remedy(name="no-inlining", summary="Inline nothing", changes=changes.no_inlining),
        Remedy(name="interpreter", summary="Interpret", changes=changes.interpreting, is_last_resort=True),
    ]


def witness() -> None:
    """Julia has no second way to run a method that would share nothing with the first."""


def has_reached(bundle: Bundle, journals: Path) -> bool:
    unit = bundle.crash.unit
    if unit is None or bundle.crash.phase == Phase.RUN:
        return False
    for folder in journal.folders(journals).values():
        kernel = Kernel.latest(folder)
        emitted = (folder / "emitted").read_text(errors="replace") if (folder / "emitted").exists() else ""
        methods = (readable(line.partition("\t")[2]) for line in emitted.splitlines())
        if (kernel and kernel.method.name == unit) or unit in methods:
            return True
    return False


def installing(version: str) -> str:
    return f"juliaup add {version} && juliaup default {version}"
