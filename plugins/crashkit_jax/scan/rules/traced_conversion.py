from __future__ import annotations

import ast

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, quote
from crashkit_jax.scan.values import Container, Value


class TracedConversion(Check):
    rule = Rule(
        code="JAX102",
        name="traced-conversion",
        summary="A traced value turned into a Python number",
        fix="Keep it an array, with astype and jax.numpy, and convert it outside the traced function.",
        is_error=True,
    )

    def call(self, frame: Frame, call: Call) -> None:
        node = call.node
        if call.method in ("item", "tolist", "tobytes", "block_until_ready") and isinstance(
            node.func, ast.Attribute
        ):
            if call.receiver.is_abstract:
                self._report(frame, node, f"`.{call.method}()`", node.func.value)
        elif call.name in ("int", "bool", "float", "complex", "operator.index") or call.name.startswith(
            "math."
        ):
            # An integer or a truth value has no gradient to lose.
            keeps_value = call.name in ("int", "bool", "math.floor", "math.ceil", "math.trunc", "math.prod")
            for written, value in zip(node.args, call.positional, strict=True):
                if call.name != "math.prod" and (value.is_abstract if keeps_value else value.is_tracer):
                    self._report(frame, node, f"`{call.name}()`", written)
                    return

    def index(self, frame: Frame, node: ast.expr, base: Value, index: Value) -> None:
        is_plain = (
            isinstance(base, Container) and not base.is_mapping and (base.items or base.level is not None)
        )
        if is_plain and index.is_abstract and not isinstance(node, ast.Slice):
            self._report(frame, node, "indexing a Python list", node)

    def _report(self, frame: Frame, node: ast.expr, what: str, operand: ast.expr) -> None:
        frame.report(
            self.flaw(node, f"{what} needs the value of {quote(operand)}, which is traced {frame.under}")
        )
