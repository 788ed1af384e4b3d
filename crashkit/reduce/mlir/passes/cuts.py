"""Cuts off the end and the start of a long function. The values at a cut become results and arguments."""

from __future__ import annotations

from crashkit.reduce.engine import Problem
from crashkit.reduce.mlir.edits import open_functions, rewrite, swept, with_interface
from crashkit.reduce.mlir.ir import Op, walk
from crashkit.reduce.mlir.module import Module


def cut_functions(problem: Problem[Module]) -> None:
    """Both ends in turn, by halves, so that all the tests together cost about as much as a few of the whole."""
    for function_id in [each.id for each in open_functions(problem.best)]:
        step = None
        while (function := problem.best.function(function_id)) and (count := len(function.entry.ops) - 1) > 1:
            step = min(step or count, count // 2)
            best, windows = problem.best, ((0, count - step), (step, count))
            if problem.first(_window(best, function, *each) for each in windows) is None:
                if step == 1:
                    break
                step //= 2


def _window(module: Module, function: Op, start: int, stop: int) -> Module | None:
    ops = function.entry.ops
    body = ops[start:stop]
    defined = {value for op in body for value in op.results}
    outside = {*function.entry.arguments, *(value for op in ops[:start] for value in op.results)}
    used = dict.fromkeys(value for op in body for each in walk(op) for value in each.operands)
    # Constants stay what they are: a failure may need their values.
    constants = [op for op in ops[:start] if op.name.endswith(".constant") and op.results[0] in used]
    outside -= {op.results[0] for op in constants}
    arguments = [value for value in used if value in outside]
    returned = [value for value in ops[-1].operands if value in defined]
    loose = [value for op in body for value in op.results if value not in used and module.uses[value]]
    results = list(dict.fromkeys([*returned, *loose]))
    if any(not each.is_tensor and each not in function.entry.arguments for each in arguments):
        return None
    if not results or any(each.is_opaque and each not in returned for each in results):
        return None
    cut = with_interface(function, arguments, [*constants, *body], results)
    root = rewrite(module.root, {function.id: [cut]})
    return swept(module, root) if module.users else module.with_root(root)
