"""Drops the ordinary operands of operations that are there for their effect. They are often optional."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import rewrite, swept
from crashkit.reduce.mlir.ir import Op
from crashkit.reduce.mlir.module import Module, references
from crashkit.reduce.mlir.passes.deletion import deletable


def drop_optional_operands(problem: Problem[Module]) -> None:
    in_chunks(problem, _effects, _without_operand, largest=1)


def _effects(module: Module) -> list[Op]:
    return [
        op
        for op in deletable(module)
        if len(op.operands) == 1
        and not (op.results or op.regions or op.operands[0].is_opaque or any(references(op)))
        and op.get("operandSegmentSizes") is None
    ]


def _without_operand(module: Module, ops: Sequence[Op]) -> Module:
    return swept(module, rewrite(module.root, {op.id: [op._replace(operands=())] for op in ops}))
