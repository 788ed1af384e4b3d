"""Finds the clues in a log of any size, in one pass and bounded memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from crashkit.logs.anchors import Anchors, anchors_of, folded
from crashkit.logs.rules import Clue, LogRule

MAX_LINE = 16_000
"""A rule sees this much of a line, starting a little before its anchor if the line is longer."""
MAX_FOLLOWING = 1_500

_BLOCK = 1 << 20
_LOOKAHEAD = 1 << 18
_LOOKBEHIND = 1 << 13


@dataclass(frozen=True)
class Line:
    """A line that gave clues, each with the name of its rule."""

    number: int
    text: str
    clues: list[tuple[str, Clue]]


def blocks_of(path: Path) -> Iterator[str]:
    """The text of a log that crashkit wrote. For anyone else's, see `crashkit.logs.decoding`."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        while block := file.read(_BLOCK):
            yield block


def scan(blocks: Iterable[str], rules: Sequence[LogRule]) -> Iterator[Line]:
    """In order. Several rules may read one line."""
    anchors = anchors_of(tuple(rules))
    text, begin, number, resume = "", 0, 1, 0
    for block in itertools.chain(blocks, [None]):
        text += block or ""
        end = len(text) if block is None else _last_line_end(text, begin, len(text) - _LOOKAHEAD)
        counted = begin
        for start, indexes in _lines_with(anchors, text, begin, end).items():
            number += text.count("\n", counted, start)
            counted = start
            stop = text.find("\n", start, start + MAX_LINE)
            line = text[start : stop if stop >= 0 else start + MAX_LINE]
            clues = []
            for each in map(rules.__getitem__, sorted(indexes)):
                if (number >= resume or each.sees_all) and (match := each.pattern.search(line)):
                    clue = each.read(match, _Following(text, start))
                    if clue is not None:
                        clues.append((each.name, clue))
            if clues:
                resume = max(
                    resume, *(number + clue.consumed + 1 if clue.consumed else 0 for _, clue in clues)
                )
                yield Line(number, line, clues)
        number += text.count("\n", counted, end)
        begin = min(end, _LOOKBEHIND)
        text = text[end - begin :]


def preceding(following: Sequence[str], count: int) -> list[str]:
    """Up to `count` lines before the one that a rule is reading, the nearest first."""
    return following.before(count) if isinstance(following, _Following) else []


def _last_line_end(text: str, begin: int, limit: int) -> int:
    """Where to stop reading for now: after a whole line, unless one line fills the block."""
    if limit <= begin:
        return begin
    return text.rfind("\n", begin, limit) + 1 or (limit if limit - begin > MAX_LINE else begin)


def _lines_with(anchors: Anchors, text: str, begin: int, end: int) -> dict[int, set[int]]:
    """Where each line with an anchor starts, and the rules to try on it."""
    lines: dict[int, set[int]] = {}
    start = stop = -1
    for offset, owners in anchors.hits(folded(text[begin : end + 100])) if end > begin else ():
        position = begin + offset
        if position >= end:
            continue
        if position >= stop:
            earliest = max(begin, position - MAX_LINE // 2)
            start = text.rfind("\n", earliest, position) + 1 or (
                begin if earliest == begin else position - 400
            )
            stop = text.find("\n", position, start + MAX_LINE)
            stop = stop if stop >= 0 else start + MAX_LINE - 1_000
        lines.setdefault(start, set()).update(owners)
    return lines


class _Following(Sequence[str]):
    """The lines after the one at `start`, split off only when a rule looks at them."""

    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self._start = start
        self._next = text.find("\n", start) + 1
        self._lines: list[str] = []

    def before(self, count: int) -> list[str]:
        return self._text[max(0, self._start - _LOOKBEHIND) : self._start].split("\n")[-2::-1][:count]

    def _read(self, count: int) -> list[str]:
        while self._next and self._next < len(self._text) and len(self._lines) < min(count, MAX_FOLLOWING):
            stop = self._text.find("\n", self._next)
            limit = self._next + MAX_LINE
            self._lines.append(self._text[self._next : min(stop, limit) if stop >= 0 else limit])
            self._next = stop + 1
        return self._lines

    def __len__(self) -> int:
        return len(self._read(MAX_FOLLOWING))

    def __getitem__(self, index):  # type: ignore[no-untyped-def]
        last = index.stop if isinstance(index, slice) else index + 1
        return self._read(last if last is not None and last > 0 else MAX_FOLLOWING)[index]
