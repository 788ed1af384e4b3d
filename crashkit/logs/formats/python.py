"""Python's tracebacks and faulthandler's dumps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from crashkit.crash import Kind, Location
from crashkit.logs.rules import Clue, Role, rule

SIGNAL_WORDS = {
    "SIGSEGV": "Segmentation fault",
    "SIGABRT": "Aborted",
    "SIGBUS": "Bus error",
    "SIGILL": "Illegal instruction",
    "SIGFPE": "Floating point exception",
    "SIGKILL": "Killed",
    "SIGTERM": "Terminated",
    "SIGQUIT": "Quit",
    "SIGTRAP": "Trace/breakpoint trap",
}

_FRAME = re.compile(r'\s+File "(?P<file>.+)", line (?P<line>\d+),? in (?P<function>.+)')


def stack_in(lines: Iterable[str]) -> list[Location]:
    """The frames at the start of `lines`, in the order printed."""
    stack = []
    for line in lines:
        if not line.startswith(" "):
            break
        if found := _FRAME.match(line):
            stack.append(Location(found["file"], int(found["line"]), found["function"].strip()))
    return stack


@rule(r"^Traceback \(most recent call last\):", "Traceback (most")
def python_traceback(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    end = next((index for index, line in enumerate(following) if not line.startswith(" ")), None)
    if end is None or following[end].startswith(("KeyboardInterrupt", "SystemExit")):
        return None
    stack = tuple(reversed(stack_in(following)))
    return Clue(
        role=Role.FALLBACK, kind=Kind.PROGRAM_ERROR, message=following[end], python_stack=stack, consumed=end
    )


@rule(r"^(?:[\w.]+\.)?_?\w*MemoryError\b.*|^OSError: \[Errno 12\].*", "MemoryError", "[Errno 12]")
def python_out_of_memory(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.ERROR, kind=Kind.OUT_OF_MEMORY, message=match[0].rstrip(": "))


@rule(
    r"^(?:ImportError|OSError): (.*(?:cannot open shared object file|GLIBC\w*_[\d.]+' not found).*)"
    r"|^ImportError: (.*undefined symbol.*)|^ModuleNotFoundError: (.*)",
    *("ImportError: ", "OSError: ", "ModuleNotFoundError: "),
)
def python_missing_library(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.ERROR, kind=Kind.ENVIRONMENT, message=match[match.lastindex or 0])


@rule(r"Fatal Python error: (.+)", "Fatal Python error: ")
def faulthandler_dump(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    words = match[1].strip().replace("Floating-point", "Floating point")
    name = next((name for name, said in SIGNAL_WORDS.items() if said == words), None)
    if name is None:
        return None
    heads = [
        index for index, line in enumerate(following) if line.startswith(("Current thread", "Thread 0x"))
    ]
    head = next(
        (index for index in heads if following[index].startswith("Current")), heads[-1] if heads else None
    )
    stack = () if head is None else tuple(stack_in(following[head + 1 :]))
    return Clue(
        role=Role.FALLBACK, kind=Kind.SIGNAL, message=words, signal=name, python_stack=stack, closes=True
    )


RULES = (python_traceback, python_out_of_memory, python_missing_library, faulthandler_dump)
