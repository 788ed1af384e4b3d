"""Reads MLIR's generic syntax. Types and attributes stay text, so no dialect needs to be known."""

from __future__ import annotations

import functools
import re

from crashkit.errors import CrashkitError
from crashkit.reduce.mlir.ir import Attributes, Block, Op, Region, Value, new_id

STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'

_TOKEN = re.compile(rf"{STRING}|->|>=|[<>(){{}}\[\],]")
_HEAD = re.compile(rf'\s*(?:(%[^="]+?)\s*=\s*)?({STRING})\(([^)]*)\)(\[[^\]]*\])?')
_LABEL = re.compile(r"\s*(\^[\w$.-]+)(?:\((.*)\))?:\s*(?://.*)?")
_ENTRY = re.compile(rf"({STRING}|[^\s=]+)(?:\s*=\s*(.*))?", re.DOTALL)
_ALIAS = re.compile(r"([#!][\w$.-]+) = (.*)")
_ALIAS_USE = re.compile(rf"{STRING}|[#!][\w$.-]+(?![\w$.<-])")


def closing(text: str, start: int) -> int:
    """The index after the bracket that closes the one at `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "<({[") - (token[0] in (">", ")", "}", "]"))
        if depth == 0:
            return token.end()
    raise ValueError("a bracket is not closed")


def split(text: str) -> list[str]:
    """At the commas outside all brackets."""
    parts, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] == "," and depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
        depth += (token[0] in "<({[") - (token[0] in (">", ")", "}", "]"))
    return [*parts, text[start:].strip()] if text.strip() else []


@functools.lru_cache(maxsize=4096)
def signature(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The inputs and results of a function type."""
    end = closing(text, 0)
    results = text[end:].strip().removeprefix("->").strip()
    return tuple(split(text[1 : end - 1])), tuple(split(results[1:-1]) if results[0] == "(" else [results])


@functools.lru_cache(maxsize=4096)
def entries(text: str) -> Attributes:
    """Of a dictionary, without its braces."""
    found = [_ENTRY.fullmatch(each) for each in split(text)]
    return tuple((each[1], each[2]) for each in found if each)


def parse(text: str) -> tuple[Op, dict[str, str], str]:
    """The top operation, the aliases of locations, and the resources that follow. Other aliases are written out."""
    text, mark, resources = text.partition("\n{-#")
    aliases: dict[str, str] = {}
    locations: dict[str, str] = {}
    lines = []

    def written_out(line: str) -> str:
        return _ALIAS_USE.sub(lambda use: aliases.get(use[0], use[0]), line) if aliases else line

    for line in text.split("\n"):
        if alias := _ALIAS.fullmatch(line):
            (locations if alias[2].startswith("loc(") else aliases)[alias[1]] = written_out(alias[2])
        elif line.strip() and not line.lstrip().startswith("//"):
            lines.append(written_out(line))
    reader = _Reader(lines)
    try:
        root = reader.operation()
        if reader.line < len(lines) or not root.regions:
            raise ValueError("it is not one module")
    except (ValueError, IndexError, RecursionError) as error:
        near = lines[min(reader.line, len(lines)) - 1].strip()[:80] if lines else ""
        raise CrashkitError(f"cannot read the module's generic form near `{near}`: {error}.") from error
    return root, locations, mark + resources


class _Reader:
    """MLIR prints an operation to a line, and breaks it only around regions."""

    def __init__(self, lines: list[str]) -> None:
        self.line = 0
        self._lines = lines
        self._scopes: list[dict[str, Value]] = [{}]
        self._used_early: dict[str, Value] = {}

    def operation(self) -> Op:
        line = self._next()
        head = _HEAD.match(line)
        if head is None:
            raise ValueError("expected an operation")
        rest = line[head.end() :].strip()
        properties, rest = _dictionary(rest, "<{")
        regions = []
        while rest in ("({", "}, {"):
            regions.append(self._region())
            rest = self._next().strip()
        attributes, rest = _dictionary(rest.removeprefix("})").lstrip(), "{")
        types, located, location = rest.removeprefix(":").strip().partition(" loc(")
        inputs, outputs = signature(types)
        names = [name.strip() for name in head[3].split(",") if name.strip()]
        return Op(
            id=new_id(),
            name=head[2][1:-1],
            operands=tuple(self._use(*each) for each in zip(names, inputs, strict=True)),
            results=tuple(self._define(*each) for each in zip(_result_names(head[1]), outputs, strict=True)),
            properties=properties,
            attributes=attributes,
            regions=tuple(regions),
            successors=head[4] or "",
            location=located.strip() + location,
        )

    def _region(self) -> Region:
        self._scopes.append({})
        blocks = []
        while not self._is_at("}"):
            label = _LABEL.fullmatch(self._next()) if self._is_at("^") else None
            declared = (
                each.partition(" loc(")[0].partition(": ") for each in split((label and label[2]) or "")
            )
            arguments = tuple(self._define(name, type_) for name, _, type_ in declared)
            ops = []
            while not self._is_at("}", "^"):
                ops.append(self.operation())
            blocks.append(Block(label[1] if label else "^bb0", arguments, tuple(ops)))
        self._scopes.pop()
        return tuple(blocks)

    def _is_at(self, *starts: str) -> bool:
        return self._lines[self.line].lstrip().startswith(starts)

    def _next(self) -> str:
        self.line += 1
        return self._lines[self.line - 1]

    def _define(self, name: str, type_: str) -> Value:
        value = self._scopes[-1][name] = self._used_early.pop(name, Value(new_id(), type_))
        return value

    def _use(self, name: str, type_: str) -> Value:
        name = name.removesuffix("#0")
        for scope in reversed(self._scopes):
            if name in scope:
                return scope[name]
        return self._used_early.setdefault(name, Value(new_id(), type_))


def _dictionary(text: str, opening: str) -> tuple[Attributes, str]:
    if not text.startswith(opening):
        return (), text
    end = closing(text, 0)
    return entries(text[len(opening) : end - len(opening)]), text[end:].lstrip()


def _result_names(text: str | None) -> list[str]:
    groups = (each.strip().partition(":") for each in text.split(",")) if text else ()
    return [
        f"{name}#{index}" if index else name for name, _, count in groups for index in range(int(count or 1))
    ]
