"""Decides which clues are about one failure, and which of them is its root cause."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass, field
from typing import Any

from crashkit.crash import Failure, Kind
from crashkit.logs.locations import first_of_user
from crashkit.logs.rules import Clue, Role
from crashkit.logs.scan import Line
from crashkit.logs.signature import normalise

MAX_MESSAGE = 4_000

_REACH = 2_000
"""Clues more lines apart than this do not belong together."""
_WRAPPER_REACH = 200_000
"""A compiler may print a whole module between the wrapper's line and its error."""
_NEAR = 300
_MAX_CLUES = 200
_HEADLINE = re.compile(r"\s*(?:[\w.<>]*(?:Error|Exception)|ERROR):")
_DETAILS = (
    *("frontend", "phase", "signal", "compiler_location", "user_location"),
    *("pass_", "operation", "unit", "frames", "python_stack"),
)


@dataclass
class Episode:
    """The clues about one failure."""

    clues: list[Clue] = field(default_factory=list)
    rules: set[str] = field(default_factory=set)
    traces: set[str] = field(default_factory=set)
    """The frontends that its lines show a trace of."""
    root: Clue | None = None
    cause: Clue | None = None
    """The root of the exceptions that the current one wraps."""
    logged: Episode | None = None
    """An error that was printed just before this exception, and may be what it is about."""
    last_line: int = 0
    is_raised: bool = False
    """It has got as far as an exception. Another one is another failure, unless the two are chained."""
    is_chained: bool = False
    closed: bool = False

    def admits(self, line: Line) -> bool:
        name, clue = min(line.clues, key=lambda each: each[1].role)
        distance, root = line.number - self.last_line, self.root
        if distance <= 0 or not self.clues:
            return True
        is_wrapper = root is not None and root.role == Role.FALLBACK and not self.closed
        if distance > (_WRAPPER_REACH if is_wrapper and root and root.frontend else _REACH):
            return False
        if clue.chains or self.is_chained:
            return distance < _NEAR
        if root is None:
            return not self.closed
        if clue.role == Role.DETAIL:
            return not self.closed or (bool(clue.frames) and distance < _NEAR and self._may_own_stack(name))
        if clue.role == Role.FALLBACK and clue.kind == Kind.SIGNAL and self._died_of(clue.signal):
            # One death has many witnesses: a signal handler, faulthandler, a debugger, the shell.
            return name not in self.rules and distance < _NEAR
        if self.closed:
            return False
        if clue.opens or (_HEADLINE.match(line.text) and not (is_wrapper and distance <= 2)):
            return False
        if normalise(root.message or "") == normalise(clue.message or ""):
            return True
        if is_wrapper and distance <= 2 and (root.message or "").endswith(":"):  # Its message goes on below.
            return True
        if is_wrapper:
            return root.kind != Kind.PROGRAM_ERROR and (
                root.signal == clue.signal or not clue.signal or (not root.signal and clue.role == Role.FATAL)
            )
        if Role.FATAL in (root.role, clue.role) or clue.signal not in (None, "SIGABRT"):
            return False
        return name in self.rules or (distance <= 20 and not self.is_raised)

    def followed_by(self, line: Line) -> tuple[list[Episode], Episode]:
        """The episodes that end before a line that this one does not admit, and the one that it begins."""
        *ended, last = self.finish()
        is_logged = (
            last.root is not None and last.root.role == Role.ERROR and not (last.is_raised or last.closed)
        )
        is_exception = any(clue.opens for _, clue in line.clues) or _HEADLINE.match(line.text)
        if is_logged and is_exception and line.number - last.last_line < _NEAR:
            return ended, Episode(logged=last)
        return [*ended, last], Episode()

    def finish(self) -> list[Episode]:
        """An exception that repeats the error before it, or says only that something failed, is one with it."""
        logged, root = self.logged, self._root()
        if logged is None or logged.root is None:
            return [self]
        if root is not None and normalise(root.message or "") != normalise(logged.root.message or ""):
            is_vague = root.role == Role.FALLBACK and not root.operation and not root.signal
            if not is_vague or root.kind not in (Kind.INTERNAL_ERROR, logged.root.kind):
                return [logged, dataclasses.replace(self, logged=None)]
        clues, traces = [*logged.clues, *self.clues], logged.traces | self.traces
        return [Episode(clues, traces=traces, root=logged.root, last_line=self.last_line, closed=True)]

    def add(self, line: Line) -> None:
        is_same_line = line.number <= self.last_line
        self.last_line = max(self.last_line, line.number)
        self.is_raised |= bool(_HEADLINE.match(line.text))
        self.is_chained = False
        if any(clue.role != Role.DETAIL for _, clue in line.clues):
            self.closed &= is_same_line
        for name, clue in line.clues:
            if clue.chains:
                self.cause, self.root, self.is_chained = self._root(), None, True
                self.closed = False
            elif self._outranks_root(clue, is_same_line):
                self.root = clue
            if len(self.clues) < _MAX_CLUES or clue.role != Role.ERROR:
                self.clues.append(clue)
                del self.clues[_MAX_CLUES:-_MAX_CLUES]
            # A traceback's clue stands on its first line, and other rules read the exception on its last.
            self.last_line = max(self.last_line, line.number + clue.consumed + clue.opens)
            self.rules.add(name)
            self.is_raised |= clue.opens
            self.closed |= clue.closes
            is_same_line = True

    def failure(self) -> Failure | None:
        """Of a stack that has lost its message, an unrecognised failure."""
        root = self._root() or next((clue for clue in self.clues if clue.frames and clue.message), None)
        if root is None:
            return None
        details: dict[str, Any] = {}
        for clue in (root, *self.clues):
            for name in _DETAILS:
                if value := getattr(clue, name):
                    details.setdefault(name, value)
        stacks = [clue.python_stack for clue in reversed(self.clues) if first_of_user(clue.python_stack)]
        details["python_stack"] = next(iter(stacks), details.get("python_stack", ()))
        if frames := details.get("frames"):  # A debugger shows the top frame first, and then the whole stack.
            details["frames"] = max(
                (each.frames for each in self.clues if each.frames[:1] == frames[:1]), key=len
            )
        kinds = (clue.kind for clue in self.clues if clue.kind and clue.message == root.message)
        return Failure(
            kind=Kind.first([root.kind or Kind.PROGRAM_ERROR, *kinds]),
            message=(root.message or "").strip()[:MAX_MESSAGE],
            recognised=root.role != Role.DETAIL,
            **details,
        )

    def _root(self) -> Clue | None:
        """The outermost exception that a rule knows holds the root failure; those around it are wrappers."""
        root, cause = self.root, self.cause
        if root is None or (cause and root.kind == Kind.PROGRAM_ERROR and cause.kind != Kind.PROGRAM_ERROR):
            return cause
        return root

    def _outranks_root(self, clue: Clue, is_same_line: bool) -> bool:
        if clue.role == Role.DETAIL or self.root is None:
            return clue.role != Role.DETAIL
        if self.root.role == clue.role == Role.FALLBACK:
            return (
                self.root.kind == Kind.PROGRAM_ERROR
                if is_same_line
                else self.root.kind == Kind.SIGNAL != clue.kind
            )
        return clue.role < self.root.role

    def _first(self, name: str) -> Any:
        return next(filter(None, (getattr(clue, name) for clue in self.clues)), None)

    def _died_of(self, signal: str | None) -> bool:
        known = self._first("signal")
        return (
            known == signal if known else bool(self.root and self.root.role == Role.FATAL and not self.closed)
        )

    def _may_own_stack(self, rule: str) -> bool:
        return bool(self._first("signal")) and (
            rule not in self.rules or len(self._first("frames") or ()) <= 1
        )
