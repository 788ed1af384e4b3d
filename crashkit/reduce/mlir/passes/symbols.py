"""Drops the functions, nested modules and other symbols that nothing names."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import rewrite, swept
from crashkit.reduce.mlir.ir import Op, walk
from crashkit.reduce.mlir.module import Module


def drop_unused_symbols(problem: Problem[Module]) -> None:
    in_chunks(problem, _unused, _without)


def _unused(module: Module) -> list[Op]:
    """Not the first public function, which a compiler needs, and not what is part of a table without a name."""
    tables = [op for op in module.ops if op.is_symbol_table and (op is module.root or op.symbol)]
    top = [op for op in module.root.entry.ops if op.is_function and op.get("sym_visibility") != '"private"']
    return [
        op
        for table in tables
        for block in table.blocks
        for op in block.ops
        if not op.results
        and not any(op is each for each in top[:1])
        and not any(each.symbol in module.users for each in (walk(op) if op.is_symbol_table else [op]))
    ]


def _without(module: Module, ops: Sequence[Op]) -> Module:
    return swept(module, rewrite(module.root, {op.id: () for op in ops}))
