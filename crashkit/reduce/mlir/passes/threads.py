"""Deletes the operations that take a value of a dialect's own type and hand it on, such as gates."""

from __future__ import annotations

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.ir import Op, types_of
from crashkit.reduce.mlir.module import Module
from crashkit.reduce.mlir.passes.deletion import deletable, delete


def forward_threaded_values(problem: Problem[Module]) -> None:
    in_chunks(problem, _threading, delete)


def _threading(module: Module) -> list[Op]:
    return [
        op
        for op in deletable(module)
        if op.results and all(each.is_opaque and each.type in types_of(op.operands) for each in op.results)
    ]
