"""Learns from a run which statements ran, which were under way at the failure, and what each expression gave."""

from __future__ import annotations

import ast
import dataclasses
import os
import re
from collections.abc import Iterator

import msgspec

from crashkit.abilities.source import Project
from crashkit.reduce.source.python.scopes import parameters
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    Comprehension,
    Function,
    Value,
    annotate,
    base_of,
    changed,
    load,
    note,
    parse,
    walk,
)
from crashkit.reduce.source.reports import Run, records_in

_RAN, _SEEN = "_crashkit_ran", "_crashkit_seen"
_PROLOGUE = f"from crashkit_probe.source.recorder import ran as {_RAN}, seen as {_SEEN}"
_MARKER = re.compile(rf"\s*{_RAN}\((\d+)\)$")
_WATCHED = (
    ast.Name
    | ast.Attribute
    | ast.Subscript
    | ast.Call
    | ast.BinOp
    | ast.UnaryOp
    | ast.BoolOp
    | ast.Compare
    | ast.IfExp
    | ast.List
    | ast.Tuple
    | ast.Dict
    | Comprehension
)
_COMPILED_FROM_BYTECODE = re.compile(r"numba|njit|triton|torch\.jit|cuda\.jit")


class _Line(msgspec.Struct):
    serial: int
    """The node's place in `Forest.nodes`. Its negative stands for the missing `else` of an `if`."""
    value: Value | None = None
    reads: bool = False


def instrumented(script: Script) -> Project:
    forest = script.forest
    serials = {id(node): serial for serial, node in enumerate(forest.nodes)}
    skipped = {id(each) for each in _left_alone(script)}

    def call(function: str, serial: int, *arguments: ast.expr) -> ast.Call:
        return ast.Call(load(function), [ast.Constant(serial), *arguments], [])

    def shown(node: ast.AST, name: str) -> ast.stmt:
        return ast.Expr(call(_SEEN, serials[id(node)], load(name)))

    changes: dict[int, ast.AST | list[ast.AST]] = {}
    for serial, node in enumerate(forest.nodes):
        if id(node) in skipped:
            continue
        if isinstance(node, ast.stmt):
            new: ast.stmt = node
            if isinstance(node, Function) and id(node.body[0]) not in skipped:
                new = changed(node, body=[*(shown(each, each.arg) for each in parameters(node)), *node.body])
            elif isinstance(node, ast.For):
                names = [each for each in walk(node.target) if isinstance(each, ast.Name)]
                new = changed(node, body=[*(shown(each, each.id) for each in names), *node.body])
            elif isinstance(node, ast.If):
                new = changed(node, orelse=[ast.Expr(call(_RAN, -serial)), *node.orelse])
            changes[id(node)] = [ast.Expr(call(_RAN, serial)), new]
        elif isinstance(node, _WATCHED) and _has_value(script, node):
            changes[id(node)] = call(_SEEN, serial, node)
    files = dict(script.files)
    for name, tree in forest.with_changes(changes).trees.items():
        start = sum(map(_is_future, tree.body))
        body = [*tree.body[:start], *parse(_PROLOGUE).body, *tree.body[start:]]
        files[name] = ast.unparse(changed(tree, body=body)) + "\n"
    return dataclasses.replace(script, files=files)


def take_notes(script: Script, copy: Project, run: Run) -> None:
    """`run` is of the instrumented `copy`, and failed the same way."""
    nodes = script.forest.nodes
    skipped = {id(each) for each in _left_alone(script)}
    for node in nodes:
        vars(node).pop("note", None)
        if isinstance(node, ast.stmt) and id(node) not in skipped:
            annotate(node, ran=False)
    for line in records_in(run.notes, _Line):
        if abs(line.serial) >= len(nodes):
            continue
        node = nodes[abs(line.serial)]
        if line.value is not None:
            annotate(node, value=line.value, first=note(node).first or line.value)
        else:
            annotate(node, **{"reads" if line.reads else "was_skipped" if line.serial < 0 else "ran": True})
    failure = run.judgement.failure
    for frame in failure.python_stack if failure else ():
        text = copy.files.get(os.path.relpath(frame.file, run.root), "")
        markers = filter(None, map(_MARKER.match, reversed(text.split("\n")[: frame.line or 0])))
        if marker := next(markers, None):
            annotate(nodes[int(marker[1])], is_failing=True)


def _is_future(statement: ast.AST) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _left_alone(script: Script) -> Iterator[ast.AST]:
    for node in script.forest.nodes:
        parts: list[ast.AST | None] = [getattr(node, "annotation", None), getattr(node, "returns", None)]
        if isinstance(node, ast.JoinedStr | ast.pattern) or _is_future(node):
            parts.append(node)
        for decorator in getattr(node, "decorator_list", ()):
            parts.append(decorator.func if isinstance(decorator, ast.Call) else decorator)
            if isinstance(node, Function) and _COMPILED_FROM_BYTECODE.search(ast.unparse(decorator)):
                parts += node.body
        yield from (each for part in parts if part is not None for each in walk(part))


def _has_value(script: Script, node: ast.expr) -> bool:
    """One that is worth knowing, and that can be passed through a call."""
    if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return False
    if isinstance(node, ast.Tuple) and any(isinstance(each, ast.Slice) for each in node.elts):
        return False
    if node in getattr(script.forest.parent(node), "decorator_list", ()):
        return False
    base = base_of(node)
    is_library = isinstance(base, ast.Name) and script.forest.scopes.is_library(base)
    return isinstance(node, ast.Subscript) or not is_library
