"""Tracebacks as Python, IPython and rich print them, and faulthandler's dumps."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence

from crashkit.crash import Kind, Location
from crashkit.logs.rules import Clue, Role, rule
from crashkit.logs.scan import preceding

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

_FRAME = re.compile(r'\s*File "(?P<file>[^"]+)", line (?P<line>\d+)(?:,? in (?P<function>\S+))?')
_SHOWN_FRAMES = [
    _FRAME,
    re.compile(r"\s*File (?P<file>[^\"]+?):(?P<line>\d+)(?:, in (?P<function>[^\s(]+).*)?\s*$"),  # IPython.
    re.compile(
        r"\s*(?:Cell|Input) (?P<file>In ?\[\d*\])(?:, line (?P<line>\d+))?(?:, in (?P<function>[^\s(]+))?"
    ),
    re.compile(r"(?P<file><ipython-input-\S+>|\S+\.py) in (?P<function>[^\s(]+)(?P<line>)"),  # IPython 7.
    re.compile(r"│ (?P<file>[^\s│❱][^│]*?):(?P<line>\d+) in (?P<function>\S+) *│"),  # rich.
]
_ARROW = re.compile(r"-+> ?(\d+) ")
_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*_?[A-Z]\w*(?=:|\s*$)")
_SURELY_EXCEPTION = re.compile(r"\s*(?:[\w<>]+\.)*\w*(?:Error|Exception|Exit|Interrupt)(?=:|\s*$)")
_SURVIVED = re.compile(
    r"Exception ignored |--- Logging error ---|plugin configuration error"
    r"|^\W*(?:[\d:,. -]+\W*)?(?:WARNING|INFO|DEBUG)\b"
    r"(?!: All log messages).*:\s*$"
)
_DUMP_LINE = re.compile(r'\s*$|\s*File "|  [<.G]|Current thread |Thread 0x|Extension modules: ')
_STRAY_LINES = 12


def stack_in(lines: Iterable[str]) -> list[Location]:
    """The frames at the start of `lines`, in the order printed."""
    stack = []
    for line in lines:
        if found := _FRAME.match(line):
            stack.append(Location(found["file"], int(found["line"]), found["function"]))
        elif not line.startswith(" "):
            break
    return stack


def _traceback(lines: Sequence[str]) -> tuple[tuple[Location, ...], int | None]:
    """The stack, innermost first, and the index of the exception's line unless the log stops short of it."""
    stack: list[Location] = []
    strays, is_indented = 0, False
    for index, line in enumerate(lines):
        if frame := next(filter(None, (each.match(line[:600]) for each in _SHOWN_FRAMES)), None):
            stack.append(Location(frame["file"], int(frame["line"] or 0) or None, frame["function"]))
            strays, is_indented = 0, line.startswith(" ")
        elif arrow := stack and _ARROW.match(line):
            stack[-1] = Location(stack[-1].file, int(arrow[1]), stack[-1].function)
        elif line.startswith(("  ", "│")):
            continue
        elif _SURELY_EXCEPTION.match(line) or (stack and _is_exception(line, is_indented)):
            return tuple(reversed(stack)), index
        elif line.strip() and not line[0].isdigit():
            strays += 1
            if strays > _STRAY_LINES or (stack and "Traceback (most" in line):
                break
    return tuple(reversed(stack)), None


def _is_exception(line: str, is_indented: bool) -> bool:
    """A class with an unusual name. Where indentation was lost, a line of source may look like one."""
    name = _EXCEPTION.match(line)
    return name is not None and not name[0].isupper() and (is_indented or line[name.end() :].startswith(": "))


def _raised(lines: Sequence[str], offset: int, before: str) -> Clue | None:
    stack, end = _traceback(lines)
    if end is None:
        message = "A Python traceback that stops before its exception"
        return Clue(role=Role.GUESS, message=message, python_stack=stack) if stack else None
    message = lines[end].strip()
    if message.startswith(("KeyboardInterrupt", "SystemExit")) or _SURVIVED.search(before[:400]):
        return Clue(role=Role.CONTEXT, consumed=end + offset + 1)
    return Clue(
        role=Role.FALLBACK,
        kind=Kind.PROGRAM_ERROR,
        message=message,
        python_stack=stack,
        opens=True,
        consumed=end + offset,
    )


@rule(
    r"Traceback \(most recent call last\)",
    "Traceback (most",
    starts=(
        r"Traceback \(most recent call last\):",
        r'File "[^"\n]{1,400}", line \d',
        r"File [~/][^\s:]{1,400}:\d+, in ",
        r"Cell In ?\[\d+\], line",
        r"(?<=[\s\^])(?<!: )(?<! - )(?<!raise )(?<!except )"
        r"(?:[a-z_]\w{0,40}\.){0,8}[A-Z]\w{0,60}(?:Error|Exception): ",
        "The above exception was the direct",
        "During handling of the above",
    ),
)
def python_traceback(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """As Python, IPython and rich print it."""
    return _raised(following, 0, "".join(preceding(following, 1)))


@rule(
    r'^\s*File "[^"]+", line \d+, in |^File \S+:\d+, in |^Cell In ?\[',
    'File "',
    "File /",
    "File ~",
    "Cell In",
)
def headless_traceback(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """A traceback whose first lines are lost."""
    if any(_FRAME.match(line) or "Traceback (most" in line for line in preceding(following, 4)):
        return None
    clue = _raised([match.string, *following[:400]], -1, "")
    return clue if clue and clue.role != Role.GUESS else None


@rule(
    r"^\s*(The above exception was the direct cause|During handling of the above exception)",
    *("The above exception was", "During handling of the"),
)
def exception_chain(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.DETAIL, chains=True)


@rule(r"^(?:[\w.]+\.)?_?\w*MemoryError\b.*|^OSError: \[Errno 12\].*", "MemoryError", "[Errno 12]")
def python_out_of_memory(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.ERROR, kind=Kind.OUT_OF_MEMORY, message=match[0].rstrip(": "))


@rule(
    r"^(?:ImportError|OSError): (.*(?:cannot open shared object file|GLIBC\w*_[\d.]+' not found).*)"
    r"|^ImportError: (.*(?:undefined symbol|Symbol not found|Library not loaded|DLL load failed).*)"
    r"|^ModuleNotFoundError: (.*)",
    *("ImportError: ", "OSError: ", "ModuleNotFoundError: "),
)
def python_missing_library(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.ERROR, kind=Kind.ENVIRONMENT, message=match[match.lastindex or 0])


@rule(
    r"Fatal Python error: (.+)|Windows fatal exception: (access violation|stack overflow)",
    *("Fatal Python error: ", "Windows fatal exception"),
    starts=(
        "Fatal Python error: ",
        r"(?:Current t|T)hread 0x\w+ (?:\[.{0,40}\] )?\(most",
        "Extension modules: ",
    ),
)
def faulthandler_dump(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    words = (match[1] or "Segmentation fault").strip().replace("Floating-point", "Floating point")
    name = next((name for name, said in SIGNAL_WORDS.items() if said == words), None)
    if name is None:
        return None
    dump = list(itertools.takewhile(_DUMP_LINE.match, following))
    heads = [index for index, line in enumerate(dump) if line.startswith(("Current thread", "Thread 0x"))]
    head = next(
        (index for index in heads if following[index].startswith("Current")), heads[-1] if heads else None
    )
    stack = () if head is None else tuple(stack_in(dump[head + 1 :]))
    return Clue(
        role=Role.FALLBACK,
        kind=Kind.SIGNAL,
        message=words,
        signal=name,
        python_stack=stack,
        closes=True,
        consumed=len(dump),
    )


RULES = (
    python_traceback,
    headless_traceback,
    exception_chain,
    python_out_of_memory,
    python_missing_library,
    faulthandler_dump,
)
