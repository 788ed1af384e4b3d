"""Abseil's and TSL's logging, as XLA uses it: CHECK, LOG(FATAL), RET_CHECK and their stacks."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from crashkit.crash import Kind, Location
from crashkit.logs import frames
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.rules import Clue, Role, rule

_RET_CHECK = re.compile(r"RET_CHECK failure \((?P<file>[^\s()]+):(?P<line>\d+)\) *(?P<text>.*)")
_FRAME = re.compile(r"\s*@\s+0x[0-9a-f]+\s+(?:(?:\d+|\(unknown\))\s+(?=\S))?(.+)")


def _ret_check(found: re.Match[str]) -> tuple[str, Location]:
    text = re.sub(r" *\[(xla::|type\.googleapis).*", "", found["text"]).strip()
    while text.endswith(")") and text.count(")") > text.count("("):
        text = text[:-1].rstrip()
    return f"RET_CHECK failure: {text}", Location(found["file"], int(found["line"]))


@rule(
    r"(?:\bF\d{4} [\d:. ]+|: F )(?P<file>[\w./+-]+\.(?:cc|h|cpp|cu)):(?P<line>\d+)\] (?P<text>.*)",
    *(".cc:", ".h:", ".cpp:", ".cu:"),
)
def absl_fatal(match: re.Match[str], following: Sequence[str]) -> Clue:
    message, location = match["text"].strip(), Location(match["file"], int(match["line"]))
    if inner := _RET_CHECK.search(message):  # The CHECK only noticed a failure further in.
        message, location = _ret_check(inner)
    kind = Kind.first([Kind.ASSERTION, kind_by_wording(message, Kind.ASSERTION)])
    return Clue(role=Role.FATAL, kind=kind, message=message, compiler_location=location, signal="SIGABRT")


@rule(_RET_CHECK.pattern, "RET_CHECK failure")
def ret_check(match: re.Match[str], following: Sequence[str]) -> Clue:
    message, location = _ret_check(match)
    return Clue(role=Role.ERROR, kind=Kind.INTERNAL_ERROR, message=message, compiler_location=location)


@rule(r"\*\*\* Check failure stack trace: \*\*\*", "*** Check failure")
def absl_stack(match: re.Match[str], following: Sequence[str]) -> Clue:
    found = [each[1] for each in itertools.takewhile(bool, map(_FRAME.match, following)) if each]
    return Clue(role=Role.DETAIL, frames=frames.tidy(found), closes=True, consumed=len(found))


RULES = (absl_fatal, ret_check, absl_stack)
