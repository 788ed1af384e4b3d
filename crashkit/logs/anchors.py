"""Finds all the anchors of all the rules in one pass, so that a new format costs a large log nothing."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation

from crashkit.logs.rules import LogRule

_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"000000000")


def folded(text: str) -> bytes:
    """One byte for each character, so that positions carry over, and every digit a zero."""
    return text.encode("latin-1", "replace").translate(_DIGITS_ALIKE)


class Anchors:
    def __init__(self, rules: tuple[LogRule, ...]) -> None:
        owners: dict[bytes, list[int]] = {}
        for index, each in enumerate(rules):
            for anchor in filter(None, each.anchors):
                owners.setdefault(folded(anchor), []).append(index)
        self._owners = list(owners.values())
        self._automaton = BytesAhoCorasick(list(owners), implementation=Implementation.DFA)

    def hits(self, data: bytes) -> Iterator[tuple[int, list[int]]]:
        """The position of each anchor in folded text, with the indexes of the rules that have it."""
        for anchor, start in self.matches(data):
            yield start, self._owners[anchor]

    def matches(self, data: bytes) -> Iterator[tuple[int, int]]:
        """A number for each anchor in folded text, with its position."""
        return (each[:2] for each in self._automaton.find_matches_as_indexes(data, overlapping=True))

    def occur_in(self, data: bytes) -> bool:
        return bool(self._automaton.find_matches_as_indexes(data))


@functools.lru_cache(maxsize=8)
def anchors_of(rules: tuple[LogRule, ...]) -> Anchors:
    return Anchors(rules)
