"""Python's syntax trees, treated as values: an edit copies the path to what it changes and shares the rest.

No node stands in a tree twice, so its `id` names a place. Use `fresh` for one that is needed again.
What is known of a node rides on it as a `Note`, and so survives edits elsewhere.
"""

from __future__ import annotations

import ast
import dataclasses
import warnings
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

N = TypeVar("N", bound=ast.AST)

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Changes = Mapping[int, ast.AST | Sequence[ast.AST]]
"""What takes the place of each node, by its `id`. An empty list deletes it."""

_SHARED = (ast.expr_context, ast.operator, ast.unaryop, ast.cmpop, ast.boolop)


class Value(msgspec.Struct, frozen=True):
    """What an expression was seen to give. `crashkit.probe.source.mocks` describes it."""

    type: str
    shape: str | None
    is_callable: bool
    has_arrays: bool
    is_traced: bool
    mocks: tuple[str, ...]


@dataclass(frozen=True)
class Note:
    ran: bool | None = None
    """Of a statement. None if no run has shown it."""
    is_failing: bool = False
    """The statement was under way at the failure."""
    was_skipped: bool = False
    """The condition of this `if` was false at least once."""
    is_pinned: bool = False
    """Nothing refers to the statement, so it is there for some effect, and only a test can tell."""
    value: Value | None = None
    """The last one."""
    first: Value | None = None
    reads: bool = False
    """The expression opened a data file."""


_BLANK = Note()


def note(node: ast.AST) -> Note:
    found: Note = getattr(node, "note", _BLANK)
    return found


def annotate(node: N, **facts: Any) -> N:
    vars(node)["note"] = dataclasses.replace(note(node), **facts)
    return node


def mocks_of(node: ast.AST) -> tuple[str, ...]:
    value = note(node).value
    return value.mocks if value else ()


def is_traced(node: ast.AST) -> bool:
    value = note(node).value
    return value is not None and value.is_traced


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text.encode(errors="surrogateescape"))


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assignment(target: str | ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(target, ast.Store()) if isinstance(target, str) else target], value, lineno=0)


def changed(node: N, **fields: Any) -> N:
    copy = type(node).__new__(type(node))
    vars(copy).update(vars(node), **fields)
    return copy


def fresh(node: N) -> N:
    return rebuilt(node, {}, (), is_forced=True)


def children(node: ast.AST) -> Iterator[ast.AST]:
    return (each for each in ast.iter_child_nodes(node) if not isinstance(each, _SHARED))


def walk(node: ast.AST, *, into_functions: bool = True) -> Iterator[ast.AST]:
    """In the order of the text, more or less, and each node before its children."""
    pending = [node]
    while pending:
        yield (each := pending.pop())
        if into_functions or each is node or not isinstance(each, Definition | ast.Lambda):
            pending += reversed(list(children(each)))


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly in a statement or module."""
    for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(found := getattr(part, field, None), list) and found:
                yield found


def holds_failure(node: ast.AST) -> bool:
    return any(note(each).is_failing for each in walk(node, into_functions=False))


def base_of(node: ast.expr) -> ast.expr:
    """`a` in `a.b[c].d`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def rebuilt(root: N, changes: Changes, untouched: Container[int] = (), *, is_forced: bool = False) -> N:
    """Changes apply within what other changes put in, too. No change lies in or below a node of `untouched`."""
    pending = dict(changes)

    def visit(node: ast.AST) -> list[ast.AST]:
        if id(node) in pending:
            given = pending.pop(id(node))
            return [
                part for each in ([given] if isinstance(given, ast.AST) else given) for part in visit(each)
            ]
        if id(node) in untouched or isinstance(node, _SHARED):
            return [node]
        fields: dict[str, object] = {}
        for name, old in ast.iter_fields(node):
            if isinstance(old, ast.AST):
                if (new := next(iter(visit(old)), None)) is not old:
                    fields[name] = new
            elif isinstance(old, list):
                parts = [
                    part for each in old for part in (visit(each) if isinstance(each, ast.AST) else [each])
                ]
                if len(parts) != len(old) or any(a is not b for a, b in zip(parts, old, strict=True)):
                    is_needed = name == "body" or (name == "finalbody" and not getattr(node, "handlers", ()))
                    is_emptied = is_needed and not parts and not isinstance(node, ast.Module)
                    fields[name] = [ast.Pass()] if is_emptied else parts
        return [changed(node, **fields) if fields or is_forced else node]

    (result,) = visit(root)
    return result  # type: ignore[return-value]
