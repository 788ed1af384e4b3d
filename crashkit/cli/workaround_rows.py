"""A workaround as rows of a summary."""

from __future__ import annotations

import os
import shlex
from typing import TYPE_CHECKING

from crashkit.cli.text import listed, near, quoted, shorten, wrapped

if TYPE_CHECKING:
    from crashkit.analysis.workarounds import Workaround
    from crashkit.bundle import Bundle

_DIFF_LINES = 8
_LINE_LENGTH = 200


def rows_of(bundle: Bundle, workaround: Workaround, *, brief: bool = False) -> list[tuple[str, str]]:
    """How to apply it, and unless `brief`, also what was seen and what it costs. The summary is not among them."""
    settings = [f"{name}={shlex.quote(value)}" for name, value in workaround.env.items()]
    if workaround.install:
        rows = [("install", workaround.install)]
    elif workaround.diff:
        rows = [
            *listed("change", _changed_lines(workaround.diff)),
            *_commands(bundle, workaround, settings, brief),
        ]
    else:
        rows = listed("set", (f"export {each}" for each in settings))
    if brief:
        return rows
    return [*rows, *wrapped("seen", workaround.evidence), *wrapped("cost", workaround.cost or "")]


def _changed_lines(diff: str) -> list[str]:
    lines = [
        each for each in diff.split("\n") if each[:1] in ("+", "-") and each[:6] not in ("--- a/", "+++ b/")
    ]
    shown = [shorten(f"{each[0]} {each[1:].strip()}", _LINE_LENGTH) for each in lines[:_DIFF_LINES]]
    return [*shown, f"and {len(lines) - len(shown)} more lines"] if lines[_DIFF_LINES:] else shown


def _commands(
    bundle: Bundle, workaround: Workaround, settings: list[str], brief: bool
) -> list[tuple[str, str]]:
    from crashkit.analysis.workarounds.patches import script_word

    program = bundle.crash.program
    if program is None or workaround.patch is None or workaround.program is None:
        return []
    binary = " --binary" if "\r" in (workaround.diff or "") else ""
    folder = "" if program.root == os.getcwd() else f" -d {quoted(program.root)}"
    rows = [("apply", f"patch -p1{binary}{folder} < {quoted(workaround.patch)}")]
    index, interpreter = script_word(program), bundle.crash.environment.interpreter
    if index is not None and not brief:
        cwd = os.path.normpath(os.path.join(program.root, program.cwd))
        words = list(program.arguments or ())
        words[index] = near(workaround.program) if cwd == os.getcwd() else workaround.program
        command = " ".join(
            [*settings, shlex.join([interpreter.language if interpreter else "python", *words])]
        )
        rows.append(("or run", command if cwd == os.getcwd() else f"cd {quoted(cwd)} && {command}"))
    return rows
