"""Lines for a shell, in which the user's text stays text."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from crashkit.analysis.workarounds import Workaround
from crashkit.report.dossier import Dossier

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def command(words: Sequence[str], variables: Mapping[str, str] | None = None) -> str:
    """A line for a shell, in which every word stays one word."""
    settings = (
        f"{name}={shlex.quote(value)}"
        for name, value in (variables or {}).items()
        if _VARIABLE.fullmatch(name)
    )
    return " ".join(filter(None, [*settings, shlex.join(words)]))


def requoted(line: str) -> str:
    """A stored command may be a stranger's. What a shell would expand or chain in it becomes plain words."""
    try:
        return shlex.join(shlex.split(line))
    except ValueError:
        return shlex.quote(line)


def run_line(dossier: Dossier) -> str | None:
    crash, reduced = dossier.crash, dossier.steps.program
    program, interpreter = crash.program, crash.environment.interpreter
    arguments = reduced.arguments if reduced else program.arguments if program else None
    if not arguments or not dossier.program:
        return None
    variables = reduced.variables if reduced else program.variables if program else {}
    plain = {name: value for name, value in variables.items() if not re.search(r"(?:^|[=:\s])/", value)}
    return command([interpreter.language if interpreter else "python", *arguments], plain)


def how_to_apply(workaround: Workaround) -> str | None:
    if workaround.install:
        return requoted(workaround.install)
    lines = (command([], {name: value}) for name, value in workaround.env.items())
    return "\n".join(f"export {each}" for each in lines if each) or None
