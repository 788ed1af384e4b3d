"""LLVM's fatal errors and stack dumps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from crashkit.crash import Kind, Location
from crashkit.logs import frames
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.rules import Clue, Role, rule

_SYMBOLISED = re.compile(r"\s*#\d+ 0x[0-9a-f]+ (?P<rest>.*)")
_BARE = re.compile(
    r"\s*\d+ +(?P<binary>\S+) +0x(?P<address>[0-9a-f]+)(?: (?P<function>.*?)(?: \+ \d+)?)?\s*$"
)
_MODULE = re.compile(r" ?\((?P<binary>[^()]+)\+0x(?P<offset>[0-9a-f]+)\)$")
_SOURCE = re.compile(r" (?P<file>[^\s()]+):(?P<line>\d+):\d+$")
_RUNNING_PASS = re.compile(r"""Running pass ["'](.+?)["'] on (?:function ["']@?(.+?)["'])?""")


@rule(r"LLVM ERROR: (.+)", "LLVM ERROR: ")
def llvm_fatal_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.FATAL, kind=kind_by_wording(match[1], Kind.INTERNAL_ERROR), message=match[0])


@rule(r"UNREACHABLE executed at (.+):(\d+)!", "UNREACHABLE executed")
def llvm_unreachable(match: re.Match[str], following: Sequence[str]) -> Clue:
    location = Location(match[1], int(match[2]))
    return Clue(
        role=Role.FATAL, kind=Kind.ASSERTION, message="UNREACHABLE executed", compiler_location=location
    )


@rule(r"Stack dump(?::| without symbol names)", "Stack dump")
def llvm_stack_dump(match: re.Match[str], following: Sequence[str]) -> Clue:
    stack: list[str] = []
    running: re.Match[str] | None = None
    consumed = 0
    for index, line in enumerate(following):
        if frame := _frame(line):
            stack.append(frame)
        elif stack or not re.match(r"\d+\.\s|Stack dump without", line):
            break
        running = _RUNNING_PASS.search(line) or running
        consumed = index + 1
    return Clue(
        role=Role.DETAIL,
        frames=frames.tidy(stack),
        pass_=running[1] if running else frames.pass_in(stack),
        closes=True,
        consumed=consumed,
    )


def _frame(line: str) -> str | None:
    if bare := _BARE.match(line):
        return bare["function"] or f"{bare['binary']}+{int(bare['address'], 16):#x}"
    symbolised = _SYMBOLISED.match(line)
    if symbolised is None:
        return None
    rest = symbolised["rest"].strip()
    if module := _MODULE.search(rest):
        return rest[: module.start()] or f"{PurePosixPath(module['binary']).name}+0x{module['offset']}"
    if source := _SOURCE.search(rest):
        place = "" if source["line"] == "0" else f" at {source['file']}:{source['line']}"
        return rest[: source.start()] + place
    return rest or "??"


RULES = (llvm_fatal_error, llvm_unreachable, llvm_stack_dump)
