"""Splits Julia into tokens and statements by its brackets and keywords alone, for text that no grammar reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Sort = Literal[
    "open", "middle", "end", "(", ")", "newline", ";", "comment", "string", "word", "number", "operator"
]

_TOKEN = re.compile(
    rb"(?P<word>(?:abstract|primitive) +type\b|[A-Za-z_\x80-\xff](?:[\w\x80-\xff]|!(?!=))*)"
    rb"|(?P<number>\d[\w.]*)|(?P<quote>\"\"\"|```|[\"`])|#=|#[^\n]*|\.\.\.|[^ \t\r]"
)
_CHARACTER = re.compile(rb"'(?:\\.[0-9A-Fa-f]*|[^\\\n][\x80-\xbf]*)'")
_IN_STRING = re.compile(rb"\\.|\$\(|\"\"\"|```|[\"`]", re.DOTALL)
_IN_COMMENT = re.compile(rb"#=|=#")
_WITH_HEADER = frozenset(b"function macro struct module baremodule let if for while do elseif catch".split())
_MIDDLE = frozenset(b"elseif else catch finally".split())
_OPENING = (_WITH_HEADER | {b"begin", b"quote", b"try"}) - _MIDDLE
_MARKS: dict[bytes, Sort] = {b"(": "(", b"[": "(", b"{": "(", b")": ")", b"]": ")", b"}": ")", b";": ";"}
_VALUES = ("word", "number", "string", ")", "end")


class Token(NamedTuple):
    sort: Sort
    start: int
    end: int
    text: bytes

    @property
    def goes_on(self) -> bool:
        """Whether a line that ends with it is continued by the next."""
        return self.sort == "operator" and self.text not in (b"'", b"...")


@dataclass
class Statement:
    start: int
    end: int
    bodies: list[list[Statement]] = field(default_factory=list)


@dataclass
class _Level:
    body: list[Statement] | None
    """None inside brackets."""
    in_header: bool = False
    current: Statement | None = None


def tokens(source: bytes, position: int = 0) -> Iterator[Token]:
    opened: list[bytes] = []
    previous = Token("newline", position, position, b"")
    while found := _TOKEN.search(source, position):
        start, position, text = found.start(), found.end(), found[0]
        touches = previous.end == start
        sort: Sort = "newline" if text == b"\n" else _MARKS.get(text, "operator")
        if found["word"]:
            is_name = touches and previous.text in (b".", b":", b"@")
            sort = "word" if is_name else _sort_of(text, previous, opened)
        elif found["number"]:
            sort = "number"
        elif found["quote"]:
            sort, position = (
                "string",
                _string_end(source, position, text, touches and previous.sort == "word"),
            )
        elif text.startswith(b"#"):
            sort, position = "comment", _comment_end(source, position) if text == b"#=" else position
        elif text == b"'" and not (touches and previous.sort in _VALUES):
            character = _CHARACTER.match(source, start)
            sort, position = ("string", character.end()) if character else (sort, position)
        if sort in ("open", "("):
            opened.append(text)
        elif sort in ("end", ")"):
            del opened[-1:]
        yield (token := Token(sort, start, position, source[start:position]))
        if sort != "comment" and not (sort == "newline" and opened[-1:] in ([b"("], [b"["], [b"{"])):
            previous = token


def is_balanced(source: bytes) -> bool:
    opened = []
    for token in tokens(source):
        if token.sort in ("open", "("):
            opened.append(token.sort)
        elif token.sort in ("end", ")") and (not opened or (opened.pop() == "(") != (token.sort == ")")):
            return False
    return not opened


def statements(source: bytes) -> list[Statement]:
    """Those at the top, each with the bodies of the blocks in it."""
    top: list[Statement] = []
    levels, goes_on = [_Level(top)], False
    for token in tokens(source):
        if token.sort in ("newline", ";"):
            if token.sort == ";" or not goes_on:
                levels[-1].current, levels[-1].in_header = None, False
            continue
        if token.sort == "comment":
            continue
        goes_on = token.goes_on
        if token.sort in ("middle", "end", ")") and len(levels) > 1:
            levels.pop()
        level = levels[-1]
        if level.current is None and level.body is not None and not level.in_header:
            level.current = Statement(token.start, token.end)
            level.body.append(level.current)
        around = [each.current for each in levels if each.current]
        for each in around:
            each.end = token.end
        if token.sort in ("open", "middle"):
            around[-1].bodies.append([])
            levels.append(_Level(around[-1].bodies[-1], token.text in _WITH_HEADER or b" " in token.text))
        elif token.sort == "(":
            levels.append(_Level(None))
    return top


def _sort_of(word: bytes, previous: Token, opened: list[bytes]) -> Sort:
    in_brackets = opened[-1:] in ([b"("], [b"["], [b"{"])
    if word == b"end":
        return "word" if in_brackets else "end"
    if word in _MIDDLE:
        return "middle"
    is_clause = (
        word in (b"for", b"if") and in_brackets and (previous.sort in _VALUES or previous.text == b"'")
    )
    is_index = word == b"begin" and in_brackets and b"[" in opened
    return "open" if (word in _OPENING or b" " in word) and not is_clause and not is_index else "word"


def _string_end(source: bytes, position: int, quote: bytes, is_raw: bool) -> int:
    while found := _IN_STRING.search(source, position):
        position = found.end()
        if found[0].startswith(quote):
            return found.start() + len(quote)
        if found[0] == b"$(" and not is_raw:
            depth = 1
            for token in tokens(source, position):
                depth, position = depth + (token.sort == "(") - (token.sort == ")"), token.end
                if not depth:
                    break
    return len(source)


def _comment_end(source: bytes, position: int) -> int:
    depth = 1
    for found in _IN_COMMENT.finditer(source, position):
        depth += 1 if found[0] == b"#=" else -1
        if not depth:
            return found.end()
    return len(source)
