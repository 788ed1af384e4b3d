"""Drops a value that a loop carries or a branch yields: the operand, the arguments, the yields and the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from crashkit.reduce.engine import Problem, one_by_one
from crashkit.reduce.mlir.edits import rewrite, swept, without
from crashkit.reduce.mlir.ir import Block, Op, Value, types_of
from crashkit.reduce.mlir.module import Module


def drop_carried_values(problem: Problem[Module]) -> None:
    one_by_one(problem, _drops)


def _drops(module: Module) -> Iterator[Callable[[], Module | None]]:
    for op in module.ops:
        is_plain = op.regions and all(len(region) == 1 and region[0].ops for region in op.regions)
        if is_plain and len(op.results) > 1 and op.get("operandSegmentSizes") is None:
            yield from (partial(_without, module, op, index) for index in range(-len(op.results), 0))


def _without(module: Module, op: Op, index: int) -> Module | None:
    """`index` counts from the end, where all these lists line up."""

    def carries(values: tuple[Value, ...]) -> bool:
        return types_of(values[-len(op.results) :]) == types_of(op.results)

    def shortened(values: tuple[Value, ...]) -> tuple[Value, ...]:
        return without(values, {len(values) + index}) if carries(values) else values

    def edited(block: Block) -> Block:
        *body, end = block.ops
        arguments = shortened(block.arguments) if is_loop else block.arguments
        return Block(block.label, arguments, (*body, end._replace(operands=shortened(end.operands))))

    is_loop = carries(op.operands) and all(carries(block.arguments) for block in op.blocks)
    if not any(carries(block.ops[-1].operands) for block in op.blocks):
        return None
    if not is_loop and (module.uses[op.results[index]] or any(block.arguments for block in op.blocks)):
        return None
    gone = [op.results[index], *(block.arguments[index] for block in op.blocks)] if is_loop else []
    smaller = op._replace(
        operands=shortened(op.operands) if is_loop else op.operands,
        results=shortened(op.results),
        regions=tuple((edited(block),) for block in op.blocks),
    )
    return swept(module, rewrite(module.root, {op.id: [smaller]}, dict.fromkeys(gone, op.operands[index])))
