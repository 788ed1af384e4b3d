"""Puts mocks in the place of what came from files, from other packages and from earlier computation."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Sequence

from crashkit.reduce.engine import in_chunks, one_by_one
from crashkit.reduce.source.python.passes import ScriptProblem
from crashkit.reduce.source.python.passes.statements import Edit
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    Function,
    annotate,
    changed,
    expression,
    holds_failure,
    mocks_of,
    note,
    walk,
)

PLAIN, VARIED = 0, -1


def mock(node: ast.AST, which: int = PLAIN) -> ast.expr:
    return annotate(expression(mocks_of(node)[which]), value=note(node).value)


def is_plain(script: Script, node: ast.AST) -> bool:
    """Made of literals and the framework alone, as a mock is."""
    scopes, parts = script.forest.scopes, list(walk(node))
    names = (each for each in parts if isinstance(each, ast.Name))
    is_frameworks = all(
        scopes.is_library(each) and scopes.of(each) not in script.foreign_symbols for each in names
    )
    return is_frameworks and not any(note(each).reads for each in parts)


def mock_results(problem: ScriptProblem) -> None:
    """All that was computed before the failing call, on the way to it."""

    def computed(script: Script) -> list[ast.expr]:
        forest, found = script.forest, []
        for statement in forest.all(ast.Assign):
            owner = next(
                each for each in forest.ancestors(statement) if isinstance(each, Function | ast.Module)
            )
            value = note(statement.value).value
            is_on_the_way = isinstance(owner, ast.Module) or holds_failure(owner)
            if (
                is_on_the_way
                and value
                and value.mocks
                and not value.is_traced
                and not note(statement).is_failing
            ):
                has_work = any(isinstance(each, ast.Call) for each in walk(statement.value))
                found += [statement.value] * (has_work and not is_plain(script, statement.value))
        return found

    in_chunks(
        problem, computed, lambda script, nodes: script.edited({id(each): mock(each) for each in nodes})
    )


def mock_sources(problem: ScriptProblem) -> None:
    """Cut the program off from each data file and each other package, at the first values that have mocks."""

    def edits(script: Script) -> Iterator[Edit]:
        scopes = script.forest.scopes
        sources: list[list[ast.AST]] = [[each] for each in script.forest.nodes if note(each).reads]
        for aliases in script.foreign_imports.values():
            sources.append([use for each in aliases for use in scopes.used(scopes.of(each))])
        everything = [each for source in sources for each in source]
        for nodes in [everything] * (len(sources) > 1) + sources:
            for which in (PLAIN, VARIED):
                yield functools.partial(_cut_off, script, nodes, which)

    one_by_one(problem, edits)


def _cut_off(script: Script, sources: Sequence[ast.AST], which: int) -> Script | None:
    forest = script.forest
    changes: dict[int, ast.AST | Sequence[ast.AST]] = {}
    pending, seen = list(sources), set()
    while pending:
        if id(source := pending.pop()) in seen:
            continue
        seen.add(id(source))
        statement = forest.statement(source)
        around = [source, *forest.ancestors(source)]
        around = around[: around.index(statement)]
        portable = (each for each in around if any(map(script.is_portable, mocks_of(each))))
        if mockable := next(portable, None):
            is_for_effect = (
                isinstance(statement, ast.Expr)
                and statement.value is mockable
                and not note(statement).is_failing
            )
            changes[id(statement if is_for_effect else mockable)] = (
                [] if is_for_effect else mock(mockable, which)
            )
        elif isinstance(statement, ast.For) and (items := _item(statement.target, which)):
            changes[id(statement)] = changed(statement, iter=ast.List([items], ast.Load()))
        elif isinstance(statement, ast.With):
            changes[id(statement)] = statement.body
            pending += (use for item in statement.items for use in _readers(script, item.optional_vars))
        elif isinstance(statement, ast.Assign | ast.For) and not note(statement).is_failing:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            pending += (use for target in targets for use in _readers(script, target))
        elif isinstance(statement, ast.Return) or any(isinstance(each, ast.Yield) for each in around):
            pending += _readers(
                script, next(each for each in forest.ancestors(statement) if isinstance(each, Function))
            )
        elif isinstance(statement, ast.Expr) and not holds_failure(statement):
            changes[id(statement)] = []
    return script.edited(changes)


def _item(target: ast.expr, which: int) -> ast.expr | None:
    if isinstance(target, ast.Tuple):
        parts = [_item(each, which) for each in target.elts]
        return ast.Tuple(list(filter(None, parts)), ast.Load()) if all(parts) else None
    return mock(target, which) if mocks_of(target) else None


def _readers(script: Script, target: ast.AST | None) -> list[ast.AST]:
    forest = script.forest
    if isinstance(target, ast.Tuple):
        return [use for each in target.elts for use in _readers(script, each)]
    name = getattr(target, "attr", None) or getattr(target, "name", None)
    found: list[ast.AST] = [
        each for each in forest.all(ast.Attribute) if each.attr == name and isinstance(each.ctx, ast.Load)
    ]
    return found + list(
        forest.scopes.used(forest.scopes.of(target)) if isinstance(target, ast.Name | Function) else ()
    )
