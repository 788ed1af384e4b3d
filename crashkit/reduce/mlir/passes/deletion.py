"""Deletes operations. Their uses get another value of the same type, a new argument or a constant."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import rewrite, swept
from crashkit.reduce.mlir.ir import Op, body_of
from crashkit.reduce.mlir.module import Module
from crashkit.reduce.mlir.rewiring import Rewiring


def delete_operations(problem: Problem[Module]) -> None:
    in_chunks(problem, deletable, delete)


def delete_unused_alone(problem: Problem[Module]) -> None:
    """What an unused operation uses stays, for a failure that needs it though nothing else does."""
    in_chunks(
        problem,
        _unused,
        lambda module, ops: module.with_root(rewrite(module.root, {op.id: () for op in ops})),
        largest=1,
    )


def _unused(module: Module) -> list[Op]:
    return [
        op for op in deletable(module) if op.results and not any(module.uses[each] for each in op.results)
    ]


def deletable(module: Module) -> list[Op]:
    """Users before what they use, since deleting the one often takes the other with it."""
    owners = (op for op in module.ops if op.regions and not op.is_symbol_table)
    return [op for owner in owners for block in owner.blocks for op in reversed(body_of(owner, block))]


def delete(module: Module, ops: Sequence[Op]) -> Module | None:
    rewiring = Rewiring(module)
    removed = [rewiring.remove(op) for op in reversed(ops)]
    return swept(module, rewiring.apply()) if any(removed) else None
