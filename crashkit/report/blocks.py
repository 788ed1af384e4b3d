"""The pieces of an issue, and how they give way when it is too long."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

from crashkit.report import markup
from crashkit.report.listings import Listing, clipped

BODY_LIMIT = 65_536
"""GitHub's, in characters. It is held in bytes here, which are never fewer."""

MAX_ITEMS = 12
_LEAST_LINES = 8


class Worth(IntEnum):
    """The lowest is cut first."""

    PROJECT = 1
    BEFORE_PASS = 2
    FULL_MODULE = 3
    TRACEBACK = 4
    FULL_PROGRAM = 5
    DIFF = 6
    FRAMES = 7
    DETAIL = 8
    REDUCED_MODULE = 9
    SYSTEM = 10
    REDUCED_PROGRAM = 11
    ERROR = 12
    PROSE = 13


@dataclass(frozen=True, kw_only=True)
class Block:
    worth: Worth = Worth.PROSE
    lead: str = ""
    """Markdown."""
    listing: Listing | None = None
    fold: str | None = None
    """The line that stands for the block until it is opened."""
    what: str = "some details"
    """For the notice that it was cut."""

    def render(self) -> str:
        listing = self.listing
        parts = [
            self.lead,
            markup.fence(listing.text, listing.language) if listing else "",
            "Shortened here; the archive has all of it." if listing and listing.is_cut else "",
        ]
        body = "\n\n".join(filter(None, parts))
        return markup.folded(self.fold, body) if self.fold else body


def fitted(blocks: list[Block], ending: Callable[[list[str]], str]) -> tuple[str, list[str]]:
    """The text, and what was cut from it. `ending` is given that list, and makes the last lines."""
    kept: list[Block | None] = list(blocks)
    cut: list[str] = []

    def text() -> str:
        return "\n\n".join([*(each.render() for each in kept if each), ending(cut)]) + "\n"

    for index in sorted(range(len(blocks)), key=lambda index: (blocks[index].worth, -index)):
        if len(text().encode()) <= BODY_LIMIT:
            break
        cut += [blocks[index].what] * (blocks[index].what not in cut)
        kept[index] = _shortened(blocks[index], len(text().encode()) - BODY_LIMIT + 100)
    return text(), cut


def _shortened(block: Block, excess: int) -> Block | None:
    if block.listing is None:
        return None
    lines = list(block.listing.lines)
    while lines and excess > 0:
        excess -= len(lines.pop().encode()) + 1
    if len(lines) < _LEAST_LINES:
        return None
    return dataclasses.replace(
        block, listing=dataclasses.replace(block.listing, lines=tuple(lines), is_cut=True)
    )


def says(text: str) -> Block:
    return Block(lead=markup.prose(text))


def items(lines: Iterable[str], lead: str = "") -> Iterator[Block]:
    if listed := [f"- {markup.prose(clipped(each, 700))}" for each in itertools.islice(lines, MAX_ITEMS)]:
        yield Block(worth=Worth.DETAIL, lead="\n\n".join(filter(None, [lead, "\n".join(listed)])))


def snippet(lead: str, line: str) -> Block:
    return Block(worth=Worth.DETAIL, lead=f"{markup.prose(lead)}\n\n{markup.fence(line, 'sh')}".strip())
