"""Replaces an operation by a constant, and a constant's many values by one."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import rewrite, swept
from crashkit.reduce.mlir.ir import Op
from crashkit.reduce.mlir.module import Module
from crashkit.reduce.mlir.passes.deletion import deletable
from crashkit.reduce.mlir.rewiring import Rewiring


def make_constants(problem: Problem[Module]) -> None:
    in_chunks(problem, _computed, _as_constants)


def _computed(module: Module) -> list[Op]:
    """Arrays that come from operands are left to `delete_operations`: a constant there gets folded away."""
    return [
        op
        for op in deletable(module)
        if len(op.results) == 1
        and (
            (op.operands and not any(each.is_opaque for each in op.operands) and not op.results[0].is_tensor)
            or (op.get("value") or "").startswith(("dense<[", 'dense<"', "dense_resource<"))
        )
    ]


def _as_constants(module: Module, ops: Sequence[Op]) -> Module:
    rewiring = Rewiring(module)
    constants = {op.id: [made] for op in ops if (made := rewiring.constant(op.results[0]))}
    return swept(module, rewrite(module.root, constants))
