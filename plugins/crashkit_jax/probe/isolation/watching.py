"""Compares the calls of a running program, for a rerun of a bundle with a wrong result."""

from __future__ import annotations

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Sequence

from .graph import Place, UncheckableError
from .recording import MiscompileError, Recording, comparing
from .runners import Runner
from .search import Found


class Watch:
    def __init__(self, words: Sequence[str]) -> None:
        self._runners, self._thorough = words[:2], "thorough" in words[2:]
        self._helpers: list[Runner] = []
        self._recordings: dict[str, Recording] = {}

    def compare(self, folder: str, inputs: str) -> list[tuple[MiscompileError, Place | None]]:
        with ThreadPoolExecutor(
            1
        ) as thread:  # The program's own may be tracing, or have settings of its own.
            findings = thread.submit(self._examine, folder, inputs).result()
        return [
            (MiscompileError(each.essence, each.difference, self._runners), each.place) for each in findings
        ]

    def _examine(self, folder: str, inputs: str) -> list[Found]:
        is_first = folder not in self._recordings
        with comparing(), contextlib.suppress(UncheckableError):
            if is_first:
                self._recordings[folder] = Recording.of(folder, self._runners, self._helpers)
            return list(self._recordings[folder].examine(inputs, thorough=self._thorough and is_first))
        return []
