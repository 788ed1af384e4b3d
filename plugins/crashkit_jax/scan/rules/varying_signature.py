from __future__ import annotations

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, quote
from crashkit_jax.scan.signatures import open_names
from crashkit_jax.scan.transforms import static_slots
from crashkit_jax.scan.values import Partial, jit_in


class VaryingSignature(Check):
    rule = Rule(
        code="JAX403",
        name="varying-signature",
        summary="A shape or a static argument that changes at every step of a loop",
        fix="Pad to a few fixed sizes, or let the argument be traced.",
        is_error=False,
    )

    def call(self, frame: Frame, call: Call) -> None:
        if not frame.loops or (jit := jit_in(call.callee)) is None:
            return
        taken = len(call.callee.positional) if isinstance(call.callee, Partial) else 0
        static = static_slots(jit, open_names(jit)) or ()
        given = [
            *((index + taken, node, call.positional[index]) for index, node in enumerate(call.node.args)),
            *((each.arg, each.value, call.keywords[each.arg]) for each in call.node.keywords if each.arg),
        ]
        for slot, node, value in given:
            if value.ragged or (value.counts and slot in static):
                what = "the shape of" if value.ragged else "the static argument"
                outcome = f"so {quote(call.node.func)} compiles at every step"
                message = f"{what} {quote(node)} changes with the loop, {outcome}"
                frame.report_if_repeated(self.flaw(call.node, message))
                return
