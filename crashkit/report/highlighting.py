"""Splits a listing into lines of classed tokens. The template escapes them."""

from __future__ import annotations

from typing import Any, ClassVar

from pygments.lexer import Lexer, RegexLexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String, Text, _TokenType

from crashkit.report.listings import Listing

Line = list[tuple[str, str]]

_MAX_COLOURED = 40_000
"""Tags make a listing several times as large."""
_CLASSES = (
    (Comment, "c"),
    (String, "s"),
    (Number, "n"),
    (Keyword.Type, "t"),
    (Keyword, "k"),
    (Name.Function, "f"),
    (Name.Decorator, "f"),
    (Name.Variable, "v"),
    (Generic.Inserted, "add"),
    (Generic.Deleted, "del"),
    (Generic.Subheading, "c"),
)


class _IRLexer(RegexLexer):
    """MLIR and HLO."""

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"//.*|\bloc\(.*|, metadata=\{.*|^#loc.*", Comment),
            (r'"[\w.]+"(?=\()', Keyword),
            (r'"(?:[^"\\\n]|\\.)*"', String),
            (r"%[\w.#$-]+", Name.Variable),
            (r"@[\w.$-]+", Name.Function),
            (
                r"\b(?:tensor|memref|vector)<[^>\n]*>+|![\w.]+|\b(?:pred|[a-z]{1,2}\d+)(?:\[[\d,]*\]|\b)",
                Keyword.Type,
            ),
            (
                r"\b[a-z_]+(?:\.[a-z_]\w*)+|\b[a-z][a-z-]+(?=\()|\b(?:module|return|ENTRY|ROOT|HloModule)\b",
                Keyword,
            ),
            (r"-?\d[\d.]*(?:e[+-]?\d+)?", Number),
            (r"\w+|\s+|.", Text),
        ]
    }


def highlighted(listing: Listing) -> list[Line]:
    if listing.language == "text" or len(listing.text) > _MAX_COLOURED:
        return [[("", line)] for line in listing.lines]
    lines: list[Line] = [[]]
    for kind, text in _lexer(listing.language).get_tokens(listing.text):
        name = _class_of(kind)
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == name:
                lines[-1][-1] = (name, lines[-1][-1][1] + piece)
            elif piece:
                lines[-1].append((name, piece))
    return lines[: len(listing.lines)]


def _lexer(language: str) -> Lexer:
    return (
        _IRLexer(stripnl=False) if language in ("mlir", "hlo") else get_lexer_by_name(language, stripnl=False)
    )


def _class_of(kind: _TokenType) -> str:
    return next((name for family, name in _CLASSES if kind[: len(family)] == family), "")
