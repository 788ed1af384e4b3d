"""Drops arguments from a function and from all that call it, differentiate it or map it."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import returned_by, rewrite, swept, with_interface, without
from crashkit.reduce.mlir.ir import Op, Value, types_of
from crashkit.reduce.mlir.module import Module


def drop_arguments(problem: Problem[Module]) -> None:
    in_chunks(problem, _arguments, _without)


def _arguments(module: Module) -> list[tuple[int, Value]]:
    """Those that are unused, or for which an earlier one can stand in."""
    found = []
    for function in filter(returned_by, module.functions):
        arguments, users = function.entry.arguments, module.users_of(function)
        if all(types_of(user.operands) == types_of(arguments) for user in users):
            first = {each.type: each for each in reversed(arguments)}
            found += [
                (function.id, each)
                for each in reversed(arguments)
                if not each.is_opaque and (not module.uses[each] or first[each.type] != each)
            ]
    return found


def _without(module: Module, chunk: Sequence[tuple[int, Value]]) -> Module:
    dropped = {value for _, value in chunk}
    ops: dict[int, Sequence[Op]] = {}
    values: dict[Value, Value] = {}
    for function in module.functions:
        arguments = function.entry.arguments
        indices = {index for index, each in enumerate(arguments) if each in dropped}
        if not indices:
            continue
        first = {each.type: each for each in reversed(arguments)}
        values |= {each: first[each.type] for each in dropped.intersection(arguments) if module.uses[each]}
        indices -= {index for index in indices if arguments[index] in values.values()}
        *body, end = function.entry.ops
        ops[function.id] = [with_interface(function, without(arguments, indices), body, end.operands)]
        for user in module.users_of(function):
            ops[user.id] = [user._replace(operands=without(user.operands, indices))]
    return swept(module, rewrite(module.root, ops, values))
