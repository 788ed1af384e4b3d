"""LLVM's fatal errors, verifier and stack dumps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from crashkit.crash import Kind, Location
from crashkit.logs import frames
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.rules import Clue, Role, rule
from crashkit.logs.scan import preceding

_SYMBOLISED = re.compile(r"\s*#\d+ 0x[0-9a-f]+ (?!in )(?P<rest>.*)")
_BARE = re.compile(
    r"\s*\d+ +(?P<binary>\S+) +0x(?P<address>[0-9a-f]+)(?: (?P<function>.*?)(?: \+ \d+)?)?\s*$"
)
_MODULE = re.compile(r" ?\((?P<binary>[^()]+)\+0x(?P<offset>[0-9a-f]+)\)$")
_SOURCE = re.compile(r" (?P<file>[^\s()]+):(?P<line>\d+):\d+$")
_RUNNING_PASS = re.compile(r"""Running pass ["'](.+?)["'] on (?:function ["']@?(.+?)["'])?""")


_IR = re.compile(r"\s|$|[%@!<{\[]|(ptr|label|void|i\d+|float|double|define|declare|call|in function)\b")
_VERIFIER_MESSAGES = (
    "Instruction does not dominate all uses!",
    "PHI nodes not grouped at top of basic block!",
    "PHINode should have one entry for each predecessor",
    "PHI node entries do not match predecessors!",
    "Terminator found in the middle of a basic block!",
    "Call parameter type does not match function signature!",
    "Incorrect number of arguments passed to called function!",
    "Function return type does not match operand type",
    "Both operands to a binary operator are not of the same type!",
    "Stored value type does not match pointer operand type!",
    "Referring to an argument in another function!",
    "Referring to an instruction in another function!",
    "Intrinsic has incorrect return type!",
    "Intrinsic has incorrect argument type!",
)


@rule(r"LLVM ERROR: (.+)", "LLVM ERROR: ", starts=("In function: ",))
def llvm_fatal_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    kind = kind_by_wording(match[1], Kind.INTERNAL_ERROR)
    if match[1].startswith("Broken "):  # The verifier has just said why, and quoted the IR.
        said = next((line for line in preceding(following, 12) if not _IR.match(line)), "")
        is_verifiers = said.endswith("!") or said.startswith(_VERIFIER_MESSAGES)
        message = f"{said}\n{match[0]}" if is_verifiers else match[0]
        return Clue(role=Role.FATAL, kind=kind, message=message, signal="SIGABRT")
    nearby = following[:40] if "Cannot select" in match[1] else ()
    unit = next((line[13:].strip() for line in nearby if line.startswith("In function: ")), None)
    return Clue(role=Role.FATAL, kind=kind, message=match[0], unit=unit)


@rule(f"(?:{'|'.join(_VERIFIER_MESSAGES)}).*", *_VERIFIER_MESSAGES)
def llvm_verifier(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.ERROR, kind=Kind.VERIFIER, message=match[0])


@rule(r"UNREACHABLE executed at (.+):(\d+)!", "UNREACHABLE executed")
def llvm_unreachable(match: re.Match[str], following: Sequence[str]) -> Clue:
    location = Location(match[1], int(match[2]))
    # Its message, if it has one, is the text just before.
    before = match.string[: match.start()].strip() or "".join(preceding(following, 1))
    said = re.sub(r".*error code -?\d+: ", "", before).strip()
    message = f"UNREACHABLE executed: {said}" if 0 < len(said) < 200 else "UNREACHABLE executed"
    return Clue(
        role=Role.FATAL, kind=Kind.ASSERTION, message=message, compiler_location=location, signal="SIGABRT"
    )


@rule(
    r"Stack dump(?::| without symbol names)|^\s*#\d+ 0x[0-9a-f]{16} (?!in )",
    *("Stack dump", "0 0x00000"),
    starts=("PLEASE submit a bug", "Stack dump(?::| without)", r"\d\.\s+(?:Program arguments|Running pass)"),
)
def llvm_stack_dump(match: re.Match[str], following: Sequence[str]) -> Clue:
    """From its heading, or from the first frame that the log still has."""
    stack = list(filter(None, [_frame(match.string)]))
    running: re.Match[str] | None = None
    consumed = 0
    for index, line in enumerate(following):
        if frame := _frame(line):
            stack.append(frame)
        elif stack and any(map(_SYMBOLISED.match, following[index + 1 : index + 5])) and "#" not in line:
            continue  # The rest of a frame that was wrapped, or another thread's output.
        elif stack or not (index < 4 or re.match(r"\s*\d+\.\s|Stack dump without", line)):
            break
        running = _RUNNING_PASS.search(line) or running
        consumed = index + 1 if stack or running else consumed
    return Clue(
        role=Role.DETAIL,
        message="An LLVM stack dump, without the message that came before it",
        unit=running[2] if running else None,
        frames=frames.tidy(stack),
        pass_=running[1] if running else frames.pass_in(stack),
        closes=bool(stack),
        consumed=consumed,
    )


def _frame(line: str) -> str | None:
    if bare := _BARE.match(line):
        return bare["function"] or f"{bare['binary']}+{int(bare['address'], 16):#x}"
    symbolised = _SYMBOLISED.match(line)
    if symbolised is None:
        return None
    rest = symbolised["rest"].strip()[:3000]
    if module := _MODULE.search(rest):
        return rest[: module.start()] or f"{PurePosixPath(module['binary']).name}+0x{module['offset']}"
    if source := _SOURCE.search(rest):
        place = "" if source["line"] == "0" else f" at {source['file']}:{source['line']}"
        return rest[: source.start()] + place
    return rest or "??"


RULES = (llvm_fatal_error, llvm_verifier, llvm_unreachable, llvm_stack_dump)
