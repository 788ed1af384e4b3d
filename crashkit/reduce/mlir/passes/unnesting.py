"""Moves the symbols of a nested module into the one around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from crashkit.reduce.engine import Problem, one_by_one
from crashkit.reduce.mlir.edits import rewrite
from crashkit.reduce.mlir.ir import Attributes, Op
from crashkit.reduce.mlir.module import Module


def unnest_modules(problem: Problem[Module]) -> None:
    one_by_one(problem, _unnestings)


def _unnestings(module: Module) -> Iterator[Callable[[], Module]]:
    taken = {op.symbol for op in module.root.entry.ops} - {None}
    for op in module.root.entry.ops:
        if (
            op.is_symbol_table
            and op.symbol
            and op.blocks
            and not taken & {each.symbol for each in op.entry.ops}
        ):
            yield partial(_unnested, module, op)


def _unnested(module: Module, table: Op) -> Module:
    def shortened(entries: Attributes) -> Attributes:
        bare, quoted = f"@{table.symbol}::", f'@"{table.symbol}"::'
        return tuple((name, text and text.replace(bare, "").replace(quoted, "")) for name, text in entries)

    users = {
        op.id: [op._replace(properties=shortened(op.properties), attributes=shortened(op.attributes))]
        for op in module.users_of(table)
    }
    return module.with_root(rewrite(rewrite(module.root, users), {table.id: table.entry.ops}))
