from __future__ import annotations

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Check, Frame, Write, quote
from crashkit_jax.scan.values import holds_tracer


class TracerLeak(Check):
    rule = Rule(
        code="JAX201",
        name="tracer-leak",
        summary="A traced value stored where it outlives its trace",
        fix="Return the value from the traced function, and store it outside.",
        is_error=False,
    )

    def write(self, frame: Frame, write: Write) -> None:
        if holds_tracer(write.value):
            message = (
                f"{quote(write.target)} outlives the call, and keeps a value that is traced {frame.under}"
            )
            frame.report(self.flaw(write.node, message))
