from __future__ import annotations

import ast

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, Loop, quote
from crashkit_jax.scan.values import Function, Partial, Transformed, innermost, jit_in


class JitInLoop(Check):
    """It is the call that counts, since a loop may well build a table of jitted functions."""

    rule = Rule(
        code="JAX402",
        name="jit-in-loop",
        summary="A function that is jitted anew at every step of a loop",
        fix="Jit it once, before the loop, and pass what changes as arguments.",
        is_error=False,
    )

    def call(self, frame: Frame, call: Call) -> None:
        jit = jit_in(call.callee)
        if jit is None or jit.made != (frame.scope, frame.loop):
            return
        inner = innermost(jit)
        is_local = isinstance(inner, Function) and inner.scope is frame.scope and inner.loop is frame.loop
        written = next(iter(jit.node.args), None) if isinstance(jit.node, ast.Call) else None
        if is_local or (isinstance(written, ast.Call) and isinstance(jit.function, Partial | Transformed)):
            message = f"{jit.transform.name} gets a new function at every step of the loop, and compiles each"
        elif frame.loop is not None and written is not None and _is_the_same(written, frame, frame.loop):
            message = f"{jit.transform.name} wraps {quote(written)} again at every step of the loop"
        else:
            return
        frame.report_if_repeated(self.flaw(jit.node, message))


def _is_the_same(node: ast.expr, frame: Frame, loop: Loop) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and all(name != node.id for name, _ in frame.scope.log[loop.start :])
