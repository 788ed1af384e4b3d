"""Follows control flow through each arm of a branch, and joins what they leave."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from crashkit_jax.scan import values
from crashkit_jax.scan.assignments import Assignments
from crashkit_jax.scan.frames import Binding, Frame
from crashkit_jax.scan.values import UNKNOWN, Constant, Named

_JAX_ERROR = re.compile(r"Tracer|Concret|KeyReuse")
_ANY_ERROR = re.compile(r"\b(?:TypeError|Exception|BaseException)\b")
_EXPECTING = re.compile(r"raises|assertRaises")
_EAGER = ("jax.ensure_compile_time_eval", "jax.core.eval_context")


class Statements(Assignments):
    def execute(self, block: Sequence[ast.stmt], frame: Frame) -> None:
        for node in block:
            if handler := self.handlers.get(type(node)):
                handler(node, frame)
                if frame.is_over:
                    return

    def give(self, node: ast.expr | None, frame: Frame) -> None:
        frame.returned.append(self.evaluate(node, frame) if node else Constant(value=None))
        for hook in self.on_result if node else ():
            hook(frame, node)
        frame.is_over = True

    def _Expr(self, node: ast.Expr, frame: Frame) -> None:
        self.evaluate(node.value, frame)

    def _Return(self, node: ast.Return, frame: Frame) -> None:
        self.give(node.value, frame)

    def _Raise(self, node: ast.Raise | ast.Break, frame: Frame) -> None:
        frame.is_over = True

    _Break = _Raise

    def _Continue(self, node: ast.Continue, frame: Frame) -> None:
        frame.is_over = True
        if frame.loops:
            frame.loops[-1].is_guarded = True

    def _Assert(self, node: ast.Assert, frame: Frame) -> None:
        self._condition(node.test, frame, "assert")

    def _condition(self, node: ast.expr, frame: Frame, keyword: str) -> bool | None:
        frame.is_deciding = True
        truth = self.decide(node, frame, keyword)
        frame.is_deciding = False
        return truth

    def _If(self, node: ast.If, frame: Frame) -> None:
        truth = self._condition(node.test, frame, "if")
        self._one_of(
            [node.body, node.orelse] if truth is None else [node.body if truth else node.orelse], frame
        )

    def _Match(self, node: ast.Match, frame: Frame) -> None:
        subject = self.evaluate(node.subject, frame)
        patterns = [each for case in node.cases for each in ast.walk(case.pattern)]
        if all(not isinstance(case.pattern, ast.MatchClass) for case in node.cases):
            first = node.cases[0].pattern
            if isinstance(first, ast.MatchValue) and isinstance(getattr(first.value, "value", None), int):
                self._truth(node.subject, values.derived(subject.form, [subject]), frame, "match")
        else:
            self.doubt(node.subject, frame)
        for name in filter(None, (getattr(each, "name", None) for each in patterns)):
            frame.scope.bind(name, Binding(UNKNOWN, object()))
        self._one_of([*(case.body for case in node.cases), []], frame)

    def _one_of(self, arms: Sequence[Sequence[ast.stmt]], frame: Frame) -> None:
        scope, outer = frame.scope, frame.branches
        endings: list[dict[str, Binding]] = []
        for arm in arms:
            assignments, marks = len(scope.log), len(frame.marks)
            frame.branches = (*outer, id(arm))
            self.execute(arm, frame)
            assigned = scope.undo(assignments)
            if frame.is_over:
                del frame.marks[marks:]
            else:
                endings.append(assigned)
            frame.is_over = False
        frame.branches, frame.is_over = outer, not endings
        self._join(endings, frame)

    def _join(self, endings: Sequence[dict[str, Binding]], frame: Frame) -> None:
        scope = frame.scope
        for name in dict.fromkeys(name for each in endings for name in each):
            joined, *others = filter(None, (each.get(name) or scope.bindings.get(name) for each in endings))
            for other in others:
                is_doubted = other.identity is joined.identity and other.value != joined.value
                value = UNKNOWN if is_doubted else values.either(joined.value, other.value)
                joined = Binding(value, joined.identity if other.identity is joined.identity else object())
            scope.bind(name, joined)

    def _Try(self, node: ast.Try | ast.TryStar, frame: Frame) -> None:
        caught = " ".join(ast.unparse(each.type) if each.type else "Exception" for each in node.handlers)
        context, catches, start = frame.context, frame.catches_errors, len(frame.scope.log)
        frame.catches_errors |= _ANY_ERROR.search(caught) is not None
        if _JAX_ERROR.search(caught):
            frame.context = context._replace(expects_errors=True)
        self.execute([*node.body, *node.orelse], frame)
        frame.context, frame.catches_errors = context, catches
        is_over, assigned, marks = frame.is_over, frame.scope.undo(start), frame.marks
        frame.is_over, frame.marks = False, []
        if node.handlers:
            self._one_of([each.body for each in node.handlers], frame)
        frame.is_over, frame.marks = is_over and (frame.is_over or not node.handlers), marks
        for name, binding in () if is_over else assigned.items():
            is_settled = isinstance(binding.value, Constant) and node.handlers
            frame.scope.bind(name, binding._replace(value=UNKNOWN) if is_settled else binding)
        is_over, frame.is_over = frame.is_over, False
        self.execute(node.finalbody, frame)
        frame.is_over |= is_over

    _TryStar = _Try

    def _With(self, node: ast.With | ast.AsyncWith, frame: Frame) -> None:
        context = frame.context
        for item in node.items:
            self.evaluate(item.context_expr, frame)
            manager = item.context_expr.func if isinstance(item.context_expr, ast.Call) else None
            if isinstance(manager, ast.Attribute | ast.Name):
                named = self.evaluate(manager, frame) if frame.context.level else None
                if isinstance(named, Named) and named.name in _EAGER:
                    frame.context = frame.context._replace(is_staged=False)
                elif _EXPECTING.match(manager.id if isinstance(manager, ast.Name) else manager.attr):
                    frame.context = frame.context._replace(expects_errors=True)
            if item.optional_vars is not None:
                self.assign(item.optional_vars, UNKNOWN, frame)
        self.execute(node.body, frame)
        frame.context = context

    _AsyncWith = _With
