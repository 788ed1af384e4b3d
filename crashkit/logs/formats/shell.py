"""What shells, schedulers and the kernel say of a process that has died."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.crash import Kind
from crashkit.logs.formats.python import SIGNAL_WORDS
from crashkit.logs.rules import Clue, Role, rule

_FATAL = {words.lower(): name for name, words in SIGNAL_WORDS.items() if name not in ("SIGTERM", "SIGQUIT")}
_FATAL |= {"abort trap": "SIGABRT", "abort": "SIGABRT", "iot instruction": "SIGABRT"}
_BY_STATUS = {132: "SIGILL", 134: "SIGABRT", 136: "SIGFPE", 137: "SIGKILL", 139: "SIGSEGV"}
_SPELLINGS = [each for words in _FATAL for each in (words, words.capitalize()) if each != "abort"]


def _death(signal: str) -> Clue:
    return Clue(
        role=Role.FALLBACK, kind=Kind.SIGNAL, message=SIGNAL_WORDS[signal], signal=signal, closes=True
    )


@rule(
    r"(?:^|^\S+: (?:line )?\d+: +\d+ |^\S*sh: +(?:\d+ )?|^\[\d+\][+ -]* (?:\d+ )?|: tasks? [\d,-]+: )"
    rf"(?i:({'|'.join(_FATAL)}))(?:: \d+)?(?: ?\(core dumped\).*|  +\S.*|\s*)$",
    *_SPELLINGS,
    *("zsh: abort", "IOT instruction"),
    starts=(r"(?:Segmentation fault|Aborted) \(core dumped\)$",),
)
def shell_report(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    return (
        None if match.string.strip().islower() and match.start(1) == 0 else _death(_FATAL[match[1].lower()])
    )


@rule(r"(?:completed with|finished with|failed:) exit code (13\d)\b", "exit code 000")
def exit_status(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    return _death(_BY_STATUS[int(match[1])]) if int(match[1]) in _BY_STATUS else None


@rule(
    r"Out of memory: Kill(?:ed)? process.*|Detected \d+ oom[-_]kill event.*|Reason: +OOMKilled",
    *("Out of memory: Kill", "oom-kill", "oom_kill", "OOMKilled"),
)
def oom_killer(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.FATAL, kind=Kind.OUT_OF_MEMORY, message=match[0], signal="SIGKILL")


@rule(r"\b(?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT", "DUE TO TIME LIMIT")
def slurm_time_limit(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.FATAL, kind=Kind.TIMEOUT, message=match[0], closes=True)


RULES = (shell_report, exit_status, oom_killer, slurm_time_limit)
