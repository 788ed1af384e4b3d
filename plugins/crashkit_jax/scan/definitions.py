"""Defines functions and classes, and analyses a function's body.

That happens once for each sort of arguments and context that it is called with, up to a limit.
"""

from __future__ import annotations

import ast
import functools
from collections import Counter, deque
from collections.abc import Sequence

from crashkit.abilities.scanner import Flaw
from crashkit_jax.scan import signatures, values
from crashkit_jax.scan.frames import Binding, Check, Context, Frame, Scope, Summary
from crashkit_jax.scan.loops import Loops
from crashkit_jax.scan.transforms import Arguments
from crashkit_jax.scan.values import UNKNOWN, Form, Function, Instance, Partial, Transformed, Value

_MAX_DEPTH = 10
_MAX_ANALYSES = 16
_MODULES = {"flax.linen.Module", "flax.nnx.Module", "equinox.Module", "haiku.Module"}


class Definitions(Loops):
    def __init__(self, checks: Sequence[Check]) -> None:
        super().__init__(checks)
        self._flaws: list[Flaw] = []
        self._summaries: dict[object, Summary] = {}
        self._analyses: Counter[ast.AST] = Counter()
        self._depth = 0
        self._defined: deque[Function] = deque()

    def _analyse_alone(self, function: Function) -> None:
        given, owner = signatures.made_up(function), function.owner
        if owner and getattr(function.node, "name", "") == "__call__" and owner.foreign_bases() & _MODULES:
            for index in range(1, len(given.positional)):  # Any input after the first may be a switch.
                given.positional[index] = Value(abstract=True, form=Form.TREE if index == 1 else Form.OPAQUE)
            self._analyse(function, given, Context(level=1, via="module", is_staged=True, is_presumed=True))
        if not self._analyses[function.node]:
            given.rest = UNKNOWN
            self._analyse(function, given, Context(level=function.scope.level))

    def _analyse(self, function: Function, given: Arguments, context: Context) -> Summary:
        bound = signatures.bind(function, given, is_traced=context.level > 0)
        key = (function, context, *bound.values())
        if (known := self._summaries.get(key)) is not None:
            return known
        node = function.node
        if self._depth >= _MAX_DEPTH or self._analyses[node] >= _MAX_ANALYSES:
            return Summary()
        self._analyses[node] += 1
        self._summaries[key] = Summary()  # For a recursive call.
        is_test = function.scope.is_test or getattr(node, "name", "").startswith("test")
        frame = Frame(Scope(function.scope, context.level, is_test), context, self._flaws, node)
        for name, value in bound.items():
            frame.scope.bindings[name] = Binding(value, identity := object())
            frame.parameters[identity] = name
        self._depth += 1
        if isinstance(node, ast.Lambda):
            self.give(node.body, frame)
        else:
            self.execute(node.body, frame)
        self._depth -= 1
        frame.summary.result = functools.reduce(values.either, frame.returned or [UNKNOWN])
        self._summaries[key] = frame.summary
        return frame.summary

    def _Lambda(self, node: values.Definition, frame: Frame) -> Value:
        scope = frame.scope
        outer = scope.parent if scope.owner and scope.parent else scope
        function = Function(node=node, scope=outer, owner=scope.owner, loop=frame.loop)
        self._defined.append(function)
        return function

    def _ClassDef(self, node: ast.ClassDef, frame: Frame) -> None:
        owner = values.Class([self.evaluate(each, frame) for each in node.bases])
        scope = Scope(frame.scope, frame.scope.level, frame.scope.is_test, owner)
        self.execute(node.body, Frame(scope, frame.context, self._flaws))
        owner.members.update((name, each.value) for name, each in scope.bindings.items())
        frame.scope.bind(node.name, Binding(values.Type(of=owner), object()))

    def member_of(self, instance: Instance, name: str, frame: Frame) -> Value:
        member = instance.of.member(name)
        if isinstance(member, Function | Transformed):
            return Partial(function=member, positional=(instance,))
        if isinstance(member, Partial):
            return member
        setup = instance.of.member("__init__")
        if isinstance(setup, Function) and not self._analyses[setup.node]:
            self._analyse_alone(setup)
        return self.field_of(instance, name)
