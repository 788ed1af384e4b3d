"""What a log format is: a small named rule that turns a line, and those after it, into a clue."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from crashkit.crash import Kind, Location, Phase


class Role(IntEnum):
    """How a clue relates to those around it. The first has the best claim to be the root cause."""

    FATAL = auto()
    """The last words of a process. A failure of its own, unless it repeats the one before."""
    ERROR = auto()
    """A reported error. Errors that follow at once are taken for its consequences."""
    FALLBACK = auto()
    """Shows that something failed, such as a wrapper exception. It gives way to a root cause near it."""
    WARNING = auto()
    """No failure, but it explains one of its `kind` that is known by other means, such as a time limit."""
    DETAIL = auto()
    """Adds to a failure, and is none itself."""
    GUESS = auto()
    """Looks like an error, in no known format. It counts only in a log that shows nothing better."""
    CONTEXT = auto()
    """Tells of the program rather than of a failure: a trace of a frontend, or versions."""


@dataclass(frozen=True, kw_only=True)
class Clue:
    role: Role
    kind: Kind | None = None
    message: str | None = None
    frontend: str | None = None
    phase: Phase | None = None
    signal: str | None = None
    compiler_location: Location | None = None
    user_location: Location | None = None
    pass_: str | None = None
    operation: str | None = None
    unit: str | None = None
    frames: tuple[str, ...] = ()
    python_stack: tuple[Location, ...] = ()
    versions: tuple[tuple[str, str], ...] = ()
    """Pairs of a package, or a language, and its version."""
    opens: bool = False
    """Begins the report of an exception, as a traceback does. The exception's own line comes after those consumed."""
    chains: bool = False
    """The next exception wraps the one before."""
    closes: bool = False
    """Nothing after this clue belongs to the same failure."""
    consumed: int = 0
    """How many of the following lines no rule should see again."""


Reader = Callable[[re.Match[str], Sequence[str]], Clue | None]


@dataclass(frozen=True)
class LogRule:
    """`read` gets the match of `pattern` in a line, and the lines that follow.

    The pattern is tried only on lines that contain one of the `anchors`, which keeps a large log cheap. A digit
    in an anchor stands for any digit.
    """

    name: str
    anchors: tuple[str, ...]
    pattern: re.Pattern[str]
    read: Reader
    sees_all: bool = False
    """Also reads the lines that another rule has consumed."""
    starts: tuple[str, ...] = ()
    """Patterns for text that begins a line in this format. A paste that lost its line breaks gets them back there."""


def rule(
    pattern: str, *anchors: str, sees_all: bool = False, starts: tuple[str, ...] = ()
) -> Callable[[Reader], LogRule]:
    """Make a rule of a function. Every line that `pattern` matches must contain one of the `anchors`."""
    return lambda read: LogRule(read.__name__, anchors, re.compile(pattern), read, sees_all, starts)
