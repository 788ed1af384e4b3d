"""Finds the clues in a log of any size, in one pass and bounded memory."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from crashkit.logs.rules import Clue, LogRule

MAX_LINE = 16_000
"""A rule sees this much of a line, starting a little before its anchor if the line is longer."""
MAX_FOLLOWING = 600

_BLOCK = 1 << 20
_LOOKAHEAD = 1 << 18
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def blocks_of(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", errors="replace") as file:
        while block := file.read(_BLOCK):
            yield _COLOUR.sub("", block) if "\x1b" in block else block


def scan(blocks: Iterable[str], rules: Sequence[LogRule]) -> Iterator[tuple[int, Clue]]:
    """Each clue with the number of its line, in order. Several rules may read one line."""
    anchors = {anchor for each in rules for anchor in each.anchors}
    text, number, resume = "", 1, 0
    for block in itertools.chain(blocks, [None]):
        text += block or ""
        end = len(text) if block is None else _last_line_end(text, len(text) - _LOOKAHEAD)
        counted = 0
        for start, line in _lines_with(anchors, text, end):
            number += text.count("\n", counted, start)
            counted = start
            if number < resume:
                continue
            for each in rules:
                if any(anchor in line for anchor in each.anchors) and (match := each.pattern.search(line)):
                    clue = each.read(match, _Following(text, start))
                    if clue is not None:
                        resume = max(resume, number + clue.consumed + 1 if clue.consumed else 0)
                        yield number, clue
        number += text.count("\n", counted, end)
        text = text[end:]


def _last_line_end(text: str, limit: int) -> int:
    """Where to stop reading for now: after a whole line, unless one line fills the block."""
    if limit <= 0:
        return 0
    return text.rfind("\n", max(0, limit - _BLOCK // 2), limit) + 1 or limit


def _lines_with(anchors: Iterable[str], text: str, end: int) -> Iterator[tuple[int, str]]:
    starts: set[int] = set()
    for anchor in anchors:
        position = text.find(anchor, 0, end + len(anchor) - 1)
        while position >= 0:
            start = text.rfind("\n", max(0, position - MAX_LINE // 2), position) + 1
            if not start and position > MAX_LINE // 2:
                start = position - 200
            starts.add(start)
            stop = text.find("\n", position, start + MAX_LINE)
            position = text.find(anchor, stop + 1 if stop >= 0 else start + MAX_LINE, end + len(anchor) - 1)
    for start in sorted(starts):
        yield start, text[start : start + MAX_LINE].partition("\n")[0]


class _Following(Sequence[str]):
    """The lines after the one at `start`, split off only when a rule looks at them."""

    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self._next = text.find("\n", start) + 1
        self._lines: list[str] = []

    def _read(self, count: int) -> list[str]:
        while self._next and self._next < len(self._text) and len(self._lines) < min(count, MAX_FOLLOWING):
            stop = self._text.find("\n", self._next)
            self._lines.append(self._text[self._next : stop if stop >= 0 else None][:MAX_LINE])
            self._next = stop + 1
        return self._lines

    def __len__(self) -> int:
        return len(self._read(MAX_FOLLOWING))

    def __getitem__(self, index):  # type: ignore[no-untyped-def]
        last = index.stop if isinstance(index, slice) else index + 1
        return self._read(last if last is not None and last > 0 else MAX_FOLLOWING)[index]
