"""Starts the program from further in: one function is called directly, on mocks of what it was last given."""

from __future__ import annotations

import ast
import contextlib
import itertools
from collections.abc import Iterator

from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.outlines import NoMockError, Outline
from crashkit.reduce.source.python.passes.functions import lifted
from crashkit.reduce.source.python.scopes import unused_name
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    Definition,
    annotate,
    changed,
    expression,
    fresh,
    holds_failure,
    is_traced,
    note,
    walk,
)

PLAIN_CALL = "FUNCTION(*ARGUMENTS)"
_OF_METHODS = ("staticmethod", "classmethod", "property")


def rerooted(script: Script, template: str) -> list[Script]:
    """A candidate for each function that the template suits, the smallest first."""
    forest = script.forest
    if len(forest.trees) != 1:
        return []
    found = list(_candidates(script, forest.all(ast.FunctionDef), template))
    for owner in forest.all(ast.ClassDef):  # A method that needs others of its class takes them along.
        methods = {each.name for each in owner.body if isinstance(each, ast.FunctionDef)}
        if any(getattr(each, "attr", None) in methods for each in walk(owner)) and (
            free := lifted(script, owner)
        ):
            old = forest.scopes.own(forest.trees[script.entry]).names
            new = [each for each in free.forest.trees[script.entry].body if isinstance(each, ast.FunctionDef)]
            found += _candidates(free, [each for each in new if each.name not in old], template)
    return sorted(found, key=lambda each: each.size)


def _candidates(script: Script, functions: list[ast.FunctionDef], template: str) -> Iterator[Script]:
    for function in functions:
        if not any(note(each).ran for each in function.body):
            continue
        has_tracers = any(map(is_traced, walk(function, into_functions=False)))
        decorators = [each for each in function.decorator_list if ast.unparse(each) not in _OF_METHODS]
        if template == PLAIN_CALL:
            choices = [decorators] * bool(decorators and has_tracers) + [[]] * (
                holds_failure(function) and not has_tracers
            )
        else:
            choices = [[], decorators][: has_tracers * (1 + bool(decorators))]
        names = [
            each for statement in function.body for each in walk(statement) if isinstance(each, ast.Name)
        ]
        foreign = [each for each in names if script.forest.scopes.of(each) in script.foreign_symbols]
        for kept, cut in itertools.product(choices, [[], foreign][: 1 + bool(foreign)]):
            with contextlib.suppress(NoMockError):
                alone, arguments = Outline(script, function).function(cut, keeps_signature=bool(kept))
                alone = changed(alone, decorator_list=kept)
                yield from filter(None, [_started_from(script, function, alone, arguments, template)])


def _started_from(
    script: Script, function: ast.FunctionDef, alone: ast.FunctionDef, arguments: list[str], template: str
) -> Script | None:
    forest = script.forest
    tree = forest.trees[script.entry]
    is_nested = forest.parent(function) is not tree
    is_recursive = any(
        function in forest.ancestors(each) for each in forest.scopes.used(forest.scopes.of(function))
    )
    name = function.name
    if name.startswith("__"):
        name = getattr(forest.parent(function), "name", name).lower()
    if is_nested or is_recursive:
        name = unused_name(name, forest.scopes.own(tree).names)
    call = expression(template.replace("FUNCTION", name).replace("*ARGUMENTS", ", ".join(arguments), 1))
    statement = annotate(ast.Expr(call), is_failing=True)
    definition = fresh(changed(alone, name=name))
    kept = [each for each in _needed_anyway(script) if each is not function or is_recursive]
    # Only what the new call needs is to stay, so nothing is pinned.
    new = Forest({script.entry: fresh(ast.Module([*kept, definition], []))})
    for each in new.all(ast.stmt):
        if note(each).is_pinned and not isinstance(new.parent(each), ast.ClassDef):
            annotate(each, is_pinned=False)
    new.trees[script.entry].body.append(statement)
    return script.completed(Forest(new.trees))


def _needed_anyway(script: Script) -> Iterator[ast.stmt]:
    """Definitions, and the settings of libraries, those made on the way to the failure included."""
    forest = script.forest
    for statement in forest.trees[script.entry].body:
        is_done = isinstance(statement, Definition) or not holds_failure(statement)
        if is_done and (not isinstance(statement, ast.Expr) or _is_setting(forest, statement)):
            yield statement
    for function in forest.all(ast.FunctionDef):
        if holds_failure(function) and not any(map(is_traced, walk(function))):
            yield from (each for each in function.body if _is_setting(forest, each))


def _is_setting(forest: Forest, statement: ast.stmt) -> bool:
    names = [each for each in walk(statement) if isinstance(each, ast.Name)]
    is_simple = isinstance(statement, ast.Expr | ast.Assign) and not note(statement).is_failing
    return is_simple and all(forest.scopes.is_library(each) and each.id != "print" for each in names)
