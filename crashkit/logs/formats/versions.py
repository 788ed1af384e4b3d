"""Versions as people give them: from pip, conda, an installer, a framework's own report, or a sentence."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from crashkit.logs.rules import Clue, LogRule, Role

_VERSION = r"\d+\.\d+(?:\.\d+)*(?:[.-]?(?:a|b|rc|dev|post)\d+)*"
_BETWEEN = (
    "==",
    "=",
    "-",
    " 0",
    " v0",
    ":",
    "  ",
    " == ",
    " = ",
    " version",
    " Version",
    ".__version__",
    " (0",
)


def versions_of(name: str, packages: Mapping[str, str]) -> LogRule:
    """A rule for the packages whose usual spellings are the keys. The values are the names to record."""
    known = {spelling.lower(): package for spelling, package in packages.items()}
    names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    pattern = re.compile(
        rf"(?<![\w.-])({names})(?:\.__version__| version(?: is)?)?(?:(?::| ?==?)? {{0,60}}| +Version: *|-| \()v?"
        rf"({_VERSION})(?![\w*])",
        re.IGNORECASE,
    )

    def read(match: re.Match[str], following: Sequence[str]) -> Clue | None:
        line = match.string
        if line.startswith("Name: ") and following[:1]:  # pip show.
            line = f"{line.strip()} {following[0]}"
        found = tuple((known[each[1].lower()], each[2]) for each in pattern.finditer(line))
        is_history = re.match(r"\s*(Uninstalling|Found existing|Successfully uninstalled|- \S+==)", line)
        return Clue(role=Role.CONTEXT, versions=found) if found and not is_history else None

    anchors = [
        *(
            spelling + (f"{between}0" if between in "-=" else between)
            for spelling in packages
            for between in _BETWEEN
        ),
        *(f"Name: {spelling}" for spelling in packages),
    ]
    return LogRule(name, tuple(anchors), re.compile(""), read, sees_all=True)


RULES = (
    versions_of(
        "python_versions",
        {
            **dict.fromkeys(("python", "Python"), "python"),
            **dict.fromkeys(("numpy", "Numpy", "NumPy"), "numpy"),
            **dict.fromkeys(("scipy", "Scipy", "SciPy"), "scipy"),
        },
    ),
)
