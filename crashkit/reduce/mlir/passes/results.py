"""Drops results from a function and from all its calls."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.engine import Problem, in_chunks
from crashkit.reduce.mlir.edits import is_call, returned_by, swept, with_interface, without
from crashkit.reduce.mlir.ir import Op
from crashkit.reduce.mlir.module import Module
from crashkit.reduce.mlir.rewiring import Rewiring


def drop_results(problem: Problem[Module]) -> None:
    """With all that only they needed."""
    in_chunks(problem, _results, _swept_without)


def drop_results_alone(problem: Problem[Module]) -> None:
    """What computes them stays, for a failure that needs it though nothing uses it."""
    in_chunks(problem, _results, _without)


def _results(module: Module) -> list[tuple[int, int]]:
    """The last first. A function's only result stays."""
    return [
        (function.id, index)
        for function in module.functions
        if (end := returned_by(function))
        and len(end.operands) > 1
        and all(is_call(user, function) for user in module.users_of(function))
        for index in reversed(range(len(end.operands)))
    ]


def _swept_without(module: Module, chunk: Sequence[tuple[int, int]]) -> Module | None:
    edited = _without(module, chunk)
    return edited and swept(module, edited.root)


def _without(module: Module, chunk: Sequence[tuple[int, int]]) -> Module | None:
    edited = module
    for function_id in dict.fromkeys(owner for owner, _ in chunk):
        function = edited.function(function_id)
        assert function is not None
        indices = {index for owner, index in chunk if owner == function_id}
        edited = _from_function(edited, function, indices) or edited
    return None if edited is module else edited


def _from_function(module: Module, function: Op, indices: set[int]) -> Module | None:
    *body, end = function.entry.ops
    if len(indices) == len(end.operands):
        return None
    rewiring = Rewiring(module)
    kept = without(end.operands, indices)
    rewiring.ops[function.id] = [with_interface(function, function.entry.arguments, body, kept)]
    for call in module.users_of(function):
        staying, constants = without(call.results, indices), []
        for result in (call.results[index] for index in sorted(indices)):
            if not module.uses[result]:
                continue
            siblings = (each for each in staying if each.type == result.type and not each.is_opaque)
            if substitute := next(siblings, None) or rewiring.existing(call, result):
                rewiring.values[result] = substitute
            elif constant := rewiring.constant(result):
                constants.append(constant)
            else:
                return None
        rewiring.ops[call.id] = [call._replace(results=staying), *constants]
    return module.with_root(rewiring.apply())
