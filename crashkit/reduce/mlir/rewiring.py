"""Finds a value to stand in for one that is about to go."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property

from crashkit.reduce.mlir.edits import open_functions, rewrite, with_interface
from crashkit.reduce.mlir.ir import Block, Op, Value, new_id, walk
from crashkit.reduce.mlir.module import Module

_NUMBER = re.compile(r"(?:tensor<(?:\d+x)*)?(?P<element>complex<\w+>|[su]?i\d+|index|b?f\d+\w*)>?")
_MAX_ANCESTORS = 64


class Rewiring:
    """One edit in the making: the operations to replace, and the values to use instead of theirs."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.ops: dict[int, Sequence[Op]] = {}
        self.values: dict[Value, Value] = {}
        self._arguments: dict[int, list[Value]] = {}

    def remove(self, op: Op) -> bool:
        """False, and nothing changes, if a result is used and nothing can stand in for it."""
        used = [each for each in op.results if self.module.uses[each]]
        found = {each: self.existing(op, each) for each in used}
        missing = [each for each in used if found[each] is None]
        function = self._open_function_around.get(op.id)
        as_arguments = [each for each in missing if function is not None and each.is_tensor]
        constants = [self.constant(each) for each in missing if each not in as_arguments]
        if None in constants or (constants and op.name.endswith(".constant")):
            return False
        self.ops[op.id] = [each for each in constants if each]
        self.values.update({old: new for old, new in found.items() if new})
        if function is not None:
            self._arguments.setdefault(function, []).extend(as_arguments)
        return True

    def existing(self, op: Op, result: Value) -> Value | None:
        """An operand, an ancestor or an earlier value of the result's type. All of these dominate its uses."""
        alike = [each for each in op.operands if each.type == result.type]
        position = [each for each in op.results if each.type == result.type].index(result)
        if result.is_opaque:  # The nth in is the nth out, so that what is used once stays so.
            if alike:
                return alike[position] if position < len(alike) else None
            return None if result.type in self._threaded else self._twin(op, result)
        if alike:
            return alike[min(position, len(alike) - 1)]
        for candidates in (self._ancestors(op), self._earlier(op)):
            if found := next((each for each in candidates if each.type == result.type), None):
                return found
        return None

    def constant(self, value: Value) -> Op | None:
        """An operation that defines `value` as ones, if it is a number or an array of numbers."""
        number = _NUMBER.fullmatch(value.type)
        if number is None or (not value.is_tensor and "complex" in value.type):
            return None
        element = number["element"]
        one = "(1.0, 0.0)" if "complex" in element else "1.0" if "f" in element else "1"
        literal = f"dense<{one}>" if value.is_tensor else one
        name = self._array_constant if value.is_tensor else "arith.constant"
        return Op(new_id(), name, results=(value,), properties=(("value", f"{literal} : {value.type}"),))

    def apply(self) -> Op:
        root = rewrite(self.module.root, self.ops, self.values)
        extended = {
            op.id: [
                with_interface(
                    op, (*op.entry.arguments, *added), op.entry.ops[:-1], op.entry.ops[-1].operands
                )
            ]
            for op in walk(root)
            if (added := self._arguments.get(op.id))
        }
        return rewrite(root, extended) if extended else root

    def _ancestors(self, op: Op) -> Iterator[Value]:
        queue = deque(op.operands)
        for _ in range(_MAX_ANCESTORS):
            if not queue:
                return
            yield (value := queue.popleft())
            if value in self._definitions:
                queue.extend(self._definitions[value].operands)

    def _earlier(self, op: Op) -> Iterator[Value]:
        block, index = self._places[op.id]
        yield from block.arguments
        for each in block.ops[max(0, index - _MAX_ANCESTORS) : index]:
            if each.id not in self.ops:
                yield from each.results

    def _twin(self, op: Op, result: Value) -> Value | None:
        """The like result of an earlier operation of the same name."""
        block, index = self._places[op.id]
        twins = (each for each in block.ops[:index] if each.name == op.name)
        return next((value for twin in twins for value in twin.results if value.type == result.type), None)

    @cached_property
    def _threaded(self) -> set[str]:
        """Opaque types that some operation takes and gives back: each such value is meant to be used once."""
        return {
            result.type
            for op in self.module.ops
            for result in op.results
            if result.is_opaque and any(each.type == result.type for each in op.operands)
        }

    @cached_property
    def _definitions(self) -> dict[Value, Op]:
        return {value: op for op in self.module.ops for value in op.results}

    @cached_property
    def _places(self) -> dict[int, tuple[Block, int]]:
        blocks = (block for op in self.module.ops if op.regions for block in op.blocks)
        return {op.id: (block, index) for block in blocks for index, op in enumerate(block.ops)}

    @cached_property
    def _open_function_around(self) -> dict[int, int]:
        """Not for operations in regions, which may be unable to see the function's arguments."""
        return {op.id: function.id for function in open_functions(self.module) for op in function.entry.ops}

    @cached_property
    def _array_constant(self) -> str:
        """The module's own way to write one: its constant operation, or that of its commonest dialect on arrays."""
        on_arrays = [op.name for op in self.module.ops if op.results and op.results[0].is_tensor]
        own = next((name for name in on_arrays if name.endswith(".constant")), None)
        hlo = next(
            (name.partition(".")[0] for name in on_arrays if name.startswith(("stablehlo.", "mhlo."))), None
        )
        return own or f"{hlo or 'arith'}.constant"
