"""MLIR as immutable trees. An edit shares all that it does not change, so a candidate is cheap."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

new_id = itertools.count().__next__

Attributes = tuple[tuple[str, str | None], ...]
"""Names and the text of their values. A unit attribute has none."""


class Value(NamedTuple):
    id: int
    type: str

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith("tensor<")

    @property
    def is_opaque(self) -> bool:
        """Of a dialect's own type, such as a qubit. It cannot be made up, and may have to be used once only."""
        return self.type.startswith("!")


class Block(NamedTuple):
    label: str
    arguments: tuple[Value, ...]
    ops: tuple[Op, ...]


Region = tuple[Block, ...]


class Op(NamedTuple):
    id: int
    """Kept through edits."""
    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    properties: Attributes = ()
    attributes: Attributes = ()
    regions: tuple[Region, ...] = ()
    successors: str = ""
    location: str = ""

    def get(self, name: str) -> str | None:
        for key, value in (*self.properties, *self.attributes):
            if key == name:
                return value
        return None

    def set(self, name: str, value: str | None) -> Op:
        """Change an attribute that the operation has. None removes it."""

        def changed(entries: Attributes) -> Attributes:
            pairs = ((key, value if key == name else old) for key, old in entries)
            return tuple(pair for pair in pairs if pair != (name, None))

        return self._replace(properties=changed(self.properties), attributes=changed(self.attributes))

    @property
    def blocks(self) -> list[Block]:
        return [block for region in self.regions for block in region]

    @property
    def symbol(self) -> str | None:
        name = self.get("sym_name")
        return name and name.strip('"')

    @property
    def is_function(self) -> bool:
        """With a body, and a type that is written as the builtin one is."""
        return (
            len(self.regions) == 1 and bool(self.regions[0]) and (self.get("function_type") or "")[:1] == "("
        )

    @property
    def is_symbol_table(self) -> bool:
        return self.name.endswith(".module")

    @property
    def entry(self) -> Block:
        return self.regions[0][0]

    def with_entry(self, block: Block) -> Op:
        return self._replace(regions=((block, *self.regions[0][1:]), *self.regions[1:]))


def walk(root: Op) -> Iterator[Op]:
    """The operation and all inside it, in the order of the text."""
    stack = [root]
    while stack:
        op = stack.pop()
        yield op
        if op.regions:
            for block in reversed(op.blocks):
                stack.extend(reversed(block.ops))


def types_of(values: tuple[Value, ...]) -> list[str]:
    return [value.type for value in values]


def body_of(op: Op, block: Block) -> tuple[Op, ...]:
    """The operations of a block without its terminator. A terminator comes last, and has no result or region."""
    last = block.ops[-1] if block.ops else None
    ends = last is not None and not (last.results or last.regions or op.is_symbol_table)
    return block.ops[:-1] if ends else block.ops
