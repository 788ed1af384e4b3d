"""Picks out the parts of a large log that are worth repairing and reading.

A part is worth it if it has an anchor on a line that has not come up many times before, numbers apart. Its
neighbours come with it, and so do both ends of the log. An anchor that keeps turning up on ever new lines is
rationed, which bounds the work on any log.
"""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from crashkit.logs.anchors import Anchors, folded

CHUNK = 1 << 16
GAP = "\n" * 2_500
"""Stands for what was left out. It is longer than the reach of a clue."""

_EXCERPT = 16 * CHUNK
_REPEATS = 4
_CHUNKS_OF_AN_ANCHOR = 32
_CHUNKS_PER_EXTRA = 256
_CHUNKS_OF_A_LINE = 4
_REMEMBERED = 100_000
_CONTEXT = 160
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([B0])")


def excerpts(blocks: Iterable[str], anchors: Anchors) -> Iterator[str]:
    """Each has about a megabyte at most, and no terminal escapes. A small log is one excerpt."""
    novelty = _Novelty(anchors)
    kept: list[str] = []
    skipped: deque[str] = deque(maxlen=2)
    owed, left_out, of_this_line = 2, False, 0
    for chunk in _chunks(blocks):
        of_this_line = 0 if "\n" in chunk or "\r" in chunk else of_this_line
        if of_this_line < _CHUNKS_OF_A_LINE and novelty.is_in(chunk):
            of_this_line += 1
            if left_out:
                yield "".join(kept) + GAP
                kept = []
            kept += [*skipped, chunk]
            skipped.clear()
            owed, left_out = 1, False
        elif owed:
            kept.append(chunk)
            owed -= 1
        else:
            left_out |= len(skipped) == skipped.maxlen
            skipped.append(chunk)
        if len(kept) * CHUNK >= _EXCERPT:
            yield "".join(kept)
            kept = []
    if left_out:
        yield "".join(kept) + GAP
        kept = []
    yield "".join([*kept, *skipped])


def _chunks(blocks: Iterable[str]) -> Iterator[str]:
    """Whole lines, unless one is longer than a chunk."""
    rest = ""
    for block in blocks:
        text, start = rest + block, 0
        while len(text) - start > CHUNK:
            end = text.rfind("\n", start + CHUNK // 2, start + CHUNK) + 1 or start + CHUNK
            yield _plain(text[start:end])
            start = end
        rest = text[start:]
    yield _plain(rest)


def _plain(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


class _Novelty:
    """Remembers which lines with anchors have come up, and how many chunks each anchor has had read."""

    def __init__(self, anchors: Anchors) -> None:
        self._anchors = anchors
        self._lines: Counter[int] = Counter()
        self._spent: Counter[int] = Counter()
        self._chunks = 0

    def is_in(self, chunk: str) -> bool:
        self._chunks += 1
        data = folded(chunk)
        allowance = _CHUNKS_OF_AN_ANCHOR + self._chunks // _CHUNKS_PER_EXTRA
        # Without the line breaks, which may have cut an anchor.
        found = {each for each, _ in self._anchors.matches(data.replace(b"\n", b""))}
        found = {each for each in found if self._spent[each] < allowance}
        if not found:
            return False
        distinct = b"\n".join(set(data.replace(b"\r", b"\n").split(b"\n")))
        lines: dict[int, set[int]] = {each: set() for each in found}
        for anchor, position in self._anchors.matches(distinct):
            if anchor in found:
                before = distinct[max(0, position - _CONTEXT // 8) : position].rpartition(b"\n")[2]
                after = distinct[position : position + _CONTEXT].partition(b"\n")[0]
                lines[anchor].add(hash((before + after).translate(None, b"0 ")))
        if len(self._lines) > _REMEMBERED:
            self._lines.clear()
        self._lines.update(set().union(*lines.values()))
        news = [
            anchor
            for anchor, keys in lines.items()
            if not keys or any(self._lines[key] <= _REPEATS for key in keys)
        ]
        self._spent.update(news)
        return bool(news)
