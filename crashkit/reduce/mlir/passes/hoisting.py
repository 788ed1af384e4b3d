"""Puts the body of a loop or a branch in the place of the whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from crashkit.reduce.engine import Problem, one_by_one
from crashkit.reduce.mlir.edits import cloned, swept
from crashkit.reduce.mlir.ir import Block, Op, Value, body_of, types_of
from crashkit.reduce.mlir.module import Module
from crashkit.reduce.mlir.rewiring import Rewiring


def hoist_regions(problem: Problem[Module]) -> None:
    one_by_one(problem, _hoists)


def _hoists(module: Module) -> Iterator[Callable[[], Module | None]]:
    for op in module.ops:
        if not op.is_symbol_table and op.symbol is None:
            yield from (partial(_hoisted, module, op, region[0]) for region in op.regions if len(region) == 1)


def _hoisted(module: Module, op: Op, block: Block) -> Module | None:
    rewiring = Rewiring(module)
    values: dict[Value, Value] = {}
    made = []
    operands = list(op.operands)
    for argument in reversed(block.arguments):  # A loop's bounds come first, and what it carries last.
        if operand := next((each for each in reversed(operands) if each.type == argument.type), None):
            values[argument] = operand
            del operands[len(operands) - 1 - operands[::-1].index(operand)]
        elif constant := rewiring.constant(argument):
            made += [constant] if module.uses[argument] else []
        else:
            return None
    body = body_of(op, block)
    made += cloned(body, values)
    yielded = block.ops[-1].operands[-len(op.results) :] if len(body) < len(block.ops) else ()
    if types_of(yielded) == types_of(op.results):
        rewiring.values = {old: values.get(new, new) for old, new in zip(op.results, yielded, strict=True)}
    elif not rewiring.remove(op):
        return None
    rewiring.ops[op.id] = [*made, *rewiring.ops.get(op.id, ())]
    return swept(module, rewiring.apply())
