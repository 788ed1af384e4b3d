"""Puts a function in the place of the one that wraps it, for the users that cannot inline it, such as a gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from crashkit.reduce.engine import Problem, one_by_one
from crashkit.reduce.mlir.edits import can_move, cloned, is_call, returned_by, rewrite, swept, with_interface
from crashkit.reduce.mlir.ir import Op, types_of, walk
from crashkit.reduce.mlir.module import Module, references


def bypass_wrappers(problem: Problem[Module]) -> None:
    one_by_one(problem, _bypasses)


def _bypasses(module: Module) -> Iterator[Callable[[], Module | None]]:
    functions = {op.symbol: op for op in module.functions if returned_by(op)}
    for outer in filter(module.users_of, functions.values()):
        for call in walk(outer):
            for inner in filter(None, map(functions.get, references(call))):
                if inner is not outer and is_call(call, inner) and can_move(module, inner):
                    yield partial(_bypassed, module, outer, inner)


def _bypassed(module: Module, outer: Op, inner: Op) -> Module | None:
    """The inner function keeps its body and attributes, and takes the outer one's name and arguments."""
    arguments, values = outer.entry.arguments, {}
    for position, each in enumerate(inner.entry.arguments):
        alike = [value for value in (*arguments[position:], *arguments) if value.type == each.type]
        if alike:
            values[each] = alike[0]
        elif module.uses[each]:
            return None
    *body, end = cloned(inner.entry.ops, values)
    if types_of(end.operands) != types_of(outer.entry.ops[-1].operands):
        return None
    moved = with_interface(inner, arguments, body, end.operands)._replace(id=outer.id)
    moved = moved.set("sym_name", outer.get("sym_name")).set("sym_visibility", outer.get("sym_visibility"))
    return swept(module, rewrite(module.root, {outer.id: [moved]}))
