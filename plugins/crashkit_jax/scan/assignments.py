"""Binds names, and notices changes to what outlives a trace."""

from __future__ import annotations

import ast

from msgspec.structs import replace

from crashkit_jax.scan import values
from crashkit_jax.scan.expressions import Expressions
from crashkit_jax.scan.frames import Binding, Frame, Scope, Write
from crashkit_jax.scan.values import UNKNOWN, Constant, Container, Form, Instance, Named, Value, derived

_KEPT_IN_FIELDS = (Container, values.Transformed, values.Partial)


class Assignments(Expressions):
    def assign(
        self,
        target: ast.expr,
        value: Value,
        frame: Frame,
        source: ast.expr | None = None,
        *,
        adds: bool = False,
    ) -> None:
        if isinstance(target, ast.Name):
            self._assign_name(target, value, frame, source, adds)
        elif isinstance(target, ast.Tuple | ast.List):
            items = value.items if isinstance(value, Container) else None
            if items is None or len(items) != len(target.elts):
                items = (values.element_of(value),) * len(target.elts)
            for each, item in zip(target.elts, items, strict=True):
                self.assign(each, item, frame)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, values.container([value]), frame)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            base = self.evaluate(target.value, frame)
            if isinstance(target, ast.Subscript):
                self.evaluate(target.slice, frame)
            elif (
                isinstance(base, Instance) and frame.context.level == 0 and isinstance(value, _KEPT_IN_FIELDS)
            ):
                base.of.fields.setdefault(target.attr, value)
            self.change(target, target.value, base, value, frame, adds=adds)

    def change(
        self, node: ast.expr, owner: ast.expr, base: Value, value: Value, frame: Frame, *, adds: bool
    ) -> None:
        """`value` is stored in `base`, which the expression `owner` gave."""
        if isinstance(base, Container):
            level = base.level
        else:
            level = base.level if isinstance(base, Instance) and not base.of.foreign_bases() else None
        if level is not None and level < frame.context.level:
            self._write(Write(node, owner if isinstance(node, ast.Call) else node, value, adds), frame)
        while isinstance(owner, ast.Attribute | ast.Subscript):
            owner, base = owner.value, UNKNOWN
        if isinstance(owner, ast.Name) and (old := frame.scope.bindings.get(owner.id)):
            new = old.value
            if isinstance(base, Container):
                parts = [value] if base.element is UNKNOWN and not base.items else [base.element, value]
                new = values.container(parts, level=base.level, is_mapping=base.is_mapping)
            frame.scope.bind(owner.id, Binding(new, object()))

    def forget(self, scope: Scope, name: str, frame: Frame) -> None:
        """Another function has assigned the name."""
        if (old := scope.bindings.get(name)) is not None:
            scope.bind(name, Binding(UNKNOWN if isinstance(old.value, Constant) else old.value, object()))
        if scope is not frame.scope:
            frame.summary.rebinds.add((scope, name))

    def doubt(self, node: ast.expr, frame: Frame) -> None:
        """The program has asked what sort of thing this is, so it presumably treats tracers apart."""
        if isinstance(node, ast.Name) and (old := frame.scope.find(node.id)) and old.value.is_tracer:
            frame.scope.bind(node.id, old._replace(value=UNKNOWN))

    def _assign_name(
        self, target: ast.Name, value: Value, frame: Frame, source: ast.expr | None, adds: bool
    ) -> None:
        name, scope = target.id, frame.scope
        if name in frame.outer_names and scope.parent is not None:
            holder = scope.parent.holder_of(name)
            if (holder.level if holder else 0) < frame.context.level:
                self._write(Write(target, target, value, adds), frame)
            if holder is not None:
                self.forget(holder, name, frame)
            return
        alias = scope.find(source.id) if isinstance(source, ast.Name) else None
        scope.bind(name, Binding(value, alias.identity if alias else object(), source))

    def _write(self, write: Write, frame: Frame) -> None:
        if not frame.context.is_presumed:
            for hook in self.on_write:
                hook(frame, write)

    def _Assign(self, node: ast.Assign, frame: Frame) -> None:
        value = self.evaluate(node.value, frame)
        for target in node.targets:
            self.assign(target, value, frame, node.value)

    def _AnnAssign(self, node: ast.AnnAssign, frame: Frame) -> None:
        if node.value is not None:
            self.assign(node.target, self.evaluate(node.value, frame), frame, node.value)

    def _AugAssign(self, node: ast.AugAssign, frame: Frame) -> None:
        value = self.combine(self.evaluate(node.target, frame), node.op, self.evaluate(node.value, frame))
        self.assign(node.target, value, frame, adds=True)

    def _NamedExpr(self, node: ast.NamedExpr, frame: Frame) -> Value:
        value = self.evaluate(node.value, frame)
        self.assign(node.target, value, frame, node.value)
        return value

    def _Global(self, node: ast.Global | ast.Nonlocal, frame: Frame) -> None:
        frame.outer_names.update(node.names)

    _Nonlocal = _Global

    def _Import(self, node: ast.Import, frame: Frame) -> None:
        for each in node.names:
            top = each.name.partition(".")[0]
            frame.scope.bind(
                each.asname or top, Binding(Named(name=each.name if each.asname else top), object())
            )

    def _ImportFrom(self, node: ast.ImportFrom, frame: Frame) -> None:
        module = "." * node.level + (node.module or "")
        for each in node.names:
            if each.name == "*":
                self.starred_modules.append(module)
            else:
                frame.scope.bind(
                    each.asname or each.name, Binding(Named(name=f"{module}.{each.name}"), object())
                )

    def field_of(self, instance: Instance, name: str) -> Value:
        found = next((each.fields[name] for each in instance.of.lineage() if name in each.fields), None)
        if isinstance(found, Container):
            is_plain = found.level is not None and not instance.of.foreign_bases()
            return replace(found, items=None, level=instance.level if is_plain else None)
        return found or derived(Form.OPAQUE, [instance])
