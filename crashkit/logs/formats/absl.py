"""Abseil's and TSL's logging, as XLA uses it: CHECK, LOG(FATAL), RET_CHECK, signals and their stacks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.crash import Kind, Location
from crashkit.logs import frames
from crashkit.logs.formats.python import SIGNAL_WORDS
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.rules import Clue, Role, rule
from crashkit.logs.signature import STACK_OVERFLOW

_RET_CHECK = re.compile(r"RET_CHECK failure ?\( ?(?P<file>[^\s()]+):(?P<line>\d+)\) *(?P<text>.*)")
_FRAME = re.compile(r"\s*(?:PC: )?@\s+0x[0-9a-f]+\s+(?:(?:\d+|\(unknown\))\s+(?=\S))?(.+)")
_STRAY_LINES = 3


def _trimmed(text: str) -> str:
    text = re.sub(r" *\[(xla::|type\.googleapis).*", "", text).strip()
    while text.endswith(")") and text.count(")") > text.count("("):
        text = text[:-1].rstrip()
    return text


def _ret_check(found: re.Match[str]) -> tuple[str, Location]:
    return f"RET_CHECK failure: {_trimmed(found['text'])}", Location(found["file"], int(found["line"]))


def _stack(lines: Sequence[str]) -> tuple[list[str], int]:
    """The frames at the start of `lines` and how many lines they take. Other threads may write between them."""
    stack: list[str] = []
    length = 0
    for index, line in enumerate(lines):
        if found := _FRAME.match(line):
            stack.append(found[1].strip())
            length += length == index
        elif index - len(stack) >= _STRAY_LINES or line.startswith(("***", "F")):
            break
    return stack, length


@rule(
    r"(?:F\d{4} [\d:. ]{8,50}|: F )(?P<file>[\w./\\+-]{1,300}\.(?:cc|h|cpp|cu|inc)):(?P<line>\d+)\] ?(?P<text>.*)",
    *("F0000 ", ": F "),
    starts=(r"[IWEF]\d{4} \d\d:\d\d:\d+\.\d", r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\d\.\d+: [IWEF] "),
)
def absl_fatal(match: re.Match[str], following: Sequence[str]) -> Clue:
    message, location = match["text"].strip(), Location(match["file"], int(match["line"]))
    status = [line.strip() for line in following[:1] if line.startswith("Status: ") or not message]
    message = " ".join([message, *status]).strip()
    if inner := _RET_CHECK.search(message):  # The CHECK only noticed a failure further in.
        message, location = _ret_check(inner)
    kind = Kind.first([Kind.ASSERTION, kind_by_wording(message, Kind.ASSERTION)])
    return Clue(
        # XLA's handler of LLVM's errors says what is wrong in a line before, and dies with a stack alone.
        role=Role.FALLBACK if message.startswith("*** Begin stack trace") else Role.FATAL,
        kind=kind,
        message=message,
        compiler_location=location,
        signal="SIGABRT",
        consumed=len(status),
    )


@rule(r"^Check failed: .*|\] (Check failed: .*)", "Check failed: ")
def bare_check(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """A CHECK that was quoted without the start of its line."""
    if absl_fatal.pattern.search(match.string):
        return None
    place = re.search(r"([\w./-]+):(\d+)\] Check failed", match.string)
    message, location = match[1] or match[0], Location(place[1], int(place[2])) if place else None
    if inner := _RET_CHECK.search(message):
        message, location = _ret_check(inner)
    return Clue(
        role=Role.FATAL, kind=Kind.ASSERTION, message=message, compiler_location=location, signal="SIGABRT"
    )


@rule(_RET_CHECK.pattern, "RET_CHECK failure")
def ret_check(match: re.Match[str], following: Sequence[str]) -> Clue:
    message, location = _ret_check(match)
    kind = Kind.VERIFIER if "verifier" in location.file.rpartition("/")[2] else Kind.INTERNAL_ERROR
    return Clue(role=Role.ERROR, kind=kind, message=message, compiler_location=location)


@rule(
    r"\*\*\* Check failure stack trace: \*\*\*",
    "*** Check failure",
    starts=(
        r"\*\*\* (?:Check failure|Begin stack|End stack|SIG[A-Z]+ )",
        r"@(?<!PC: @) +0x[0-9a-f]{6}",
        "PC: @",
    ),
)
def absl_stack(match: re.Match[str], following: Sequence[str]) -> Clue:
    stack, length = _stack(following)
    return Clue(
        role=Role.DETAIL,
        kind=Kind.ASSERTION,
        message="A check failed, and the log has lost its message",
        frames=frames.tidy(stack),
        closes=True,
        consumed=length,
    )


@rule(r"\*\*\* (SIG[A-Z]+)\b(.*?)received (?:by PID|at time)", "*** SIG")
def absl_signal(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    if match[1] in ("SIGTERM", "SIGINT"):  # Someone stopped the program.
        return None
    stack, length = _stack(following)
    if len(stack) > 1:  # After the program counter come the handler's own frames.
        handlers = [index for index, frame in enumerate(stack[1:4], 1) if frame == stack[0]]
        stack = stack[handlers[0] :] if handlers else stack
    overflow = f" ({STACK_OVERFLOW})" if "STACK OVERFLOW" in match[2] else ""
    return Clue(
        role=Role.FALLBACK,
        kind=Kind.SIGNAL,
        message=SIGNAL_WORDS.get(match[1], match[1]) + overflow,
        signal=match[1],
        frames=frames.tidy(stack),
        consumed=length,
    )


@rule(r"^\s*@\s+0x[0-9a-f]+\s", "@     0x", "@ 0x")
def absl_frames(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """A stack whose first lines are lost."""
    stack, length = _stack([match.string, *following[: frames.MAX_FRAMES]])
    if len(stack) < 3:
        return None
    message = "A native stack, without the message that came before it"
    return Clue(role=Role.DETAIL, message=message, frames=frames.tidy(stack), consumed=length - 1)


RULES = (absl_fatal, bare_check, ret_check, absl_stack, absl_signal, absl_frames)
