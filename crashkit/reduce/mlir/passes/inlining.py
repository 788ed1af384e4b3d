"""Puts a function's body in the place of its only call."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import can_move, cloned, is_call, returned_by, rewrite, swept
from crashkit.reduce.mlir.ir import Op, Value, walk
from crashkit.reduce.mlir.module import Module


def inline_calls(problem: Problem[Module]) -> None:
    in_chunks(problem, _callees, _inlined)


def _callees(module: Module) -> list[int]:
    """Also those with several calls, which are taken if the module still comes out smaller."""
    return [
        function.id
        for function in module.functions
        if returned_by(function)
        and (users := module.users_of(function))
        and all(is_call(user, function) for user in users)
        and not {user.id for user in users} & {op.id for op in walk(function)}
        and can_move(module, function)
        and (len(users) == 1 or len(function.entry.ops) <= 3)
    ]


def _inlined(module: Module, function_ids: Sequence[int]) -> Module:
    for function_id in function_ids:
        function = module.function(function_id)
        if function is None or function_id not in _callees(module):
            continue
        *body, end = function.entry.ops
        ops: dict[int, list[Op]] = {}
        results: dict[Value, Value] = {}
        for call in module.users_of(function):
            values = dict(zip(function.entry.arguments, call.operands, strict=True))
            ops[call.id] = cloned(body, values)
            results |= {
                old: values.get(new, new) for old, new in zip(call.results, end.operands, strict=True)
            }
        module = swept(module, rewrite(module.root, ops, results))
    return module
