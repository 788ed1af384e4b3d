"""Goes through Python's loops and comprehensions, once or twice."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence

from crashkit_jax.scan import values
from crashkit_jax.scan.frames import Frame, Loop, Rounds
from crashkit_jax.scan.statements import Statements
from crashkit_jax.scan.values import UNKNOWN, Constant, Container, Form, Value

_FEW_ROUNDS = 5
_DICTIONARY_KEY = re.compile(r"^k$|key|name|path|field")

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Loops(Statements):
    def _For(self, node: ast.For | ast.AsyncFor, frame: Frame) -> None:
        self._iterate(node.target, node.iter, frame, lambda: self.execute(node.body, frame))
        self.execute(node.orelse, frame)
        frame.is_over = False

    _AsyncFor = _For

    def _While(self, node: ast.While, frame: Frame) -> None:
        def round_() -> None:
            self._condition(node.test, frame, "while")
            self.execute(node.body, frame)

        self._repeat(round_, frame, Rounds.STEPS)
        self.execute(node.orelse, frame)
        frame.is_over = False

    def _iterate(self, target: ast.expr, over: ast.expr, frame: Frame, body: Callable[[], None]) -> None:
        source = self.evaluate(over, frame)
        rounds = _rounds(over, source)
        if isinstance(source, Container):
            gives_keys = source.is_mapping
        else:  # A pytree may be a dictionary.
            is_named_so = isinstance(target, ast.Name) and _DICTIONARY_KEY.search(target.id) is not None
            gives_keys = source.form == Form.TREE and is_named_so
        element = UNKNOWN if gives_keys or rounds == Rounds.FEW_STEPS else values.element_of(source)

        def round_() -> None:
            self.assign(target, element, frame)
            body()

        self._repeat(round_, frame, rounds)

    def _repeat(self, round_: Callable[[], None], frame: Frame, rounds: Rounds) -> None:
        """The second round runs only if the first has left something, and not within another second round."""
        scope, outer, was_repeating, marks = frame.scope, frame.loops, frame.is_repeating, len(frame.marks)
        is_occasional = bool(outer) and not frame.is_unconditional
        loop = Loop(rounds, depth=len(frame.branches), start=len(scope.log))
        frame.loops = (*outer, loop)
        round_()
        is_tainted = any(
            old is not None and not old.value.abstract and scope.bindings[name].value.abstract
            for name, old in scope.log[loop.start :]
        )
        if not frame.is_over and not was_repeating and (is_tainted or len(frame.marks) > marks):
            frame.is_repeating, loop.is_guarded = True, False
            round_()
        assigned = scope.undo(loop.start)
        for name, binding in assigned.items():
            if binding.value.counts or binding.value.ragged:
                assigned[name] = binding._replace(value=UNKNOWN)
        self._join([{}, assigned], frame)
        frame.loops, frame.is_repeating, frame.is_over = outer, was_repeating, False

        is_hot = rounds in (Rounds.STEPS, Rounds.DATA) and not loop.is_outer and not is_occasional
        if loop.computes and rounds != Rounds.CASES:
            for flaw, needs_heat in loop.costs.items():
                if is_hot or not needs_heat:
                    frame.report(flaw)
        if (loop.computes or loop.is_outer) and outer and not is_occasional:
            outer[-1].is_outer = True

    def _ListComp(self, node: _Comprehension, frame: Frame) -> Value:
        results: list[Value] = []

        def nest(generators: Sequence[ast.comprehension]) -> None:
            def body() -> None:
                outer = frame.branches
                for each in generators[0].ifs:
                    self.decide(each, frame, "if")
                    frame.branches = (*frame.branches, each)
                nest(generators[1:])
                frame.branches = outer

            if generators:
                self._iterate(generators[0].target, generators[0].iter, frame, body)
            else:
                parts = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
                results.append([self.evaluate(each, frame) for each in parts][-1])

        start = len(frame.scope.log)
        nest(node.generators)
        own = {
            each.id
            for loop in node.generators
            for each in ast.walk(loop.target)
            if isinstance(each, ast.Name)
        }
        for name, binding in frame.scope.undo(start).items():
            if name not in own:
                frame.scope.bind(name, binding)
        return values.container(
            results[:1], level=frame.context.level, is_mapping=isinstance(node, ast.DictComp)
        )

    _SetComp = _GeneratorExp = _DictComp = _ListComp


def _rounds(over: ast.expr, source: Value) -> Rounds:
    if isinstance(source, Container) and source.items:
        are_numbers = all(
            isinstance(each, Constant) and isinstance(each.value, int | float) for each in source.items
        )
        return Rounds.NUMBERS if are_numbers else Rounds.CASES
    match over:
        case ast.Call(ast.Name("range"), [ast.Constant(int() as count)]) if count < _FEW_ROUNDS:
            return Rounds.FEW_STEPS
    return Rounds.STEPS if values.element_of(source).counts else Rounds.DATA
