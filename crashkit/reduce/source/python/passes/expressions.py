"""Makes expressions simpler. What each was seen to give spares the edits that could only raise a `TypeError`."""

from __future__ import annotations

import ast
import functools
from collections import Counter
from collections.abc import Iterator

from crashkit.reduce.engine import one_by_one
from crashkit.reduce.source.python.passes import ScriptProblem
from crashkit.reduce.source.python.passes.data import VARIED, is_plain, mock
from crashkit.reduce.source.python.passes.statements import Edit
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    base_of,
    changed,
    expression,
    fresh,
    is_traced,
    mocks_of,
    note,
    rebuilt,
    walk,
)

_ALIKE_TRIED = 2
_HALVED_FROM = 4
_MAX_AXES = 8
_SIZES_TRIED = 4
_SHORT_FLOAT = 6
_WAITING = ("print", "block_until_ready")


def simplify_expressions(problem: ScriptProblem, *, mocks: bool, keeps_waiting: bool) -> None:
    """`keeps_waiting` is for a failure in a computation that runs while Python goes on."""

    def edits(script: Script) -> Iterator[Edit]:
        for node in _editable(script):
            is_waiting = isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_WAITING)
            if isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not (keeps_waiting and is_waiting):
                for new in (
                    *_parts(script, node),
                    *(_mocks(script, node) if mocks else ()),
                    *_shortened(script, node),
                ):
                    yield functools.partial(script.edited, {id(node): new})

    one_by_one(problem, edits)


def _editable(script: Script) -> list[ast.expr]:
    """The message of an error is not, since it would then say what is not so."""
    messages = (
        each.msg if isinstance(each, ast.Assert) else each.exc
        for each in script.forest.all(ast.Assert | ast.Raise)
    )
    inside = {id(each) for message in messages if message for each in walk(message)}
    inside |= {id(each) for text in script.forest.all(ast.JoinedStr) for each in text.values}
    return [each for each in script.forest.all(ast.expr) if id(each) not in inside]


def _parts(script: Script, node: ast.expr) -> Iterator[ast.expr]:
    """Those that could stand in its place: any of its own shape, and then its operands."""
    value, parent = note(node).value, script.forest.parent(node)
    if value is not None and value.shape:
        alike = [
            each
            for each in walk(node)
            if each is not node and (own := note(each).value) and own.shape == value.shape
        ]
        names = {each.id: each for each in alike if isinstance(each, ast.Name)}
        yield from list(names.values())[:_ALIKE_TRIED]
    takes_anything = isinstance(parent, ast.Expr) or (isinstance(parent, ast.Return) and is_traced(node))
    for part in _operands(script, node):
        own = note(part).value
        if isinstance(part, ast.Constant):
            fits = value is not None and value.type == type(part.value).__name__
        elif value is None or own is None:
            fits = own is None or (value is None and (takes_anything or own.has_arrays or own.is_callable))
        elif value.is_traced and not own.is_traced:
            fits = False
        else:
            fits = (
                takes_anything
                or own.type == value.type
                or bool(own.shape and value.shape)
                or (own.is_callable and value.is_callable)
            )
        if fits and not (isinstance(parent, ast.Expr) and note(parent).is_failing and own is not None):
            yield part


def _operands(script: Script, node: ast.expr) -> list[ast.expr]:
    found: list[ast.expr] = []
    if _is_numbers(node):
        return found
    if isinstance(node, ast.Call):
        found = [*node.args, *(each.value for each in node.keywords)]
        base = base_of(node.func)
        if isinstance(node.func, ast.Attribute) and not (
            isinstance(base, ast.Name) and script.forest.scopes.is_library(base)
        ):
            found.insert(0, node.func.value)
    elif isinstance(node, ast.Lambda) and isinstance(call := node.body, ast.Call):
        found = [call.func] * (
            ast.unparse(node.args) == ", ".join(map(ast.unparse, (*call.args, *call.keywords)))
        )
    elif isinstance(node, ast.BinOp):
        found = [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        found = [node.operand]
    elif isinstance(node, ast.IfExp):
        found = [node.body, node.orelse]
    elif isinstance(node, ast.BoolOp):
        found = node.values
    elif isinstance(node, ast.Compare):
        found = [node.left, *node.comparators]
    elif (
        isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(base_of(node), ast.Name)
    ) or note(node).value:
        found = [*getattr(node, "elts", ()), *getattr(node, "values", ())]
        found += [node.value] if isinstance(node, ast.Subscript | ast.Attribute) else []
        if isinstance(node, ast.Attribute) and getattr(script.forest.parent(node), "func", None) is node:
            found = []
    return [each for each in found if not isinstance(each, ast.Starred)]


def _mocks(script: Script, node: ast.expr) -> Iterator[ast.expr]:
    statement = script.forest.statement(node)
    is_the_failure = note(statement).is_failing and getattr(statement, "value", None) is node
    if mocks_of(node) and not is_the_failure and not isinstance(script.forest.parent(node), ast.Expr):
        yield mock(node)
        if not is_traced(node) and not is_plain(script, node):
            yield mock(node, VARIED)
        value, first = note(node).value, note(node).first
        if first and first != value and first.mocks:
            yield expression(first.mocks[0])
        if value and value.shape and not value.is_traced and note(statement).is_failing:
            yield ast.Constant(1.0)


def _shortened(script: Script, node: ast.expr) -> Iterator[ast.expr]:
    """With fewer items or arguments."""
    if isinstance(node, ast.Tuple) and _is_numbers(node):  # A shape may lose an axis that is one long.
        kept = [each for each in node.elts if getattr(each, "value", None) != 1]
        if kept and not _is_axes(script, node.elts[0]):
            yield changed(node, elts=kept)
    elif isinstance(node, ast.List | ast.Tuple | ast.Set):
        for chosen in _fewer(len(node.elts)):
            yield changed(node, elts=[node.elts[each] for each in chosen])
    elif isinstance(node, ast.Dict):
        for chosen in _fewer(len(node.keys)):
            keys, values = ([part[each] for each in chosen] for part in (node.keys, node.values))
            yield changed(node, keys=keys, values=values)
    elif isinstance(node, ast.Call):
        for chosen in _fewer(len(node.keywords), least=0):
            yield changed(node, keywords=[node.keywords[each] for each in chosen])
        base = base_of(node.func)
        if len(node.args) > 1 and isinstance(base, ast.Name) and script.forest.scopes.is_library(base):
            last = note(node.args[-1]).value
            if last is None or not (last.has_arrays or last.type == "tuple"):
                yield changed(node, args=node.args[:-1])
            elif base.id == "print":
                yield from (changed(node, args=[each]) for each in node.args)
    elif isinstance(node, ast.ListComp | ast.GeneratorExp) and len(node.generators) == 1:
        (loop,) = node.generators
        uses = [each for each in walk(node.elt) if isinstance(each, ast.Name)]
        uses = [each for each in uses if each.id == getattr(loop.target, "id", None)]
        if isinstance(loop.target, ast.Name) and all(map(mocks_of, uses)):
            item = rebuilt(ast.Expr(node.elt), {id(each): mock(each) for each in uses}).value
            yield from (ast.List([fresh(item) for _ in range(count)], ast.Load()) for count in (1, 2))
        if loop.ifs:
            yield changed(node, generators=[changed(loop, ifs=[])])


def _fewer(count: int, least: int = 1) -> Iterator[list[int]]:
    everything = list(range(count))
    if count >= _HALVED_FROM:
        yield from (everything[: count // 2], everything[count // 2 :])
    if least < count <= 4 * _HALVED_FROM:
        yield from (everything[:index] + everything[index + 1 :] for index in everything)


def _is_numbers(node: ast.AST) -> bool:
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
    return is_fixed or _is_axes(script, number)


def _is_axes(script: Script, item: ast.AST) -> bool:
    """Whether the item is in a permutation or a table of axes, which no edit of one number leaves valid."""
    row = script.forest.parent(item)
    if not isinstance(row, ast.Tuple | ast.List):
        return False
    table, items = script.forest.parent(row), [getattr(each, "value", None) for each in row.elts]
    if isinstance(table, ast.Tuple) and _is_numbers(table):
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
            [each for each in _editable(script) if isinstance(each, ast.Constant)],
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
