"""MLIR diagnostics and locations."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.crash import Kind, Location
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.locations import first_of_user
from crashkit.logs.rules import Clue, Role, rule

_PYTHON_LOCATION = re.compile(
    r'(?:"(?P<function>[^"]*)"\()?"(?P<file>[^"]+\.(?:py|ipynb)|<[^"]+>)":(?P<line>\d+):\d+'
)
_CURRENT_OPERATION = re.compile(r'see current operation:[^"]{0,200}"(\w+\.[\w.]+)"\(')
_QUOTED_OPERATION = re.compile(r"'(\w+\.[\w.]+)'")
_LEADING_LOCATION = re.compile(r'^(?:loc\(.*?\)|"[^"]*"(?:\(.*?\)|:\d+:\d+)?|unknown): ')
_OTHER_LANGUAGE = re.compile(
    r"\.(?!mlir|ttg?ir)(c|cc|cpp|cu|h|hpp|py|rs|go|f90|swift|m|ts|js):\d+:\d+: error: "
)
_VERIFIER = re.compile(
    r"'[\w.]+' op |operand #\d+ does not dominate|type of return operand|block with no terminator"
)


def user_location_in(text: str) -> Location | None:
    """The innermost line of the user's own in an MLIR location."""
    return first_of_user(
        Location(found["file"], int(found["line"]), found["function"])
        for found in _PYTHON_LOCATION.finditer(text[:20_000])
    )


def operation_in(message: str, following: Sequence[str]) -> str | None:
    found = _QUOTED_OPERATION.search(message) or _CURRENT_OPERATION.search("\n".join(following[:8]))
    return found[1] if found else None


@rule(
    r'(?:(?:<unknown>:\d+|[^\s:]:\d+:\d+|[\d"\])]\)|loc\(unknown\)): error: '
    r'|^\s*error: (?="|unknown: |loc\())(?P<text>.+)',
    "error: ",
    starts=(r"(?<!\S)\S{1,200}:\d+(?::\d+)?: note: ", r'%\d+(?::\d+)? = (?<!ation: %\d = )"?[a-z_]+\.[a-z_]'),
)
def mlir_error(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    message = _LEADING_LOCATION.sub("", match["text"])
    if _OTHER_LANGUAGE.search(match.string[: match.start("text")]) and not _QUOTED_OPERATION.search(message):
        is_mlir = any("see current operation" in line for line in following[:4])
        if not is_mlir:
            return None  # A C compiler or a type checker.
    # What follows on a line of its own, where line breaks were lost.
    message = re.sub(r'\s"\w+\.[\w.]+"\(.*', "", message[:4000]).rstrip()
    kind = Kind.VERIFIER if _VERIFIER.match(message) else Kind.INTERNAL_ERROR
    said = kind_by_wording(message, kind)
    return Clue(
        role=Role.ERROR,
        kind=said if said == Kind.UNSUPPORTED else Kind.first([kind, said]),
        message=message,
        operation=operation_in(message, following),
        user_location=user_location_in(match.string),
    )


RULES = (mlir_error,)
