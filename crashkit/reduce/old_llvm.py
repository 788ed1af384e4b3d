"""Passes over the text of LLVM IR, for releases from before `llvm-reduce`, which cannot read what it writes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from crashkit.reduce.engine import Problem, in_chunks

if TYPE_CHECKING:
    from crashkit.reduce.llvm import LlvmModule

_FUNCTION = re.compile(r"^define [^@\n]*(@[^(\n]+)\(.*?^}\n", re.MULTILINE | re.DOTALL)
_GLOBAL = re.compile(r"^(?:declare [^@\n]*)?(@[^(=\n]+?)(?:\(| = ).*\n", re.MULTILINE)
_INSTRUCTION = re.compile(r"^  (?:(%\S+) = )?(?!ret\b|br\b|unreachable|switch|\]|\s).*\n", re.MULTILINE)


def with_named_values(text: str) -> str:
    """Numbered values must be consecutive, so none could be deleted. This gives each a name instead."""
    return _FUNCTION.sub(lambda function: _named(function[0]), text)


def drop_metadata(problem: Problem[LlvmModule]) -> None:
    text = re.sub(r"^(!|; Function Attrs).*\n|,? ![\w.]+ !\d+", "", problem.best.text, flags=re.MULTILINE)
    problem.attempt(type(problem.best)(re.sub(r"\n{3,}", "\n\n", text)))


def drop_unused_symbols(problem: Problem[LlvmModule]) -> None:
    def unused(module: LlvmModule) -> list[re.Match[str]]:
        found = (*_FUNCTION.finditer(module.text), *_GLOBAL.finditer(module.text))
        return [each for each in found if _uses(each[1], module.text) == _uses(each[1], each[0])]

    in_chunks(problem, unused, _without)


def drop_unused_instructions(problem: Problem[LlvmModule]) -> None:
    def unused(module: LlvmModule) -> list[re.Match[str]]:
        return [
            each
            for function in _FUNCTION.finditer(module.text)
            for each in _INSTRUCTION.finditer(module.text, function.start(), function.end())
            if each[1] is None or _uses(each[1], function[0]) == 1
        ]

    in_chunks(problem, unused, _without)


PASSES = (drop_metadata, drop_unused_symbols, drop_unused_instructions)


def _uses(name: str, text: str) -> int:
    return len(re.findall(rf"{re.escape(name)}(?![\w.$-])", text))


def _without(module: LlvmModule, parts: Sequence[re.Match[str]]) -> LlvmModule:
    text = module.text
    for part in sorted(parts, key=lambda each: -each.start()):
        text = text[: part.start()] + text[part.end() :]
    return type(module)(text)


def _named(function: str) -> str:
    header, _, body = function.partition("\n")
    start = end = header.index("(", header.index("@")) + 1
    parameters, depth = [""], 0
    while depth or header[end] != ")":
        depth += (header[end] in "([{<") - (header[end] in ")]}>")
        if header[end] == "," and not depth:
            parameters.append("")
        else:
            parameters[-1] += header[end]
        end += 1
    count = 0
    for index, parameter in enumerate(each.strip() for each in parameters):
        # A name follows a type; `%T` alone, or `%T*`, is a type.
        is_unnamed = parameter not in ("", "...") and not re.search(r' %("[^"]*"|[\w.$-]+)$', parameter)
        parameters[index] = f"{parameter} %{count}" if is_unnamed else parameter
        count += is_unnamed
    entry = f"v{count}:\n" if body.startswith(" ") else ""
    body = re.sub(r"^; <label>:(\d+):?", r"v\1:", body, flags=re.MULTILINE)
    return re.sub(
        r"%(\d+)\b", r"%v\1", f"{header[:start]}{', '.join(parameters)}{header[end:]}\n{entry}{body}"
    )
