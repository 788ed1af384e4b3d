from __future__ import annotations

import ast
import re

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, quote
from crashkit_jax.scan.values import Container, Form, Value

_CONTAINER_TYPE = re.compile(r"(?i)none|optional|dict|list|tuple|sequence|mapping|tree|state|params")
_CONTAINER_METHODS = ("items", "keys", "values", "get")


class TracedBranch(Check):
    rule = Rule(
        code="JAX101",
        name="traced-branch",
        summary="Python control flow on a traced value",
        fix="Use jnp.where, lax.cond or lax.while_loop, or make the argument static.",
        is_error=True,
    )

    def decision(self, frame: Frame, node: ast.expr, value: Value, keyword: str) -> None:
        is_unsure = value.form == Form.TREE and (keyword == "assert" or _may_be_a_container(node, frame))
        if value.is_abstract and not is_unsure:
            what = keyword if " " in keyword else f"`{keyword}`"
            frame.report(
                self.flaw(node, f"{what} needs the value of {quote(node)}, which is traced {frame.under}")
            )

    def call(self, frame: Frame, call: Call) -> None:
        if call.name == "range" or (call.name in ("min", "max") and len(call.positional) > 1):
            compared = call.positional
        elif call.name in ("min", "max", "any", "all", "sorted") and call.positional:
            first = call.positional[0]
            is_container = isinstance(first, Container) and not first.is_mapping
            compared = [first.element] if isinstance(first, Container) and is_container else [first]
            compared = [each for each in compared if each.form > Form.TREE]
        else:
            return
        for node, value in zip(call.node.args, compared, strict=False):
            if value.is_abstract and "key" not in call.keywords:
                message = (
                    f"Python's `{call.name}` needs the value of {quote(node)}, which is traced {frame.under}"
                )
                frame.report(self.flaw(call.node, message))
                return


def _may_be_a_container(node: ast.expr, frame: Frame) -> bool:
    """`if state:` is fine for a dictionary, a tuple or None, as the rest of the function may show it to be."""
    if not isinstance(node, ast.Name) or frame.definition is None or frame.context.is_presumed:
        return True

    def is_it(other: ast.AST) -> bool:
        return isinstance(other, ast.Name) and other.id == node.id

    for each in ast.walk(frame.definition):
        match each:
            case ast.arg(arg=node.id, annotation=ast.expr() as annotation):
                if _CONTAINER_TYPE.search(ast.unparse(annotation)):
                    return True
            case ast.Subscript(value=owner) | ast.Starred(value=owner) | ast.keyword(arg=None, value=owner):
                if is_it(owner):
                    return True
            case (
                ast.For(iter=owner)
                | ast.comprehension(iter=owner)
                | ast.Compare(owner, [ast.Is() | ast.IsNot()])
            ):
                if is_it(owner):
                    return True
            case ast.Attribute(value=owner, attr=method) if method in _CONTAINER_METHODS and is_it(owner):
                return True
    return False
