"""Evaluates expressions to `Value`s."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from crashkit_jax.scan import library, values
from crashkit_jax.scan.frames import Check, Frame
from crashkit_jax.scan.transforms import TRANSFORMS
from crashkit_jax.scan.values import UNKNOWN, Constant, Container, Form, Named, Value, container, derived

_BUILTINS = {name: Named(name=name) for name in dir(builtins)}
_FIXED_IN_A_TRACE = (Named, values.Function, values.Partial, values.Transformed, values.Type)


class Expressions:
    """The method `_Name` evaluates an `ast.Name`, and so on. Subclasses add calls and comprehensions."""

    def __init__(self, checks: Sequence[Check]) -> None:
        def hooks(event: str) -> list[Callable[..., None]]:
            return [getattr(each, event) for each in checks if event in vars(type(each))]

        self.on_decision, self.on_call, self.on_index = hooks("decision"), hooks("call"), hooks("index")
        self.on_write, self.on_result = hooks("write"), hooks("result")
        self.starred_modules: list[str] = []
        self.handlers: dict[type, Callable[[Any, Frame], Any]] = {
            getattr(ast, name[1:]): getattr(self, name)
            for name in dir(self)
            if name[1].isupper() and hasattr(ast, name[1:])
        }

    def evaluate(self, node: ast.expr, frame: Frame) -> Value:
        value: Value = self.handlers.get(type(node), self._parts)(node, frame)
        return value

    def decide(self, node: ast.expr, frame: Frame, keyword: str) -> bool | None:
        """Evaluates a condition. Returns its truth, if that is known."""
        if isinstance(node, ast.BoolOp):
            deciding, truths = isinstance(node.op, ast.Or), []
            for each in node.values:
                truths.append(self.decide(each, frame, keyword))
                if truths[-1] is deciding:
                    return deciding
            return None if None in truths else not deciding
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            truth = self.decide(node.operand, frame, keyword)
            return None if truth is None else not truth
        return self._truth(node, self.evaluate(node, frame), frame, keyword)

    def member_of(self, instance: values.Instance, name: str, frame: Frame) -> Value:
        raise NotImplementedError

    def _truth(self, node: ast.expr, value: Value, frame: Frame, keyword: str) -> bool | None:
        if value.abstract:
            for hook in self.on_decision:
                hook(frame, node, value, keyword)
        return bool(value.value) if isinstance(value, Constant) else None

    def _parts(self, node: ast.expr, frame: Frame) -> Value:
        for each in ast.iter_child_nodes(node):
            if isinstance(each, ast.expr):
                self.evaluate(each, frame)
        return UNKNOWN

    def _Constant(self, node: ast.Constant, frame: Frame) -> Value:
        return Constant(value=node.value)

    def _Name(self, node: ast.Name, frame: Frame) -> Value:
        name = node.id
        holder = frame.scope.holder_of(name)
        if holder is None:
            starred = (f"{each}.{name}" for each in self.starred_modules)
            return _BUILTINS.get(name) or next(
                (Named(name=each) for each in starred if each in TRANSFORMS), UNKNOWN
            )
        value = holder.bindings[name].value
        if holder.level == 0 and frame.context.level:
            if not isinstance(value, _FIXED_IN_A_TRACE):
                frame.summary.reads.setdefault((holder, name), node)
            return UNKNOWN if type(value) is Value else value
        return value

    def _Attribute(self, node: ast.Attribute, frame: Frame) -> Value:
        return self.attribute_of(self.evaluate(node.value, frame), node.attr, frame)

    def attribute_of(self, base: Value, name: str, frame: Frame) -> Value:
        if base is UNKNOWN:
            return base
        if isinstance(base, Named):
            return Named(name=f"{base.name}.{name}")
        if isinstance(base, values.Instance):
            return self.member_of(base, name, frame)
        if isinstance(base, values.Type):
            return base.of.member(name) or UNKNOWN
        if isinstance(base, values.Record) and not name.startswith("_"):
            return derived(Form.TREE, [base])
        return library.attribute(base, name)

    def _Subscript(self, node: ast.Subscript, frame: Frame) -> Value:
        base = self.evaluate(node.value, frame)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        indices = [self.evaluate(each, frame) for each in parts]
        for part, index in zip(parts, indices, strict=True):
            if index.abstract:
                for hook in self.on_index:
                    hook(frame, part, base, index)
        if any(each.ragged for each in indices):
            return Value(ragged=True)
        if isinstance(base, Container):
            if isinstance(node.slice, ast.Slice):
                return replace(base, items=None, level=None)
            at = indices[0].value if isinstance(indices[0], Constant) else None
            if base.items and isinstance(at, int) and -len(base.items) <= at < len(base.items):
                return base.items[at]
            return base.element
        if any(each.is_abstract for each in indices) and not base.form:
            return derived(Form.ARRAY, [base, *indices])
        return derived(base.form, [base])

    def _Slice(self, node: ast.Slice, frame: Frame) -> Value:
        bounds = [
            self.evaluate(each, frame) if each else UNKNOWN for each in (node.lower, node.upper, node.step)
        ]
        is_fixed = [each is None or isinstance(each, ast.Constant) for each in (node.lower, node.upper)]
        if (bounds[0].counts and is_fixed[1]) or (bounds[1].counts and is_fixed[0]):
            return Value(ragged=True)
        return derived(Form.ARRAY, [each for each in bounds if each.is_abstract])

    def _BinOp(self, node: ast.BinOp, frame: Frame) -> Value:
        return self.combine(self.evaluate(node.left, frame), node.op, self.evaluate(node.right, frame))

    def combine(self, left: Value, operator: ast.operator, right: Value) -> Value:
        pair = (left, right)
        if isinstance(left, Container) or isinstance(right, Container):
            known = [each for each in pair if isinstance(each, Container)]
            return container([each.element for each in known], level=known[0].level)
        if isinstance(left, Constant) and isinstance(left.value, str | bytes):
            return UNKNOWN
        if left.counts or right.counts:
            is_endless = isinstance(operator, ast.Add | ast.Sub | ast.Mult) and not (
                left.counts and right.counts
            )
            if is_endless and not (left.form or right.form):
                return Value(counts=True)
        form = max(left.form, right.form)
        if form == Form.MASK and isinstance(operator, ast.BitAnd | ast.BitOr | ast.BitXor):
            return derived(Form.MASK, pair)
        return derived(Form.ARRAY if form else Form.OPAQUE, pair)

    def _UnaryOp(self, node: ast.UnaryOp, frame: Frame) -> Value:
        if isinstance(node.op, ast.Not):
            truth = self.decide(node.operand, frame, "not")
            return UNKNOWN if truth is None else Constant(value=not truth)
        value = self.evaluate(node.operand, frame)
        if isinstance(value, Constant):
            is_negated = isinstance(node.op, ast.USub) and isinstance(value.value, int)
            return Constant(value=-value.value) if is_negated and isinstance(value.value, int) else UNKNOWN
        return derived(max(value.form, Form.ARRAY) if value.form else Form.OPAQUE, [value])

    def _Compare(self, node: ast.Compare, frame: Frame) -> Value:
        sides = [self.evaluate(each, frame) for each in (node.left, *node.comparators)]
        left, operator, right = sides[0], node.ops[0], sides[1]
        if isinstance(operator, ast.Is | ast.IsNot):
            if isinstance(left, Constant) and isinstance(right, Constant) and right.value is None:
                return Constant(value=(left.value is None) == isinstance(operator, ast.Is))
            return UNKNOWN
        if any(map(_is_no_number, sides[: 1 if isinstance(operator, ast.In | ast.NotIn) else None])):
            return UNKNOWN
        if isinstance(operator, ast.In | ast.NotIn):
            numbers = (
                isinstance(right, Container) and right.items and not any(map(_is_no_number, right.items))
            )
            self._truth(node, derived(Form.MASK, [left]) if numbers and left.form else UNKNOWN, frame, "in")
            return UNKNOWN
        value = derived(Form.MASK if any(each.form for each in sides) else Form.OPAQUE, sides)
        if len(sides) > 2:
            self._truth(node, value, frame, "a chained comparison")
            return UNKNOWN
        return replace(value, differentiated=False) if value.differentiated else value

    def _BoolOp(self, node: ast.BoolOp, frame: Frame) -> Value:
        for each in node.values[:-1]:
            self.decide(each, frame, "or" if isinstance(node.op, ast.Or) else "and")
        return derived(Form.OPAQUE, [self._in_branch(node.values[-1], frame)])

    def _IfExp(self, node: ast.IfExp, frame: Frame) -> Value:
        truth = self.decide(node.test, frame, "if")
        if truth is not None:
            return self._in_branch(node.body if truth else node.orelse, frame)
        return values.either(self._in_branch(node.body, frame), self._in_branch(node.orelse, frame))

    def _in_branch(self, node: ast.expr, frame: Frame) -> Value:
        outer = frame.branches
        frame.branches = (*outer, node)
        value = self.evaluate(node, frame)
        frame.branches = outer
        return value

    def _Tuple(self, node: ast.Tuple | ast.List | ast.Set, frame: Frame) -> Value:
        items = [self.evaluate(each, frame) for each in node.elts]
        is_exact = not any(isinstance(each, ast.Starred) for each in node.elts)
        return container(
            items, is_exact=is_exact, level=None if type(node) is ast.Tuple else frame.context.level
        )

    _List = _Set = _Tuple

    def _Dict(self, node: ast.Dict, frame: Frame) -> Value:
        for each in filter(None, node.keys):
            self.evaluate(each, frame)
        items = [self.evaluate(each, frame) for each in node.values]
        return container(items, level=frame.context.level, is_mapping=True)

    def _Starred(self, node: ast.Starred, frame: Frame) -> Value:
        return values.element_of(self.evaluate(node.value, frame))

    def _JoinedStr(self, node: ast.JoinedStr, frame: Frame) -> Value:
        parts = [
            self.evaluate(each.value, frame) for each in node.values if isinstance(each, ast.FormattedValue)
        ]
        return derived(Form.OPAQUE, filter(values.holds_tracer, parts))


def _is_no_number(value: Value) -> bool:
    if isinstance(value, Constant):
        return not isinstance(value.value, int | float | complex)
    return isinstance(value, Container)
