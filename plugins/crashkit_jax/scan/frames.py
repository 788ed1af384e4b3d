"""Where the interpreter is, and what it tells a rule."""

from __future__ import annotations

import ast
import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from crashkit.abilities.scanner import Flaw, Rule
from crashkit_jax.scan.values import UNKNOWN, Class, Definition, Value

_QUOTED_LENGTH = 40
_REMEMBERED_MARKS = 200


class Context(NamedTuple):
    """What the callers have brought about."""

    level: int = 0
    """How many traces deep."""
    via: str = ""
    """The transformation to name in a message."""
    is_staged: bool = False
    """Python runs once, and every operation of JAX's gives a tracer."""
    is_presumed: bool = False
    """Nothing in the file traces it, but such code is written to be traced."""
    loop_level: int = 0
    """The level of the innermost body of a `lax` loop."""
    entry: str = ""
    """The transformation that calls this very function, if one does."""
    expects_errors: bool = False


class Binding(NamedTuple):
    value: Value
    identity: object
    """The same for as long as the name, or an alias of it, is sure to hold the same object."""
    source: ast.expr | None = None


@dataclass(eq=False, slots=True)
class Scope:
    parent: Scope | None
    level: int = 0
    is_test: bool = False
    owner: Class | None = None
    """The class whose body it is."""
    bindings: dict[str, Binding] = field(default_factory=dict)
    log: list[tuple[str, Binding | None]] = field(default_factory=list)
    """What each assignment replaced, so that a branch can be undone."""

    def holder_of(self, name: str) -> Scope | None:
        scope: Scope | None = self
        while scope is not None and name not in scope.bindings:
            scope = scope.parent
        return scope

    def find(self, name: str) -> Binding | None:
        holder = self.holder_of(name)
        return holder.bindings[name] if holder else None

    def bind(self, name: str, binding: Binding) -> None:
        self.log.append((name, self.bindings.get(name)))
        self.bindings[name] = binding

    def undo(self, length: int) -> dict[str, Binding]:
        """Returns what had been assigned since the log was that long."""
        assigned = {name: self.bindings[name] for name, _ in self.log[length:]}
        while len(self.log) > length:
            name, before = self.log.pop()
            if before is None:
                del self.bindings[name]
            else:
                self.bindings[name] = before
        return assigned


class Rounds(enum.Enum):
    """What a loop goes through."""

    STEPS = enum.auto()
    FEW_STEPS = enum.auto()
    DATA = enum.auto()
    NUMBERS = enum.auto()
    """A few that are written out."""
    CASES = enum.auto()
    """A few other things that are written out."""


@dataclass(eq=False, slots=True)
class Loop:
    """One in Python."""

    rounds: Rounds
    depth: int
    """How many branches enclose it."""
    start: int
    """Where its assignments begin in the scope's log."""
    is_guarded: bool = False
    """A `continue` may have been taken."""
    computes: bool = False
    """It gives the device work."""
    is_outer: bool = False
    """A loop inside it does."""
    costs: dict[Flaw, bool] = field(default_factory=dict)
    """Flaws if it computes, each with whether it must also be a long and innermost loop."""


class Mark(NamedTuple):
    """A rule's note on the path that led here."""

    subject: object
    node: ast.expr
    branches: tuple[object, ...]
    detail: object = None


@dataclass(eq=False, slots=True)
class Summary:
    """What a caller learns from a function."""

    result: Value = UNKNOWN
    computes: bool = False
    costs: dict[Flaw, bool] = field(default_factory=dict)
    """Flaws only if it is called again and again."""
    spent: set[str] = field(default_factory=set)
    """The parameters that it uses up as random keys."""
    spent_outside: dict[tuple[Scope, str], ast.Name] = field(default_factory=dict)
    """The variables of enclosing scopes that it does."""
    reads: dict[tuple[Scope, str], ast.Name] = field(default_factory=dict)
    """The variables from outside its trace that it reads while staged."""
    rebinds: set[tuple[Scope, str]] = field(default_factory=set)


@dataclass(eq=False, slots=True)
class Frame:
    scope: Scope
    context: Context
    flaws: list[Flaw]
    definition: Definition | None = None
    summary: Summary = field(default_factory=Summary)
    parameters: dict[object, str] = field(default_factory=dict)
    """By the identities that they came with."""
    outer_names: set[str] = field(default_factory=set)
    """Those declared `global` or `nonlocal`."""
    returned: list[Value] = field(default_factory=list)
    branches: tuple[object, ...] = ()
    loops: tuple[Loop, ...] = ()
    marks: list[Mark] = field(default_factory=list)
    is_over: bool = False
    """This path has returned, raised or left its loop."""
    is_repeating: bool = False
    """It is in a loop's second round, which shows what one round leaves to the next."""
    is_deciding: bool = False
    """It is in the condition of an `if` or a `while`."""
    catches_errors: bool = False

    @property
    def loop(self) -> Loop | None:
        return self.loops[-1] if self.loops else None

    @property
    def is_unconditional(self) -> bool:
        """Whether this runs in each round of the innermost loop, or else in each call."""
        if self.loops:
            return len(self.branches) == self.loops[-1].depth and not self.loops[-1].is_guarded
        return not self.branches and not self.returned

    @property
    def under(self) -> str:
        """Completes "which is traced ..."."""
        if self.context.is_presumed:
            return f"once this {self.context.via} is jitted"
        return f"under {self.context.via}" if self.context.via else "here"

    def report(self, flaw: Flaw) -> None:
        """Tests reuse keys, count traces and compile in loops on purpose, and errors may be expected."""
        if self.context.expects_errors or (self.catches_errors if flaw.rule.is_error else self.scope.is_test):
            return
        self.flaws.append(flaw)

    def report_if_repeated(self, flaw: Flaw, *, needs_heat: bool = False) -> None:
        """For what is a flaw only at each step of a long loop, here or in a caller."""
        if self.context.level == 0 and self.is_unconditional:
            (self.loops[-1].costs if self.loops else self.summary.costs)[flaw] = needs_heat


@dataclass(slots=True)
class Call:
    node: ast.Call
    callee: Value
    name: str
    """The full one, if the callee is imported or built in."""
    receiver: Value
    method: str
    positional: list[Value]
    keywords: dict[str, Value]
    summary: Summary | None = None
    """If the callee is defined in this file."""

    def argument(self, index: int, name: str) -> tuple[ast.expr, Value] | None:
        written = self.node.args[: index + 1]
        if len(written) > index and not any(isinstance(each, ast.Starred) for each in written):
            return written[index], self.positional[index]
        return next(
            ((each.value, self.keywords[name]) for each in self.node.keywords if each.arg == name), None
        )


@dataclass(slots=True)
class Write:
    """An assignment to, or a change of, something that outlives the present trace."""

    node: ast.expr
    target: ast.expr
    value: Value
    accumulates: bool


class Check:
    """A rule, and the events that it looks at."""

    rule: Rule

    def decision(self, frame: Frame, node: ast.expr, value: Value, keyword: str) -> None:
        """Python takes the truth of a value."""

    def call(self, frame: Frame, call: Call) -> None: ...

    def index(self, frame: Frame, node: ast.expr, base: Value, index: Value) -> None:
        """For each part of a subscript. A slice's value is derived from its bounds."""

    def write(self, frame: Frame, write: Write) -> None: ...

    def result(self, frame: Frame, node: ast.expr) -> None:
        """A function returns this."""

    def flaw(self, node: ast.expr, message: str) -> Flaw:
        return Flaw(self.rule, node, message)


def recent(marks: list[Mark]) -> list[Mark]:
    """So that the time stays linear in the length of a generated file."""
    return marks[-_REMEMBERED_MARKS:]


def quote(node: ast.expr) -> str:
    text = " ".join(ast.unparse(node).split())
    return f"`{text if len(text) <= _QUOTED_LENGTH else text[: _QUOTED_LENGTH - 3] + '...'}`"
