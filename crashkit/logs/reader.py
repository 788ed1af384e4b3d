"""Puts clues together into failures: the root cause of each, with what the lines around it add."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from crashkit.crash import Failure, Kind
from crashkit.logs.rules import Clue, LogRule, Role
from crashkit.logs.scan import scan

MAX_MESSAGE = 4_000
MAX_FAILURES = 50
"""Of a log with more different failures, the first half and the last half of this many are kept."""

_REACH = 2_000
"""Clues more lines apart than this do not belong together."""
_WRAPPER_REACH = 200_000
"""A compiler may print a whole module between the wrapper's line and its error."""
_MAX_CLUES = 200
_DETAILS = (
    *("frontend", "phase", "signal", "compiler_location", "user_location"),
    *("pass_", "operation", "unit", "frames", "python_stack"),
)


@dataclass
class _Episode:
    """The clues about one failure."""

    clues: list[Clue] = field(default_factory=list)
    root: Clue | None = None
    last_line: int = 0
    closed: bool = False

    def admits(self, line: int, clue: Clue) -> bool:
        if line == self.last_line:
            return True
        is_wrapper = self.root is not None and self.root.role == Role.FALLBACK
        if line - self.last_line > (_WRAPPER_REACH if is_wrapper else _REACH):
            return False
        if self.root is not None and self.root.message == clue.message:
            return True
        if self.closed or self.root is None:
            return not self.closed
        if self.root.role == Role.FALLBACK:
            return clue.role == Role.DETAIL or self.root.kind != Kind.PROGRAM_ERROR
        return clue.role != Role.FATAL and (clue.role == Role.DETAIL or self.root.role != Role.FATAL)

    def add(self, line: int, clue: Clue) -> None:
        if self._outranks_root(clue, same_line=line == self.last_line):
            self.root = clue
        if len(self.clues) < _MAX_CLUES or clue.role != Role.ERROR:
            self.clues.append(clue)
            del self.clues[_MAX_CLUES:-_MAX_CLUES]
        # A traceback's clue stands on its first line, and other rules read the exception on its last.
        self.last_line = line + clue.consumed + 1 if clue.role == Role.FALLBACK and clue.consumed else line
        self.closed |= clue.closes

    def _outranks_root(self, clue: Clue, same_line: bool) -> bool:
        if clue.role == Role.DETAIL or self.root is None:
            return clue.role != Role.DETAIL
        if same_line and self.root.role == clue.role == Role.FALLBACK:
            return self.root.kind == Kind.PROGRAM_ERROR
        return clue.role < self.root.role

    def failure(self) -> Failure | None:
        if self.root is None:
            return None
        details: dict[str, Any] = {}
        for clue in (self.root, *self.clues):
            for name in _DETAILS:
                if value := getattr(clue, name):
                    details.setdefault(name, value)
        kinds = (clue.kind for clue in self.clues if clue.kind and clue.message == self.root.message)
        return Failure(
            kind=Kind.first([self.root.kind or Kind.PROGRAM_ERROR, *kinds]),
            message=(self.root.message or "").strip()[:MAX_MESSAGE],
            **details,
        )


@dataclass(frozen=True)
class Reading:
    """What a log holds, in order, each once."""

    failures: list[Failure]
    warnings: list[Failure]


def read_log(blocks: Iterable[str], rules: Sequence[LogRule]) -> Reading:
    reading = Reading([], [])
    for episode in _episodes(scan(blocks, rules)):
        failure = episode.failure()
        found = reading.warnings if episode.root and episode.root.role == Role.WARNING else reading.failures
        if failure is not None and failure not in found:
            found.append(failure)
            if len(found) > MAX_FAILURES:
                del found[MAX_FAILURES // 2]
    return reading


def read_failures(blocks: Iterable[str], rules: Sequence[LogRule]) -> list[Failure]:
    return read_log(blocks, rules).failures


def _episodes(clues: Iterable[tuple[int, Clue]]) -> Iterator[_Episode]:
    episode = _Episode()
    for line, clue in clues:
        if clue.role == Role.WARNING:
            yield _Episode([clue], clue)
            continue
        if not episode.admits(line, clue):
            yield episode
            episode = _Episode()
        episode.add(line, clue)
    yield episode
