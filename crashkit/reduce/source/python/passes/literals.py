"""Makes numbers smaller, and strings plainer."""

from __future__ import annotations

import ast
import functools
from collections import Counter
from collections.abc import Iterator

from crashkit.reduce.engine import one_by_one
from crashkit.reduce.source.python.passes import ScriptProblem
from crashkit.reduce.source.python.passes.statements import Edit
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    walk,
)

_MAX_AXES = 8
_SIZES_TRIED = 4
_SHORT_FLOAT = 6


def editable(script: Script) -> list[ast.expr]:
    """The message of an error is not, since it would then say what is not so."""
    messages = (
        each.msg if isinstance(each, ast.Assert) else each.exc
        for each in script.forest.all(ast.Assert | ast.Raise)
    )
    inside = {id(each) for message in messages if message for each in walk(message)}
    inside |= {id(each) for text in script.forest.all(ast.JoinedStr) for each in text.values}
    return [each for each in script.forest.all(ast.expr) if id(each) not in inside]


def is_numbers(node: ast.AST) -> bool:
    return all(isinstance(each, ast.Tuple | ast.Constant | ast.UnaryOp) for each in walk(node))


def _is_tied(script: Script, number: ast.AST) -> bool:
    parent = script.forest.parent(number)
    call = script.forest.parent(parent) if isinstance(parent, ast.Tuple) else parent
    is_reshape = isinstance(call, ast.Call) and getattr(call.func, "attr", None) == "reshape"
    is_fixed = (
        is_reshape
        and "-1" not in ast.unparse(call)
        and len(getattr(parent, "elts", None) or getattr(call, "args", ())) > 2
    )
    return is_fixed or is_axes(script, number)


def is_axes(script: Script, item: ast.AST) -> bool:
    """Whether the item is in a permutation or a table of axes, which no edit of one number leaves valid."""
    row = script.forest.parent(item)
    if not isinstance(row, ast.Tuple | ast.List):
        return False
    table, items = script.forest.parent(row), [getattr(each, "value", None) for each in row.elts]
    if isinstance(table, ast.Tuple) and is_numbers(table):
        return all(type(each) is not int or each < _MAX_AXES for each in items)
    return len(items) > 1 and all(each in items for each in range(len(items)))


def shrink_sizes(problem: ScriptProblem) -> None:
    """Before all else, since 2 wires or layers for 22 make every later test cheaper. Only a few are tried."""

    def large(script: Script) -> list[ast.Constant]:
        found = (each for each in walk(script.forest.trees[script.entry]) if isinstance(each, ast.Constant))
        return [each for each in found if type(each.value) is int and each.value >= _MAX_AXES]

    forest, counts = problem.best.forest, Counter[object]()
    for each in large(problem.best):
        counts[each.value] += 2 if isinstance(forest.parent(each), ast.Assign) else 1
    for number in [number for number, count in counts.most_common(_SIZES_TRIED) if count > 1]:
        changes = {id(each): ast.Constant(2) for each in large(problem.best) if each.value == number}
        problem.attempt(problem.best.edited(changes, sweeps=False))


def shrink_literals(problem: ScriptProblem) -> None:
    """A size tends to stand in several places that must agree, so equal numbers change together first."""

    def edits(script: Script) -> Iterator[Edit]:
        def setting(nodes: list[ast.Constant], value: float | str) -> Edit:
            return functools.partial(
                script.edited, {id(each): ast.Constant(value) for each in nodes}, sweeps=False
            )

        forest, constants = (
            script.forest,
            [each for each in editable(script) if isinstance(each, ast.Constant)],
        )
        whole = [
            each
            for each in constants
            if type(each.value) is int and each.value > 1 and not _is_tied(script, each)
        ]
        numbers = Counter(each.value for each in whole if isinstance(each.value, int))
        for number in sorted(numbers, reverse=True):
            same = [each for each in whole if each.value == number]
            outside = [each for each in same if forest.statement(each) is forest.top(each)]
            for nodes in [same, outside] * (len(same) > 1) + [[each] for each in same]:
                yield from (setting(nodes, each) for each in sorted({1, 2, number // 2}) if each < number)
        for each in constants:
            if isinstance(each.value, float) and len(repr(each.value)) > _SHORT_FLOAT:
                yield setting([each], 1.0)
            elif isinstance(each.value, str) and each.value in script.hints.own.plainer:
                yield setting([each], script.hints.own.plainer[each.value])

    one_by_one(problem, edits)
