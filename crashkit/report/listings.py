"""Pieces of files, cut to a size that can be shown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

MAX_LINES = 400
MAX_LINE_LENGTH = 600

_READ = 4 << 20
_LANGUAGES = {
    ".py": "python",
    ".jl": "julia",
    ".mlir": "mlir",
    ".hlo": "hlo",
    ".ll": "llvm",
    ".toml": "toml",
    ".diff": "diff",
}
_LOCATIONS = re.compile(r'(?m)^#loc\d* = .*\n?| loc\((?:#loc\d*|unknown|"[^"\n]*"(?:\(#loc\d*\)|[:\d]*))\)')
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, kw_only=True)
class Listing:
    name: str
    language: str = "text"
    lines: tuple[str, ...]
    first: int = 1
    """The number of its first line."""
    marked: frozenset[int] = frozenset()
    is_cut: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def visible(text: str) -> str:
    """Control characters, and those that turn the direction of text, are shown as escapes."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), _COLOURS.sub("", text))


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def language_of(name: str) -> str:
    return _LANGUAGES.get(os.path.splitext(name)[1], "text")


def of_lines(
    name: str,
    lines: Iterable[str],
    *,
    language: str = "text",
    most: int = MAX_LINES,
    width: int = MAX_LINE_LENGTH,
) -> Listing:
    given = list(lines)
    shown = tuple(clipped(visible(line[: 2 * width]), width) for line in given[:most])
    is_cut = len(given) > most or (language != "text" and any(len(line) > width for line in given))
    return Listing(name=name, language=language, lines=shown, is_cut=is_cut)


def of_text(name: str, text: str, *, language: str = "text", most: int = MAX_LINES) -> Listing:
    return of_lines(name, split(text.strip("\n")), language=language, most=most)


def of_file(
    name: str, path: str | Path | None, *, most: int = MAX_LINES, width: int = MAX_LINE_LENGTH
) -> Listing | None:
    """None if there is no such text."""
    text = read(path)
    if text is None or not text.strip():
        return None
    text = _without_locations(text) if name.endswith(".mlir") else text
    return of_lines(name, split(text.rstrip()), language=language_of(name), most=most, width=width)


def _without_locations(module: str) -> str:
    """Their aliases can fill the first screens. They stay if the module would not be valid without them."""
    plain = _LOCATIONS.sub("", module)
    return module if "#loc" in plain else plain


def read(path: str | Path | None, *, from_end: bool = False) -> str | None:
    if path is None or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _READ) if from_end else 0)
        content = file.read(_READ)
    return None if b"\0" in content[:8192] else decoded(content)


def decoded(content: bytes) -> str:
    """A program that is not UTF-8 is most likely Latin-1."""
    text = content.decode("utf-8-sig", errors="replace")
    return (
        content.decode("latin-1") if "\ufffd" in text[:-1] and text.replace("\ufffd", "").isascii() else text
    )


def split(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)
