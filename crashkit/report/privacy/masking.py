"""Replaces what was learnt to be private, without wrecking text in which a name is an ordinary word."""

from __future__ import annotations

import builtins
import functools
import keyword
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

import ahocorasick_rs
import msgspec

from crashkit.report.privacy import payloads
from crashkit.report.privacy.identities import Sighting, Sort

T = TypeVar("T")

_REDACTED = b"REDACTED"
_LONG_NAME = 5
"""A shorter name is masked only as a whole word, and not in binary data, where it turns up by chance."""
_SURELY_NO_WORD = 16
_STARTS = re.compile(rb"(?:[^A-Za-z]|\\[ntr]|\\[0-9][A-F]|%[0-9][A-F]|\x1b\[[\d;]*m|^)\Z")
_IN_BASE64 = re.compile(rb"(?=.*[A-Z].*[A-Z])[A-Za-z0-9+/]{64,}")
_WORD = re.compile(rb"\w")


@dataclass(frozen=True)
class _Needle:
    sort: Sort
    skip: int
    """The length of the context, which stays."""
    mask: bytes


class Masker:
    """`code` is the text in which a name may belong to a framework: programs, IR, frames and package names."""

    def __init__(self, sightings: Iterable[Sighting], code: bytes, vocabulary: Iterable[str] = ()) -> None:
        self.counts: Counter[Sort] = Counter()
        self._needles: dict[bytes, _Needle] = {}
        self._homes: set[bytes] = set()
        words = _common_words() | {each.lower().encode() for each in vocabulary}
        is_word = functools.cache(lambda value: _is_word(value, words, code))
        for each in sorted(sightings, key=lambda each: (list(Sort).index(each.sort), each)):
            if not each.value.strip(b"x"):  # Masked already.
                continue
            if each.before or each.sort != Sort.SECRET:
                self._add(each.sort, each.before, each.value)
            if each.sort == Sort.HOME:
                self._homes.add(each.before + _mask(each.sort, each.value))
            if not each.is_local and not (each.before and is_word(each.value)):
                self._add(Sort.USER if each.sort == Sort.HOME else each.sort, b"", each.value)
        self._patterns = list(self._needles)
        self._finder = ahocorasick_rs.BytesAhoCorasick(self._patterns) if self._patterns else None

    def data(self, data: bytes, *, binary: bool = False) -> bytes:
        return payloads.rewrite(data, self._masked, binary=binary)

    def text(self, text: str) -> str:
        masked = self.data(text.encode(errors="surrogatepass"))
        try:
            return masked.decode(errors="surrogatepass")
        except UnicodeDecodeError:  # What was learnt from another encoding matched a part of a character.
            return masked.decode(errors="replace")

    def homes(self) -> list[str]:
        """As they read once masked, the longest first."""
        return sorted((each.decode(errors="replace") for each in self._homes), key=len, reverse=True)

    def _add(self, sort: Sort, before: bytes, value: bytes) -> None:
        for spelling in _spellings(value):
            needle = _Needle(sort, len(before), _mask(sort, value))
            self._needles.setdefault((before + spelling).lower(), needle)

    def _masked(self, text: bytes, exact: bool) -> bytes:
        if self._finder is None:
            return text
        places = []
        for index, start, end in self._finder.find_matches_as_indexes(text.lower(), overlapping=True):
            needle = self._needles[self._patterns[index]]
            if _stands_alone(text, start, end, needle) and not (exact and end - start < _LONG_NAME):
                places.append((start + needle.skip, -end, -needle.skip, index))
        pieces, done = [], 0
        for start, minus_end, _, index in sorted(places):
            end, needle = -minus_end, self._needles[self._patterns[index]]
            if end <= done:
                continue
            self.counts[needle.sort] += 1
            is_cut = exact or start < done
            mask = needle.mask.ljust(end - start, b"x")[max(0, done - start) :] if is_cut else needle.mask
            pieces += [text[done:start], mask]
            done = end
        return b"".join([*pieces, text[done:]])


def each_string(value: T, change: Callable[[str], str]) -> T:
    """A record, or parsed JSON, with every string changed. Keys and enumerations stay."""
    changed: Any = value
    if isinstance(value, str) and not isinstance(value, Enum):
        changed = change(value)
    elif isinstance(value, msgspec.Struct):
        fields = {name: each_string(getattr(value, name), change) for name in value.__struct_fields__}
        changed = msgspec.structs.replace(value, **fields)
    elif isinstance(value, list | tuple):
        changed = type(value)(each_string(each, change) for each in value)
    elif isinstance(value, dict):
        changed = {key: each_string(each, change) for key, each in value.items()}
    return changed  # type: ignore[no-any-return]


def _mask(sort: Sort, value: bytes) -> bytes:
    is_labelled = sort == Sort.SECRET and len(value) >= len(_REDACTED)
    return (_REDACTED if is_labelled else b"").ljust(len(value), b"x")


def _spellings(value: bytes) -> Iterator[bytes]:
    """As it is, and as MLIR and LLVM, HLO and JSON escape it."""
    yield value
    if not value.isascii():
        for escape in (b"\\%02X", b"\\%03o"):
            yield b"".join(bytes([byte]) if byte < 0x80 else escape % byte for byte in value)
        text = value.decode(errors="replace")
        yield "".join(each if each.isascii() else f"\\u{ord(each):04x}" for each in text).encode()


def _stands_alone(text: bytes, start: int, end: int, needle: _Needle) -> bool:
    before, after = text[max(0, start - 12) : start], text[end : end + 1]
    if needle.sort == Sort.SECRET and (needle.skip or end - start >= _SURELY_NO_WORD):
        return True
    if needle.skip:
        is_top_folder = text[start : start + needle.skip] == b"/"
        return not _WORD.match(after) and not (
            is_top_folder and _WORD.match(before[-1:]) and not _escaped(before)
        )
    if end - start >= _LONG_NAME:
        return _STARTS.search(before) is not None and not after.islower()
    is_inside = _WORD.match(after) or (_WORD.match(before[-1:]) and not _escaped(before))
    return not is_inside and not _IN_BASE64.fullmatch(text[max(0, start - 32) : end + 32])


def _escaped(before: bytes) -> bool:
    """Whether the letter or digit that it ends with belongs to an escape or to a compiler's option."""
    return re.search(rb"(?:\\[ntr]|[\\%][0-9][0-9A-F]|\x1b\[[\d;]*m|-[LI])\Z", before) is not None


def _is_word(value: bytes, words: frozenset[bytes], code: bytes) -> bool:
    """Whether it means something apart from its owner, so that masking it everywhere would do harm."""
    if len(value) >= _SURELY_NO_WORD:
        return False
    if len(value) < 3 or value.lower() in words or value.isdigit():
        return True
    name = re.escape(value)
    for found in re.finditer(name + rb"(?![a-z])", code):
        before, after = code[max(0, found.start() - 40) : found.start()], code[found.end() : found.end() + 1]
        is_member = re.search(rb"(?<![/\w.-])[A-Za-z_][\w.]*(?:\.|::)(?:\w*_)?\Z", before)
        if is_member or (after in (b"(", b"=") and not _WORD.match(before[-1:])):
            return True
    return False


@functools.cache
def _common_words() -> frozenset[bytes]:
    lines = (Path(__file__).parent / "words.txt").read_text().splitlines()
    listed = (word for line in lines if not line.startswith("#") for word in line.split())
    words = (*listed, *keyword.kwlist, *dir(builtins), *sys.stdlib_module_names)
    return frozenset(each.lower().encode() for each in words)
