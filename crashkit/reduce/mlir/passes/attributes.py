"""Drops the attributes that MLIR calls discardable, and those of arguments and results."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import rewrite, swept
from crashkit.reduce.mlir.module import Module

_OF_INTERFACE = ("arg_attrs", "res_attrs")


def drop_attributes(problem: Problem[Module]) -> None:
    in_chunks(problem, _names, _without)


def _names(module: Module) -> list[str]:
    """A discardable attribute has a dialect's prefix. One without a value marks a role, and stays."""
    entries = (entry for op in module.ops for entry in op.properties + op.attributes)
    return sorted({name for name, text in entries if name in _OF_INTERFACE or ("." in name and text)})


def _without(module: Module, names: Sequence[str]) -> Module:
    ops = {}
    for op in module.ops:
        for name in names:
            if op.get(name) is not None:
                op = op.set(name, None)
                ops[op.id] = [op]
    return swept(module, rewrite(module.root, ops))
