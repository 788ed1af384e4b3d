"""Shrinks arrays. An extent changes everywhere at once, so that the types which agreed still do."""

from __future__ import annotations

import re
from collections.abc import Mapping

from crashkit.reduce.engine import Problem
from crashkit.reduce.mlir.ir import Attributes, Block, Op, Value
from crashkit.reduce.mlir.module import SHAPE, Module, elements_of, shape_of

_HOLDS_EXTENTS = re.compile(r"^(?!.*[Ss]egment).*(size|limit|length|shape)", re.IGNORECASE)
_LISTED = re.compile(r'dense<(?:\[.*|".*)> : (tensor<.*)', re.DOTALL)
_SMALL = 8
_INTEGER = re.compile(r"(?<![\w.])\d+(?![\w.])")


def shrink_shapes(problem: Problem[Module]) -> None:
    """All extents together, and then each: to 1, to 2, or else by halves while it is large."""
    best = problem.best
    problem.first(_resized(best, dict.fromkeys(_extents(best), extent)) for extent in (1, 2))
    for extent in _extents(problem.best):
        while extent > 1:
            best = problem.best
            options = sorted({1, 2, extent // 2 if extent > _SMALL else 1} - {extent})
            taken = problem.first(_resized(best, {extent: each}) for each in options)
            extent = 0 if taken is None else options[taken]


def _extents(module: Module) -> list[int]:
    values = (each for op in module.ops for each in op.operands + op.results)
    return sorted({extent for each in values for extent in shape_of(each.type) if extent > 1}, reverse=True)


def _resized(module: Module, extents: Mapping[int, int]) -> Module | None:
    def numbers(text: str, pattern: str | re.Pattern[str]) -> str:
        return re.sub(pattern, lambda found: str(extents.get(int(found[0]), found[0])), text)

    def types(text: str) -> str:
        return SHAPE.sub(lambda found: found[1] + numbers(found[2], r"\d+"), text)

    def attribute(name: str, text: str) -> str:
        if (listed := _LISTED.fullmatch(text)) and types(listed[1]) != listed[1]:
            one = (
                "(1.0, 0.0)" if "complex" in listed[1] else "1.0" if re.search(r"xb?f\d", listed[1]) else "1"
            )
            return f"dense<{one}> : {types(listed[1])}"
        return types(numbers(text, _INTEGER) if _HOLDS_EXTENTS.match(name) else text)

    def entries(old: Attributes) -> Attributes:
        return tuple((name, text and attribute(name, text)) for name, text in old)

    def values(old: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple(Value(each.id, types(each.type)) for each in old)

    def block(old: Block) -> Block:
        return Block(old.label, values(old.arguments), tuple(map(operation, old.ops)))

    def operation(op: Op) -> Op:
        return op._replace(
            operands=values(op.operands),
            results=values(op.results),
            properties=entries(op.properties),
            attributes=entries(op.attributes),
            regions=tuple(tuple(map(block, region)) for region in op.regions),
        )

    resized = module.with_root(operation(module.root))
    return resized if all(map(_still_adds_up, module.ops, resized.ops)) else None


def _still_adds_up(old: Op, new: Op) -> bool:
    """Where a result had as many elements as its operands together, as in a reshape or a concatenation."""

    def adds_up(op: Op) -> bool:
        return sum(elements_of(each.type) for each in op.operands) == elements_of(op.results[0].type)

    return not (re.search("reshape|concat|_shape", old.name) and old.results and adds_up(old)) or adds_up(new)
