"""Joins lines that a terminal broke at its edge, or an editor between words."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable

from crashkit.logs.anchors import folded
from crashkit.logs.repair import prefixes
from crashkit.logs.repair.line_starts import LineStarts

_WIDTHS = range(40, 321)
USUAL_WIDTHS = (80, 100, 120)
_WIDEST_PROSE = 132
_CANDIDATES = 3
_ENDS_WITH_PLACE = re.compile(r"(?:\.\w+:\d+|\(unknown line\)|\[inlined\])$")

Continues = Callable[[str, str], bool]


def unwrapped(lines: list[str], starts: LineStarts) -> list[str]:
    """A wrap shows as a stretch in which no line passes some width, and unlike lines run up to it."""

    @functools.cache
    def is_in_use(prefix: re.Pattern[str] | None) -> bool:
        having = filter(prefix.match, lines) if prefix else ()
        return len(list(itertools.islice(having, 3))) > min(2, len(lines) // 4)

    def continues(line: str, following: str) -> bool:
        if following and len(line) in USUAL_WIDTHS and is_in_use(style := prefixes.style_of(line)):
            return prefixes.style_of(following) is not style
        return (
            bool(following)
            and (folded(line[:6]) != folded(following[:6]) or len(following) < 6)
            and len(set(line[:200])) > 4
            and not line.startswith(("│", "╭", "╰", "====", "____"))
            and not (following[0] not in "0123456789:) [" and _ENDS_WITH_PLACE.search(line[-40:]))
            and not starts.begins(following)
            and not is_in_use(prefixes.style_of(following))
        )

    counts = Counter(map(len, lines))
    widest = max(counts, default=0)
    edges = [width for width in counts if width in _WIDTHS and counts[width] > 1]
    edges.sort(key=lambda width: sum(counts[width + step] for step in (1, 2, 3)) * 2 - counts[width])
    boxes = [len(line) for line in lines if line.startswith("╰─")][:1]  # rich shows its console's width.
    for width in dict.fromkeys([*boxes, *([widest] if widest in _WIDTHS else []), *edges[:_CANDIDATES]]):
        joined: list[str] = []
        for fits, group in itertools.groupby(lines, lambda line: len(line) <= width):  # noqa: B023
            stretch = list(group)
            if fits and len(stretch) > 1:
                stretch = _join(stretch, width, continues, len(stretch) == len(lines), width in boxes)
            joined += stretch
        if len(joined) < len(lines):
            return joined
    return lines


def _join(lines: list[str], width: int, continues: Continues, is_whole: bool, is_known: bool) -> list[str]:
    exact, ragged = set(), set()
    between_words = is_known or (is_whole and width <= _WIDEST_PROSE)
    for index, (line, following) in enumerate(itertools.pairwise(lines)):
        if len(line) == width or ("\t" in line and len(line.expandtabs()) == width):
            if continues(line, following):
                exact.add(index)
        elif between_words and _had_no_room(line, following, width) and continues(line, following):
            ragged.add(index)

    def distinct(indexes: set[int]) -> int:
        return len({folded(lines[index][:24]) for index in indexes if not lines[index].endswith((".", "!"))})

    near = sum(width - 4 <= len(line) < width for line in lines)
    is_short = len(lines) < 8 * len(exact | ragged) and distinct(exact | ragged) >= 2
    if is_known or (len(ragged) >= len(exact) / 2 and (distinct(ragged) >= 3 or (ragged and is_short))):
        glue = {index: _between_words(lines[index], lines[index + 1], width) for index in exact | ragged}
    elif distinct(exact) >= _needed(width, is_whole) and len(exact) * (2 if is_whole else 1) > near:
        glue = dict.fromkeys(exact, "")
    else:
        return lines
    return "".join(line + glue.get(index, "\n") for index, line in enumerate(lines))[:-1].split("\n")


def _needed(width: int, is_whole: bool) -> int:
    """How many unlike lines must end at the edge before it is taken for more than chance."""
    if width in USUAL_WIDTHS:
        return 1 if is_whole else 2
    return 2 if is_whole else 5


def _had_no_room(line: str, following: str, width: int) -> bool:
    word = following.partition(" ")[0]
    return bool(word and line) and len(line.rstrip()) + 1 + len(word) >= width


def _between_words(line: str, following: str, width: int) -> str:
    """Nothing, where the space was kept or where a word too long for any line was cut."""
    word = len(line.rpartition(" ")[2]) + len(following.partition(" ")[0])
    is_cut = len(line) == width and word > width
    return "" if is_cut or line.endswith(" ") or (line[-1:] == "-" and line[-2:-1].isalpha()) else " "
