"""Markdown in which text stays text.

A backslash does not stop GitHub from mentioning `@name` or linking `#12`, and a code span does. So every word that is
not plainly a word goes into one.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from crashkit.report.listings import split, visible

_WORD = re.compile(r"[^\W_](?:[^\W_]|[.,'\u2019/%+-](?=[^\W_]))*%?")
_LINKED = re.compile(r"(?i)www\.|\bgh-\d|\b(?=[a-f]*\d)[0-9a-f]{7,40}\b")
_WORDS = re.compile(r"[\w.:]+\((?:[^()]|\([^()]{0,80}\)){0,160}\)[^ ]*|[^ ]+| ")
"""A call is one word, whatever spaces its arguments have."""
_PIECES = re.compile(r"([(\"]*)(.*?)([)\".,;:?!…]*)")
_URL = re.compile(r"https://[\w.-]+(?:/[\w./#?=&%-]*)?", re.ASCII)


def span(text: str) -> str:
    text = " ".join(visible(text).split())
    ticks = "`" * (_longest_run(text) + 1)
    space = " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}" if text else ""


def prose(text: str) -> str:
    """One line. What stands between backticks in `text` is code."""
    runs = itertools.groupby(filter(lambda piece: piece[1], _pieces(text)), key=lambda piece: piece[0])
    line = "".join(
        span("".join(piece for _, piece in run)) if is_code else "".join(piece for _, piece in run)
        for is_code, run in runs
    )
    return re.sub(r"^(\d+)([.)]) ", r"\1\\\2 ", line)


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    for index, part in enumerate(re.split(r"`([^`]+)`", " ".join(visible(text).split()))):
        if index % 2:
            yield True, part
            continue
        for word in _WORDS.findall(part):
            found = _PIECES.fullmatch(word)
            assert found is not None
            is_plain = word == " " or (_WORD.fullmatch(found[2]) and not _LINKED.search(found[2]))
            if is_plain or not found[2]:
                yield False, word
            elif re.search(r"[(\"]", found[2]):
                core = word.rstrip(".,;:")
                yield from ((True, core), (False, word[len(core) :]))
            else:
                yield from ((False, found[1]), (True, found[2]), (False, found[3]))


def fence(text: str, language: str = "text") -> str:
    lines = "\n".join(map(visible, split(text)))
    ticks = "`" * max(3, _longest_run(lines) + 1)
    return f"{ticks}{language}\n{lines}\n{ticks}"


def folded(summary: str, body: str) -> str:
    """`summary` is crashkit's own words."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def safe_url(url: str | None) -> str | None:
    return url if url and _URL.fullmatch(url) else None


def _longest_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
