"""Lines that look like an error in a format that no rule knows."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.logs.rules import Clue, Role, rule

_HARMLESS = re.compile(
    r"^\W*(?:[\d:,. /TZ-]+\W*)?(?:[IW]\d{4} |[IW] |(?i:warn|info|debug|note))|\w*Warning: "
    r"|(?i:error)\s*[:=]\s*[-+]?(?:[\d.]|nan|None)|\b(?:0|[Nn]o) (?:error|fail)"
    r"|^E\d{4} |: E \S+:\d+\] "  # XLA logs much that it survives at this level.
    r"|^\s*(?:raise|except|class|def|print|#|//)\b|^[│┌└]"
)


@rule(
    r"(?:Error|Exception|Failure)(?::\s+\S|$)|\b(?:ERROR|FATAL|CRITICAL|PANIC)\b\W*\w"
    r"|\b(?:[Ee]rror|[Ff]atal)(?:\[\w+\]| \w{1,3}\d+)?: +\S"
    r"|\bpanic(?::|ked at)|\b[Ii]nternal (?:compiler )?error\b|\bFAILED\b\W+\w|Fatal error",
    *("Error", "Exception", "Failure:", "ERROR", "FATAL", "CRITICAL", "PANIC", "FAILED", "error:", "error["),
    *("atal:", "Fatal error", "panic", "nternal error", "compiler error"),
)
def error_line(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    line = match.string
    if _HARMLESS.search(line[:400]) or (
        match[0].rstrip().endswith(("Error", "Exception")) and " " in line.strip()
    ):
        return None
    start = max(0, match.start() - 200) if len(line) > 1000 else 0
    return Clue(role=Role.GUESS, message=line[start : start + 1000])


RULES = (error_line,)
