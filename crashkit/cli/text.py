"""Users' text, made safe and short for a terminal."""

from __future__ import annotations

import os
import re
import shlex
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crashkit.crash import Location

_WIDTH = 96
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters are shown as escapes, so that no log or bundle can drive the terminal."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def near(path: str | os.PathLike[str]) -> str:
    """Relative to the working directory, if it lies inside it."""
    name, here = os.fspath(path), os.path.join(os.getcwd(), "")
    return name.removeprefix(here) if here != os.sep else name


def quoted(path: str | os.PathLike[str]) -> str:
    """A path as a word of a command that the user can paste."""
    name = near(path)
    return shlex.quote(f"./{name}" if name.startswith("-") else name)


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def place(location: Location, name: str | None = None) -> str:
    line = f":{location.line}" if location.line else ""
    return f"{name or near(location.file)}{line}" + (f" in {location.function}" if location.function else "")


def listed(label: str, values: Iterable[str]) -> list[tuple[str, str]]:
    """Rows of a summary, of which the first has the label."""
    return [("" if index else label, value) for index, value in enumerate(values)]


def wrapped(label: str, prose: str) -> list[tuple[str, str]]:
    return listed(label, textwrap.wrap(prose, _WIDTH, break_long_words=False, break_on_hyphens=False))
