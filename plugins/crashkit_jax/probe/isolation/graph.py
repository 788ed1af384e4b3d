"""A computation as a graph of operations, and any part of it as a module of its own."""

from __future__ import annotations

import functools
import math
import re
from typing import Any, Dict, Iterable, Iterator, NamedTuple, Sequence

Values = Dict["Value", Any]
"""An array for each value."""

_GLUE = ("stablehlo.broadcast_in_dim", "stablehlo.reshape", "stablehlo.convert")


class UncheckableError(Exception):
    """A computation, or a part of one, cannot be compared. The text says why."""


class Place(NamedTuple):
    file: str
    line: int
    function: str | None


class Value:
    __slots__ = ("dtype", "is_used", "shape", "sharding", "source", "type")

    def __init__(self, type_: str, shape: tuple[int, ...], dtype: Any) -> None:
        self.type, self.shape, self.dtype = type_, shape, dtype
        self.source: Node | None = None
        self.sharding = ""
        """Of a parameter, as attributes."""
        self.is_used = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def constant(self) -> Node | None:
        return self.source if self.source is not None and self.source.kind == "constant" else None


class Block(NamedTuple):
    arguments: Sequence[Value]
    nodes: Sequence[Node]
    results: Sequence[Value]
    terminator: str


class Node:
    def __init__(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Value],
        attributes: dict[str, str],
        blocks: Sequence[Block] = (),
        place: Place | None = None,
    ) -> None:
        self.name, self.operands, self.results = name, operands, results
        self.attributes, self.blocks, self.place = attributes, blocks, place
        self.kind = name.partition(".")[2]
        self.is_control = self.kind in ("while", "case", "if")
        inner = [each for block in blocks for each in _free(block.nodes, block.results, block.arguments)]
        self.needs = list(dict.fromkeys([*operands, *inner]))
        """Its operands, and what its regions take from outside."""
        for each in results:
            each.source = self
        for each in (*operands, *(value for block in blocks for value in block.results)):
            each.is_used = True

    @property
    def public_name(self) -> str:
        return re.sub(r"^mhlo\.", "stablehlo.", self.name)

    @functools.cached_property
    def target(self) -> str:
        """What a custom call or a composite stands for."""
        return self.attributes.get("call_target_name", self.attributes.get("name", "")).strip('"')

    def numbers(self, name: str) -> list[int]:
        """Of an attribute such as `array<i64: 1, 2>` or `1 : i64`."""
        return [int(each) for each in re.findall(r"(?<![\w.])-?\d+\b", self.attributes.get(name, ""))]

    def inner(self) -> Iterator[Node]:
        for block in self.blocks:
            for node in block.nodes:
                yield node
                yield from node.inner()


class Graph(NamedTuple):
    """With its calls inlined."""

    main: Block
    attributes: str
    """Of the module."""
    meshes: str
    functions: dict[str, str]
    """The text of those that operations other than calls name."""
    has_stand_ins: bool
    """Whether it differs from the module, whose callbacks and tokens need the program."""


class Piece:
    """Some operations of one block, in order. Constants come along, and all else that they need is an input."""

    def __init__(self, nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
        self.nodes, self.outputs = nodes, outputs
        free = _free(nodes, outputs)
        self.constants = [each.constant for each in free if each.constant]
        self.inputs = [each for each in free if not each.constant]

    def text(self, graph: Graph, *, sharded: bool = False, located: bool = False) -> str:
        """In the generic syntax. Pieces that differ only in where they stand have the same text."""
        printer = _Printer(sharded, located)
        parameters = ", ".join(
            f"{printer.name(each)}: {each.type}"
            + (f" {{{each.sharding}}}" if sharded and each.sharding else "")
            for each in self.inputs
        )
        body = printer.body(Block((), [*self.constants, *self.nodes], self.outputs, "func.return"))
        named: dict[str, str] = {}
        pending = [body] if graph.functions else []
        while pending:
            for name in re.findall(r'@("[^"]+"|[\w$.-]+)', pending.pop()):
                if name not in named and name.strip('"') in graph.functions:
                    named[name] = graph.functions[name.strip('"')]
                    pending.append(named[name])
        header = f"attributes {{{graph.attributes}}} {{\n{graph.meshes}" if sharded else "{"
        main = f"func.func public @main({parameters}) -> ({_types(self.outputs)}) {{\n{body}}}"
        return "\n".join((f"module @isolated {header}", main, *named.values(), "}\n"))


def cone(nodes: Sequence[Node], values: Iterable[Value]) -> list[Node]:
    """Those of the operations on which the values depend."""
    needed, kept = set(values), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.results):
            kept.append(node)
            needed.update(node.needs)
    return kept[::-1]


def essence(nodes: Iterable[Node]) -> list[str]:
    """The names that stand for a group in a signature: not those that come and go with shapes and types."""
    names = {f"{each.public_name} {each.target}".strip() for each in nodes if each.kind != "constant"}
    return sorted(names.difference(_GLUE) or names)


def _free(nodes: Sequence[Node], results: Sequence[Value], arguments: Sequence[Value] = ()) -> list[Value]:
    defined = {*arguments, *(each for node in nodes for each in node.results)}
    used = dict.fromkeys([*(each for node in nodes for each in node.needs), *results])
    return [each for each in used if each not in defined]


def _types(values: Iterable[Value]) -> str:
    return ", ".join(each.type for each in values)


class _Printer:
    def __init__(self, sharded: bool, located: bool) -> None:
        self._sharded, self._located = sharded, located
        self._names: dict[Value, str] = {}

    def name(self, value: Value) -> str:
        return self._names.setdefault(value, f"%v{len(self._names)}")

    def body(self, block: Block) -> str:
        lines = "".join(map(self._node, block.nodes))
        return f'{lines}"{block.terminator}"({self._list(block.results)}) : ({_types(block.results)}) -> ()\n'

    def _list(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def _region(self, block: Block) -> str:
        arguments = ", ".join(f"{self.name(each)}: {each.type}" for each in block.arguments)
        return f"{{\n^bb0({arguments}):\n{self.body(block)}}}"

    def _node(self, node: Node) -> str:
        if not self._sharded and is_annotation(node):
            self._names[node.results[0]] = self.name(node.operands[0])
            return ""
        kept = (
            each for each in node.attributes.items() if self._sharded or not each[0].endswith(".sharding")
        )
        attributes = ", ".join(f'"{name}" = {text}' for name, text in kept)
        regions = f"({', '.join(map(self._region, node.blocks))}) " if node.blocks else ""
        place = node.place if self._located else None
        file = place and re.sub(r'["\\\n]', lambda found: f"\\{ord(found[0]):02X}", place.file)
        return (
            f'{self._list(node.results)} = "{node.name}"({self._list(node.operands)}) {regions}{{{attributes}}}'
            f" : ({_types(node.operands)}) -> ({_types(node.results)})"
            + (f' loc("{file}":{place.line}:0)\n' if place else "\n")
        )


def is_annotation(node: Node) -> bool:
    """Whether it only says where its operand should be."""
    return node.name in ("sdy.sharding_constraint", "sdy.reshard") or node.target in (
        "Sharding",
        "LayoutConstraint",
        "annotate_device_placement",
    )
