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
_CURRENT_OPERATION = re.compile(r'see current operation:[^"]*"(\w+\.[\w.]+)"\(')
_QUOTED_OPERATION = re.compile(r"'(\w+\.[\w.]+)'")
_LEADING_LOCATION = re.compile(r"^loc\(.*?\): ")
_VERIFIER = re.compile(
    r"'[\w.]+' op |operand #\d+ does not dominate|type of return operand|block with no terminator"
)


def user_location_in(text: str) -> Location | None:
    """The innermost line of the user's own in an MLIR location."""
    return first_of_user(
        Location(found["file"], int(found["line"]), found["function"])
        for found in _PYTHON_LOCATION.finditer(text)
    )


def operation_in(message: str, following: Sequence[str]) -> str | None:
    found = _QUOTED_OPERATION.search(message) or _CURRENT_OPERATION.search("\n".join(following[:6]))
    return found[1] if found else None


@rule(r"(?P<place>(?:<unknown>|[^\s:]):\d+(?::\d+)?|loc\(.*\)): error: (?P<text>.+)", ": error: ")
def mlir_error(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    if re.search(r"\.(c|cc|cpp|h|hpp|py):\d+(:\d+)?: error: ", match.string):
        return None  # A C compiler or a type checker.
    message = _LEADING_LOCATION.sub("", match["text"])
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
