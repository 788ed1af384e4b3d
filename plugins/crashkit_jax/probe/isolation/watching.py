"""Compares the calls of a running program, for a rerun of a bundle with a wrong result."""

from __future__ import annotations

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Sequence

from .graph import UncheckableError
from .recording import MiscompileError, Recording, comparing
from .runners import Runner
from .search import Found

if TYPE_CHECKING:
    from crashkit.probe import Probe


class Watch:
    def __init__(self, probe: Probe, words: Sequence[str]) -> None:
        self._probe, self._runners, self._thorough = probe, words[:2], "thorough" in words[2:]
        self._helpers: list[Runner] = []
        self._recordings: dict[str, Recording] = {}

    def compare(self, folder: str, unit: str, inputs: str) -> None:
        with ThreadPoolExecutor(
            1
        ) as thread:  # The program's own may be tracing, or have settings of its own.
            findings = thread.submit(self._examine, folder, inputs).result()
        for found in findings:
            error = MiscompileError(found.essence, found.difference, self._runners)
            stack = (
                [(found.place.file, found.place.line, found.place.function or "")] if found.place else None
            )
            with contextlib.suppress(MiscompileError), self._probe.activity("jax", "run", unit, stack=stack):
                raise error
            self._probe.uncaught(error)

    def _examine(self, folder: str, inputs: str) -> list[Found]:
        is_first = folder not in self._recordings
        with comparing(), contextlib.suppress(UncheckableError):
            if is_first:
                self._recordings[folder] = Recording.of(folder, self._runners, self._helpers)
            return list(self._recordings[folder].examine(inputs, thorough=self._thorough and is_first))
        return []
