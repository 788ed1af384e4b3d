"""Knows how the lines of the known formats begin, and so where a line break was lost, or is a real one."""

from __future__ import annotations

import functools
import itertools
import re

from crashkit.logs.rules import LogRule

_USUAL = re.compile(
    r"\s*(?:[\^~]+ *$|[-=_*]{5,}|[│╭╰┌└]|-*> ?\d+ |\[\d+\] |\d+ +\S+ +0x0|ERROR\b|WARNING\b|INFO\b"
    r"|[A-Za-z_][\w.<>]*(?:Error|Exception|Warning)(?::|$)|\S+:\d+:\d+: (?:error|note|warning): )"
    r"|    +\S|\t|E   |> |Stack ?trace:"
)
_SHORT = 60


class LineStarts:
    def __init__(self, rules: tuple[LogRule, ...]) -> None:
        patterns = dict.fromkeys(pattern for each in rules for pattern in each.starts)
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._any = re.compile("|".join(rf"\s*(?:{pattern})" for pattern in patterns) or "(?!)")

    def begins(self, line: str) -> bool:
        """Whether the line looks like one of its own rather than the rest of the one before."""
        head = line[:300]
        return bool(_USUAL.match(head) or self._any.match(head))

    def split(self, text: str) -> str:
        """With a line break before each start that stands in the middle of a line."""
        cuts = {0}
        for position in sorted({found.start() for each in self._patterns for found in each.finditer(text)}):
            before = text[max(0, position - _SHORT) : position].rpartition("\n")[2]
            if before.strip():
                # Indentation belongs to the new line, but for the one space that took the break's place.
                spaces = len(before) - len(before.rstrip(" \t"))
                cuts.add(position - (spaces - 1 if spaces > 2 else 0))
        ordered = sorted(cuts)
        pieces = [text[start:end].removesuffix(" ") for start, end in itertools.pairwise(ordered)]
        return "\n".join([*pieces, text[ordered[-1] :]])


@functools.lru_cache(maxsize=8)
def line_starts(rules: tuple[LogRule, ...]) -> LineStarts:
    return LineStarts(rules)
