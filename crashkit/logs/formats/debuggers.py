"""gdb and lldb: why the program stopped, and its backtrace."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.crash import Kind
from crashkit.logs import frames
from crashkit.logs.formats.python import SIGNAL_WORDS
from crashkit.logs.rules import Clue, Role, rule

_GDB_FRAME = re.compile(
    r"\s*#\d+ +(?:0x[0-9a-f]+ in )?(?!0x)(?P<function>.+?)(?: \((?:\w+(?:@entry)?=.*|)\)?)(?P<rest> .*|$)"
)
_LLDB_FRAME = re.compile(
    r"[\s*]*frame #\d+: 0x(?P<address>[0-9a-f]+)(?: (?P<binary>[^`]+)(?:`(?P<function>.+))?)?"
)
_SOURCE = re.compile(r" at (\S+?:\d+)(?::\d+)?(?: \[\w+\])?\s*$")
_MACH_EXCEPTIONS = {
    "EXC_BAD_ACCESS": "SIGSEGV",
    "EXC_BAD_INSTRUCTION": "SIGILL",
    "EXC_ARITHMETIC": "SIGFPE",
    "EXC_BREAKPOINT": "SIGTRAP",
}
_HARMLESS = ("SIGINT", "SIGTERM", "SIGPIPE", "SIGSTOP", "SIGTSTP", "SIGTRAP", "SIGUSR1", "SIGUSR2", "SIGCONT")
_NO_MESSAGE = "A debugger's backtrace, without the reason for the stop"


def _death(signal: str) -> Clue | None:
    if signal in _HARMLESS:
        return None
    message = f"{signal}, {SIGNAL_WORDS[signal]}" if signal in SIGNAL_WORDS else signal
    return Clue(role=Role.FALLBACK, kind=Kind.SIGNAL, message=message, signal=signal)


def _backtrace(stack: list[str], consumed: int) -> Clue:
    return Clue(
        role=Role.DETAIL,
        message=_NO_MESSAGE,
        frames=frames.tidy(stack),
        pass_=frames.pass_in([f"{frame.partition(' at ')[0]}(" for frame in stack]),
        closes=True,
        consumed=consumed,
    )


@rule(r"(?:received|terminated with) signal (SIG[A-Z]+\d?),", "received signal SIG", "with signal SIG")
def gdb_stop(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    return _death(match[1])


@rule(
    r"^\s*#0  ?(?:0x[0-9a-f]+ in |(?!0x)\S.* \()", "#0  ", "#0 0x", "#0 _", starts=(r"#\d+ +0x[0-9a-f]{8}",)
)
def gdb_backtrace(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    stack: list[str] = []
    consumed = 0
    for index, line in enumerate([match.string, *following[: 3 * frames.MAX_FRAMES]]):
        if found := _GDB_FRAME.match(line[:3000]):
            source = _SOURCE.search(line[-400:])
            stack.append(found["function"] + (f" at {source[1]}" if source else ""))
        elif not re.match(r" +\S|#\d+ +<signal handler|--Type <RET>", line):
            break
        elif stack and " at " not in stack[-1] and (source := _SOURCE.search(line[-400:])):
            stack[-1] += f" at {source[1]}"
        consumed = index
    return _backtrace(stack, consumed) if stack else None


@rule(
    r"stop reason = (?:signal (SIG[A-Z]+)|(EXC_[A-Z_]+))|^Exception Type: +EXC_\w+ \((SIG[A-Z]+)\)",
    *("stop reason = ", "Exception Type: "),
)
def lldb_stop(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    signal = match[1] or match[3] or _MACH_EXCEPTIONS.get(match[2])
    return _death(signal) if signal else None


@rule(r"^[\s*]*frame #0: 0x", "frame #0: 0x", starts=(r"frame #\d+: 0x",))
def lldb_backtrace(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    stack = []
    for line in [match.string, *following[: frames.MAX_FRAMES]]:
        if not (found := _LLDB_FRAME.match(line)):
            break
        function = found["function"] or "___lldb_unnamed"
        source = _SOURCE.search(function[-400:])
        name = re.sub(r" \+ \d+\s*$| at \S+:\d+.*", "", function)
        unnamed = f"{found['binary'] or ''}+{int(found['address'], 16):#x}"
        stack.append(unnamed if "___lldb_unnamed" in name else name + (f" at {source[1]}" if source else ""))
    return _backtrace(stack, len(stack) - 1) if stack else None


RULES = (gdb_stop, gdb_backtrace, lldb_stop, lldb_backtrace)
