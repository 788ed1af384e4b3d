from __future__ import annotations

import ast
from collections.abc import Iterator

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, quote

_SINGULAR_AT_ZERO = {"log", "log2", "log10", "sqrt", "rsqrt", "reciprocal"}
_NEAR_ZERO = 1e-3


class NanGradient(Check):
    rule = Rule(
        code="JAX302",
        name="nan-gradient",
        summary="A `where` that hides a NaN from the value and not from the gradient",
        fix="Make the operand safe first, as in jnp.log(jnp.where(x > 0, x, 1)).",
        is_error=False,
    )

    def call(self, frame: Frame, call: Call) -> None:
        if call.name != "jax.numpy.where" or len(call.positional) != 3:
            return
        guarded = _guarded(_written_out(call.node.args[0], frame))
        for branch, value in zip(call.node.args[1:], call.positional[1:], strict=True):
            if guarded is None or not value.differentiated:
                continue
            for operation, operand in _singular(_written_out(branch, frame)):
                if ast.dump(operand) == ast.dump(guarded):
                    message = f"`where` drops {quote(operation)} at 0, but its gradient there is still NaN"
                    frame.report(self.flaw(call.node, message))
                    return


def _written_out(node: ast.expr, frame: Frame) -> ast.expr:
    """What a name was assigned, unless a variable in that has been assigned since."""
    binding = frame.scope.bindings.get(node.id) if isinstance(node, ast.Name) else None
    if binding is None or binding.source is None:
        return node
    names = (
        frame.scope.bindings.get(each.id) for each in ast.walk(binding.source) if isinstance(each, ast.Name)
    )
    is_current = all(
        not each or not each.source or each.source.lineno < binding.source.lineno for each in names
    )
    return binding.source if is_current else node


def _guarded(condition: ast.expr) -> ast.expr | None:
    match condition:
        case ast.Compare(left, [_], [ast.Constant(int() | float() as bound)]) if abs(bound) <= _NEAR_ZERO:
            return left
        case ast.Compare(left, [_], [ast.Name(name)]) if name.lower().startswith(("eps", "tiny", "tol")):
            return left
    return None


def _singular(branch: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    for each in ast.walk(branch):
        match each:
            case ast.Call(ast.Attribute(attr=name) | ast.Name(name), [operand]) if name in _SINGULAR_AT_ZERO:
                yield each, operand
            case ast.BinOp(_, ast.Div(), operand):
                yield each, operand
            case ast.BinOp(operand, ast.Pow(), ast.Constant(float() as power)) if 0 < power < 1:
                yield each, operand
