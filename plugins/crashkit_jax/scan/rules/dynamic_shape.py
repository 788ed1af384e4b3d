from __future__ import annotations

import ast

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, quote
from crashkit_jax.scan.library import ARRAY_MODULES, SHAPED_BY
from crashkit_jax.scan.values import Container, Form, Value

_SIZED_BY_VALUES = {
    **dict.fromkeys(("nonzero", "flatnonzero", "argwhere", "unique", "where", "compress", "extract"), "size"),
    **dict.fromkeys(("union1d", "intersect1d", "setdiff1d"), "size"),
    "bincount": "length",
}


class DynamicShape(Check):
    rule = Rule(
        code="JAX104",
        name="dynamic-shape",
        summary="A shape that depends on a traced value",
        fix="Keep the shape fixed, with jnp.where, size= or lax.dynamic_slice, or make the argument static.",
        is_error=True,
    )

    def index(self, frame: Frame, node: ast.expr, base: Value, index: Value) -> None:
        if isinstance(node, ast.Slice):
            self._report(frame, node, "the slice")
        elif index.form == Form.MASK:
            self._report(frame, node, "the mask")

    def call(self, frame: Frame, call: Call) -> None:
        short = call.name.rpartition(".")[2]
        if call.method == "reshape" and call.receiver.form:
            shapes = list(zip(call.node.args, call.positional, strict=True))
        elif not call.name.startswith(ARRAY_MODULES):
            return
        elif short in _SIZED_BY_VALUES:
            is_open = _SIZED_BY_VALUES[short] not in call.keywords and "**" not in call.keywords
            is_selecting = short != "where" or (len(call.positional) == 1 and not call.keywords)
            if is_open and is_selecting and call.positional and call.positional[0].is_abstract:
                self._report(frame, call.node, f"without `{_SIZED_BY_VALUES[short]}=`,", call.node.args[0])
            return
        else:
            shapes = [found for slot in SHAPED_BY.get(short, ()) if (found := call.argument(*slot))]
        for node, value in shapes:
            if any(
                each.is_abstract for each in (value.items or () if isinstance(value, Container) else [value])
            ):
                self._report(frame, call.node, "the size", node)
                return

    def _report(self, frame: Frame, node: ast.expr, what: str, culprit: ast.expr | None = None) -> None:
        message = f"{what} {quote(culprit or node)} decides a shape, and is traced {frame.under}"
        frame.report(self.flaw(node, message))
