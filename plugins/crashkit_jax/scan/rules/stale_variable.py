from __future__ import annotations

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, Mark, recent
from crashkit_jax.scan.values import Container, Function, Instance, Partial, innermost, jit_in


class StaleVariable(Check):
    rule = Rule(
        code="JAX203",
        name="stale-variable",
        summary="A jitted function that reads a variable which is assigned again between its calls",
        fix="Pass it as an argument.",
        is_error=False,
    )

    def call(self, frame: Frame, call: Call) -> None:
        if call.summary is None or frame.context.level or (jit := jit_in(call.callee)) is None:
            return
        function = innermost(jit)
        if not isinstance(function, Function) or function.loop or isinstance(jit.function, Partial):
            return  # Each such function object is traced afresh.
        for (scope, name), node in call.summary.reads.items():
            binding = scope.bindings.get(name)
            if binding is None or isinstance(binding.value, Container | Instance):
                continue
            subject = (function, scope, name)
            earlier = next((each for each in recent(frame.marks) if each.subject == subject), None)
            if earlier is None:
                frame.marks.append(Mark(subject, call.node, frame.branches, binding.identity))
            elif earlier.detail is not binding.identity:
                message = f"`{name}` has changed by the call on line {call.node.lineno}, which still uses its old value"
                frame.report(self.flaw(node, message))
