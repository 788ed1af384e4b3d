from __future__ import annotations

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, quote
from crashkit_jax.scan.library import ABOUT_TYPES
from crashkit_jax.scan.values import holds_tracer

_DELEGATING = {
    *("sum", "prod", "mean", "std", "var", "max", "min", "amax", "amin", "any", "all", "argmax", "argmin"),
    *("cumsum", "cumprod", "clip", "round", "around", "reshape", "transpose", "squeeze", "swapaxes"),
    *("moveaxis", "take", "repeat", "argsort", "real", "imag", "flip", "split", "array_split"),
}
"""NumPy hands these to the array's own method, so that they work on a tracer."""


class NumpyOnTracer(Check):
    rule = Rule(
        code="JAX103",
        name="numpy-on-tracer",
        summary="NumPy or SciPy on a traced value",
        fix="Use jax.numpy or jax.scipy, or jax.pure_callback.",
        is_error=True,
    )

    def call(self, frame: Frame, call: Call) -> None:
        if not call.name.startswith(("numpy.", "scipy.")) or call.name.removeprefix("numpy.") in ABOUT_TYPES:
            return
        for index, (node, value) in enumerate(zip(call.node.args, call.positional, strict=True)):
            if holds_tracer(value):
                message = (
                    f"{quote(call.node.func)} needs the value of {quote(node)}, which is traced {frame.under}"
                )
                if index == 0 and value.is_tracer and call.name.removeprefix("numpy.") in _DELEGATING:
                    message = f"{quote(call.node.func)} gets {quote(node)}, which is traced {frame.under}"
                    message += ", and works only by falling back on its methods"
                frame.report(self.flaw(call.node, message))
                return
