"""Follows calls and transformations within one file.

After the module come the transformed functions that the file never calls, and last those that nothing has reached.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from crashkit.abilities.scanner import Flaw
from crashkit_jax.scan import library, signatures, transforms, values
from crashkit_jax.scan.definitions import Definitions
from crashkit_jax.scan.frames import Binding, Call, Check, Context, Frame, Rounds, Scope, Summary
from crashkit_jax.scan.transforms import TRANSFORMS, Arguments
from crashkit_jax.scan.values import (
    UNKNOWN,
    Container,
    Form,
    Function,
    Instance,
    Named,
    Partial,
    Transformed,
    Value,
)

_MAX_WRAPPERS = 64
_PARTIAL = {"functools.partial", "functools.partialmethod", "jax.tree_util.Partial", "staticmethod"}
_UNCHANGED = {"jax.named_call", "flax.linen.compact", "identity"}
_TREE_MAPS = {"jax.tree.map", "jax.tree_util.tree_map", "jax.tree_map"}
_ADDING = {"append", "extend", "insert", "add", "update", "setdefault", "appendleft"}
_ASKING = re.compile(r"^(?:isinstance|type|hasattr|callable)$|(?i:tracer|concrete|isscalar)")


class Interpreter(Definitions):
    def __init__(self, checks: Sequence[Check]) -> None:
        super().__init__(checks)
        self._wrapped: list[tuple[Transformed, Context]] = []
        self._called: set[tuple[ast.expr, Value]] = set()

    def run(self, module: ast.Module) -> list[Flaw]:
        frame = Frame(Scope(None), Context(), self._flaws)
        self.execute(module.body, frame)
        while self._wrapped or self._defined:
            if self._wrapped:
                wrapped, context = self._wrapped.pop()
                if (wrapped.node, wrapped.function) not in self._called:
                    self._apply(
                        wrapped, signatures.made_up(wrapped), Frame(frame.scope, context, self._flaws)
                    )
            else:
                self._analyse_alone(self._defined.popleft())
        return self._flaws

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef, frame: Frame) -> None:
        value = self._Lambda(node, frame)
        for each in reversed(node.decorator_list):
            value = self._invoke(self.evaluate(each, frame), Arguments([value]), each, frame)[0] or UNKNOWN
        frame.scope.bind(node.name, Binding(value, object()))

    _AsyncFunctionDef = _FunctionDef

    def _Call(self, node: ast.Call, frame: Frame) -> Value:
        receiver, method = UNKNOWN, ""
        if isinstance(node.func, ast.Attribute):
            receiver, method = self.evaluate(node.func.value, frame), node.func.attr
            callee = self.attribute_of(receiver, method, frame)
        else:
            callee = self.evaluate(node.func, frame)
        given, written = self._arguments(node, frame)
        if callee is UNKNOWN and receiver is UNKNOWN and frame.context.level == frame.scope.level == 0:
            return UNKNOWN  # Most calls in most files, and no rule has anything to say about them.
        name = callee.name if isinstance(callee, Named) else ""
        call = Call(node, callee, name, receiver, method, written, given.keywords)
        result, call.summary = self._invoke(callee, given, node, frame)
        for hook in self.on_call:
            hook(frame, call)
        self._side_effects(call, frame)
        if result is None:
            result = library.result(call, frame.context)
            if result.computed and name.startswith(library.ARRAY_MODULES) and frame.loop:
                frame.loop.computes |= frame.loop.rounds == Rounds.STEPS
        return result

    def _arguments(self, node: ast.Call, frame: Frame) -> tuple[Arguments, list[Value]]:
        """As the callee gets them, and one value for each positional expression."""
        given, written = Arguments(), []
        for each in node.args:
            if isinstance(each, ast.Starred):
                spread = self.evaluate(each.value, frame)
                written.append(values.element_of(spread))
                if isinstance(spread, Container) and spread.items is not None and given.rest is None:
                    given.positional += spread.items
                else:
                    given.rest = written[-1] if each is node.args[-1] and given.rest is None else UNKNOWN
            else:
                written.append(self.evaluate(each, frame))
                given.positional += written[-1:] if given.rest is None else []
        for keyword in node.keywords:
            given.keywords[keyword.arg or transforms.UNSEEN_OPTIONS] = self.evaluate(keyword.value, frame)
            if keyword.arg is None and given.rest is None:
                given.rest = UNKNOWN
        return given, written

    def _side_effects(self, call: Call, frame: Frame) -> None:
        node = call.node
        if isinstance(node.func, ast.Attribute):
            if isinstance(call.receiver, Container) and call.method in _ADDING and call.positional:
                self.change(node, node.func.value, call.receiver, call.positional[-1], frame, adds=True)
            elif isinstance(call.receiver, Instance):
                self.change(node, node.func.value, UNKNOWN, UNKNOWN, frame, adds=False)
        if node.args and call.positional[0].is_tracer and _asks_what_it_is(call):
            self.doubt(node.args[0], frame)

    def _invoke(
        self, callee: Value, given: Arguments, node: ast.expr, frame: Frame
    ) -> tuple[Value | None, Summary | None]:
        """The result is None where it is for the library to tell."""
        if isinstance(callee, Partial) and isinstance(callee.function, Named):
            result, _ = self._invoke(callee.function, _with_partial(callee, given), node, frame)
            return result or UNKNOWN, None
        if isinstance(callee, Named):
            return self._invoke_named(callee.name, given, node, frame), None
        if isinstance(callee, values.Type):
            return Instance(of=callee.of, level=frame.context.level), None
        if not isinstance(callee, Function | Partial | Transformed | Instance):
            return None, None
        result, summary = self._apply(callee, given, frame)
        if frame.context.level == 0 and (values.jit_in(callee) or (summary and summary.computes)):
            (frame.loop or frame.summary).computes = True
        if summary is not None:
            if frame.context.level:
                frame.summary.reads.update(summary.reads)
            for scope, name in tuple(summary.rebinds):
                self.forget(scope, name, frame)
            for flaw, needs_heat in tuple(summary.costs.items()):
                frame.report_if_repeated(flaw, needs_heat=needs_heat)
        return result, summary

    def _apply(self, callee: Value, given: Arguments, frame: Frame) -> tuple[Value, Summary | None]:
        context, wrappers = frame.context._replace(entry=""), []
        for _ in range(_MAX_WRAPPERS):
            if isinstance(callee, Partial):
                given, callee = _with_partial(callee, given), callee.function
            elif isinstance(callee, Transformed):
                self._called.add((callee.node, callee.function))
                wrappers.append((callee.transform, given, context))
                context = transforms.entered(callee.transform, context)
                given = transforms.traced(callee, given, signatures.open_names(callee), context.level)
                callee = callee.function
            elif isinstance(callee, Instance):
                callee = self.member_of(callee, "__call__", frame)
            else:
                break
        summary = self._analyse(callee, given, context) if isinstance(callee, Function) else None
        result = summary.result if summary else values.derived(Form.OPAQUE, given.positional)
        for transform, outer_given, outer_context in reversed(wrappers):
            result = transforms.result_of(transform, outer_given, result, outer_context)
        return result, summary

    def _invoke_named(self, name: str, given: Arguments, node: ast.expr, frame: Frame) -> Value | None:
        first, keywords = given.positional[:1], tuple(given.keywords.items())
        if name in _PARTIAL and first:
            if given.rest is not None and not isinstance(first[0], Named):
                return UNKNOWN
            return Partial(function=first[0], positional=tuple(given.positional[1:]), keywords=keywords)
        if name in _UNCHANGED and first:
            return first[0]
        if name == "functools.wraps":
            return Named(name="identity")
        if name in _TREE_MAPS and first:
            trees = [values.element_of(each) for each in given.positional[1:]]
            is_plain = "is_leaf" not in given.keywords
            leaves = [
                values.derived(Form.ARRAY if each.form and is_plain else Form.OPAQUE, [each])
                for each in trees
            ]
            leaf = self._invoke(first[0], Arguments(leaves, rest=given.rest), node, frame)[0] or UNKNOWN
            return values.derived(Form.TREE if leaf.form else Form.OPAQUE, [leaf])
        transform = TRANSFORMS.get(name)
        if transform is None:
            return None
        if transform.functions:
            return self._control_flow(transform, given, node, frame)
        function = first[0] if first else given.keywords.get("fun")
        if function is None:
            return Partial(function=Named(name=name), keywords=keywords)
        options = (*zip(transform.options, given.positional[1:], strict=False), *keywords)
        wrapped = Transformed(
            function=function,
            transform=transform,
            node=node,
            options=options,
            made=values.Origin(frame.scope, frame.loop) if frame.is_unconditional else None,
        )
        self._wrapped.append((wrapped, frame.context))
        return wrapped

    def _control_flow(
        self, transform: transforms.Transform, given: Arguments, node: ast.expr, frame: Frame
    ) -> Value:
        for index, name in transform.functions:
            found = next(iter(given.positional[index:]), given.keywords.get(name, UNKNOWN))
            for each in (found.items or ()) if isinstance(found, Container) else [found]:
                body = Transformed(function=each, transform=transform, node=node)
                summary = self._apply(body, signatures.made_up(body), frame)[1]
                if summary is not None and frame.context.level:
                    frame.summary.reads.update(summary.reads)
        if transform.differentiates:
            return values.derived(Form.OPAQUE, given.positional)
        return transforms.result_of(transform, given, UNKNOWN, frame.context)


def _asks_what_it_is(call: Call) -> bool:
    """A tracer is an array too, so to ask that tells nothing apart."""
    about = [ast.unparse(each) for each in call.node.args[1:2]] if call.name == "isinstance" else []
    if about and about[0] in ("jax.Array", "jnp.ndarray", "Array"):
        return False
    return _ASKING.search(call.name or call.method or getattr(call.node.func, "id", "")) is not None


def _with_partial(partial: Partial, given: Arguments) -> Arguments:
    return Arguments(
        [*partial.positional, *given.positional], {**dict(partial.keywords), **given.keywords}, given.rest
    )
