from __future__ import annotations

import ast
import re

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, Mark, Rounds, quote, recent
from crashkit_jax.scan.signatures import open_names
from crashkit_jax.scan.values import Instance, innermost

_NOT_SPENDING = {"key", "PRNGKey", "fold_in", "key_data", "wrap_key_data", "key_impl", "key_dtype", "clone"}
_KEY_FIELD = re.compile(r"(?i)(?!.*(?:next|new|fresh)).*(?:key|rng)")


class KeyReuse(Check):
    rule = Rule(
        code="JAX301",
        name="key-reuse",
        summary="A random key that is used twice",
        fix="Give each use a key of its own, from jax.random.split or jax.random.fold_in.",
        is_error=False,
    )

    def call(self, frame: Frame, call: Call) -> None:
        if call.name.startswith("jax.random.") and call.name.removeprefix("jax.random.") not in _NOT_SPENDING:
            if found := call.argument(0, "key"):
                self._spend(frame, call, found[0])
        elif call.summary is not None:
            names = open_names(call.callee) if call.summary.spent else []
            for name in sorted(call.summary.spent):
                if found := call.argument(names.index(name) if name in names else len(call.positional), name):
                    self._spend(frame, call, found[0])
            for (scope, name), node in tuple(call.summary.spent_outside.items()):
                if frame.scope.holder_of(name) is scope and (frame.loops or frame.definition):
                    self._spend(frame, call, node)

    def result(self, frame: Frame, node: ast.expr) -> None:
        """A `lax` loop hands what its body returns to the next step."""
        loop = frame.context.entry.rpartition(".")[2]
        if not frame.marks or loop not in ("scan", "fori_loop", "while_loop"):
            return
        carry = node.elts[0] if isinstance(node, ast.Tuple) and node.elts and loop == "scan" else node
        for each in carry.elts if isinstance(carry, ast.Tuple) else [carry]:
            place = _place(each, frame)
            if earlier := next((mark for mark in recent(frame.marks) if mark.subject == place), None):
                message = (
                    f"the key {quote(each)} is carried on unchanged, so each step draws the same numbers"
                )
                frame.report(self.flaw(earlier.node, message))

    def _spend(self, frame: Frame, call: Call, key: ast.expr) -> None:
        place = (_seeded(key, frame) if call.summary is None else None) or _place(key, frame)
        if place is None:
            return
        if isinstance(key, ast.Name) and not frame.branches:
            holder = frame.scope.holder_of(key.id)
            if place[0] in frame.parameters:
                frame.summary.spent.add(frame.parameters[place[0]])
            elif holder is not None and holder is not frame.scope:
                frame.summary.spent_outside[holder, key.id] = key
        mark = Mark(place, call.node, frame.branches, innermost(call.callee) if call.summary else None)
        earlier = next(
            (each for each in recent(frame.marks) if each.subject == place and _meet(each, mark)), None
        )
        if _is_from_outside_the_loop(key, frame) or (earlier and earlier.node is call.node):
            is_comparison = (
                call.summary and frame.loop and frame.loop.rounds in (Rounds.NUMBERS, Rounds.CASES)
            )
            if frame.is_unconditional and not is_comparison:
                frame.report(
                    self.flaw(call.node, f"the key {quote(key)} is the same at every step of the loop")
                )
        elif earlier is None:
            frame.marks.append(mark)
        elif not _is_repeated_on_purpose(earlier, mark):
            frame.report(
                self.flaw(call.node, f"the key {quote(key)} was used already, on line {earlier.node.lineno}")
            )


def _place(node: ast.expr, frame: Frame) -> tuple[object, ...] | None:
    """Equal for two expressions that are sure to give the same key."""
    if isinstance(node, ast.Name):
        binding = frame.scope.find(node.id)
        return (binding.identity,) if binding else None
    if isinstance(node, ast.Constant):
        return (node.value,)
    if isinstance(node, ast.Subscript):
        base, index = _place(node.value, frame), _place(node.slice, frame)
        return (*base, index) if base and index else None
    if isinstance(node, ast.Attribute) and _KEY_FIELD.match(node.attr) and isinstance(node.value, ast.Name):
        owner = frame.scope.find(node.value.id)
        is_property = owner and isinstance(owner.value, Instance) and owner.value.of.member(node.attr)
        return (owner.identity, node.attr) if owner and not is_property else None
    return None


def _seeded(key: ast.expr, frame: Frame) -> tuple[object, ...] | None:
    """A key that each step makes anew from the same seed."""
    binding = frame.scope.bindings.get(key.id) if isinstance(key, ast.Name) else None
    is_stepping = frame.loop is not None and frame.loop.rounds in (Rounds.STEPS, Rounds.FEW_STEPS)
    match binding.source if binding else key:
        case ast.Call(ast.Attribute(attr="key" | "PRNGKey"), [ast.Constant()]) as made:
            assigned = {name for name, _ in frame.scope.log[frame.loop.start :]} if frame.loop else set()
            is_inside = not isinstance(key, ast.Name) or key.id in assigned
            return (made,) if is_inside and (is_stepping or frame.context.loop_level) else None
    return None


def _meet(first: Mark, second: Mark) -> bool:
    """Uses under separate conditions may exclude each other."""
    return all(one == other for one, other in zip(first.branches, second.branches, strict=False))


def _is_from_outside_the_loop(key: ast.expr, frame: Frame) -> bool:
    holders = (frame.scope.holder_of(each.id) for each in ast.walk(key) if isinstance(each, ast.Name))
    return frame.context.loop_level > 0 and all(
        each and each.level < frame.context.loop_level for each in holders
    )


def _is_repeated_on_purpose(first: Mark, second: Mark) -> bool:
    """One function on the same arguments, as when comparing it with its jitted self."""
    written = [[ast.dump(each) for each in getattr(mark.node, "args", ())] for mark in (first, second)]
    return first.detail is not None and first.detail == second.detail and written[0] == written[1]
