"""A module as the engine sees it: its text, its size, and the look-ups that passes share."""

from __future__ import annotations

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

from crashkit.crash import Location
from crashkit.logs.locations import first_of_user
from crashkit.reduce.mlir import syntax
from crashkit.reduce.mlir.ir import Op, Value, walk
from crashkit.reduce.mlir.printing import render

SHAPE = re.compile(r"\b((?:tensor|memref|vector)<)((?:(?:\d+|\?)x)+)")
REFERENCE = re.compile(rf"{syntax.STRING}|(?:@(?:[\w$.-]+|{syntax.STRING})(?:::)?)+")

_LOCATION_ALIAS = re.compile(r"#loc\d*\b")
_FILE_LINE = re.compile(rf"({syntax.STRING}):(\d+)")


@dataclass(frozen=True, eq=False)
class Module:
    root: Op
    locations: Mapping[str, str] = field(default_factory=dict)
    resources: str = ""
    is_located: bool = True
    """Whether `text` has locations. The operations keep theirs either way, to lead back to the user's lines."""

    @classmethod
    def parse(cls, text: str) -> Module:
        return cls(*syntax.parse(text))

    def with_root(self, root: Op) -> Module:
        return dataclasses.replace(self, root=root)

    @cached_property
    def ops(self) -> list[Op]:
        return list(walk(self.root))

    @cached_property
    def size(self) -> tuple[int, ...]:
        """Operations; then symbol tables, values and their uses, array extents, and the text of attributes."""
        tables = values = extents = letters = 0
        for op in self.ops:
            defined = op.results
            if op.regions:
                tables += op.is_symbol_table
                defined += tuple(each for block in op.blocks for each in block.arguments)
            values += len(defined) + len(op.operands)
            for value in defined:
                extents += _extents(value.type)
            for name, text in op.properties + op.attributes:
                letters += len(name) + len(text or "")
        return len(self.ops), tables, values, extents, letters, self.is_located

    @cached_property
    def text(self) -> str:
        return self.render(located=self.is_located)

    def render(self, *, located: bool) -> str:
        body = render(self.root, located=located)
        aliases = "".join(f"{name} = {self.locations[name]}\n" for name in self._aliases_in(body))
        return aliases + body + (self.resources if "dense_resource<" in body else "")

    @cached_property
    def uses(self) -> Counter[Value]:
        return Counter([value for op in self.ops for value in op.operands])

    @cached_property
    def users(self) -> dict[str, list[Op]]:
        """The operations that name each symbol. Symbols of one name in different tables count as one."""
        users: dict[str, list[Op]] = {}
        for op in self.ops:
            for name in dict.fromkeys(references(op)):
                users.setdefault(name, []).append(op)
        return users

    @cached_property
    def functions(self) -> list[Op]:
        return [op for op in self.ops if op.regions and op.is_function]

    def function(self, op_id: int) -> Op | None:
        return next((each for each in self.functions if each.id == op_id), None)

    def users_of(self, function: Op) -> list[Op]:
        return self.users.get(function.symbol or "", [])

    def user_locations(self) -> tuple[Location, ...]:
        """The user's lines from which the operations came."""
        found = (first_of_user(self._stack(op.location)) for op in self.ops if op.results)
        return tuple(dict.fromkeys(filter(None, found)))

    def _stack(self, location: str) -> Iterator[Location]:
        for text in (location, *(self.locations[name] for name in self._aliases_in(location))):
            for file, line in _FILE_LINE.findall(text):
                if file != '"-"' and not file.endswith('.mlir"'):
                    yield Location(file[1:-1], int(line))

    def _aliases_in(self, text: str) -> list[str]:
        """Each after those that it uses."""
        ordered: dict[str, None] = {}
        stack = [(name, False) for name in reversed(_LOCATION_ALIAS.findall(text))]
        seen = set()
        while stack:
            name, is_ready = stack.pop()
            if is_ready:
                ordered[name] = None
            elif name not in seen and name in self.locations:
                seen.add(name)
                inner = reversed(_LOCATION_ALIAS.findall(self.locations[name]))
                stack += [(name, True), *((each, False) for each in inner)]
        return list(ordered)


def references(op: Op) -> Iterator[str]:
    """The symbols that an operation's own attributes name, tables included."""
    for _, text in op.properties + op.attributes:
        if text and "@" in text:
            for found in REFERENCE.findall(text):
                if found[0] == "@":
                    yield from (part[1:].strip('"') for part in found.split("::"))


def shape_of(type_: str) -> list[int]:
    found = SHAPE.match(type_)
    return [int(each) for each in found[2].split("x") if each.isdigit()] if found else []


def elements_of(type_: str) -> int:
    return math.prod(shape_of(type_))


@cache
def _extents(type_: str) -> int:
    return sum(shape_of(type_))
