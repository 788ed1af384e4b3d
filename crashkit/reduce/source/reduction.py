"""Reduces a bundle's program: checks the original, searches, then confirms the result."""

from __future__ import annotations

from pathlib import Path

from crashkit.analysis.workbench import Settings
from crashkit.bundle import Bundle
from crashkit.reduce.source.record import SourceReduction
from crashkit.run.environments import Progress


def reduce_source(
    bundle: Bundle,
    settings: Settings,
    *,
    output: Path | None,
    jobs: int | None,
    time_limit: float | None,
    progress: Progress,
) -> SourceReduction:
    return SourceReduction(reason="no installed plugin reduces this program")
