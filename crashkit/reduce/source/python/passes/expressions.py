"""Makes expressions simpler. What each was seen to give spares the edits that could only raise a `TypeError`."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from crashkit.reduce.engine import one_by_one
from crashkit.reduce.source.python.passes import ScriptProblem
from crashkit.reduce.source.python.passes.data import VARIED, is_plain, mock
from crashkit.reduce.source.python.passes.literals import editable, is_axes, is_numbers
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
_WAITING = ("print", "block_until_ready")


def simplify_expressions(problem: ScriptProblem, *, mocks: bool, keeps_waiting: bool) -> None:
    """`keeps_waiting` is for a failure in a computation that runs while Python goes on."""

    def edits(script: Script) -> Iterator[Edit]:
        for node in editable(script):
            is_waiting = isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_WAITING)
            if isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not (keeps_waiting and is_waiting):
                for new in (
                    *_parts(script, node),
                    *(_mocks(script, node) if mocks else ()),
                    *_shortened(script, node),
                ):
                    yield functools.partial(script.edited, {id(node): new})

    one_by_one(problem, edits)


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
    if is_numbers(node):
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
    if isinstance(node, ast.Tuple) and is_numbers(node):  # A shape may lose an axis that is one long.
        kept = [each for each in node.elts if getattr(each, "value", None) != 1]
        if kept and not is_axes(script, node.elts[0]):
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
