from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import program
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import printable, quoted
from crashkit.errors import CrashkitError

if TYPE_CHECKING:
    from crashkit.capturing.capture import Capture


@click.command("capture", cls=program.ProgramCommand)
@program.capture_options
@click.option(
    "--into",
    metavar="DIR",
    help="Move the bundle into a folder that many hosts share, such as a mounted bucket.",
)
def command(words: list[str], log: str | None, dump: str | None, into: str | None, **given: Any) -> int:
    """Run a program, and keep a bundle if it fails.

    The program is not modified, and keeps its input, output and exit status (128+N for signal N, 124 at the
    time limit). Without --python, a script with a PEP 723 header runs in the environment that the header
    asks for, and anything else in the active one.
    """
    if log is not None or dump is not None:
        from crashkit.cli import capture_existing, summary

        if into is not None:
            raise CrashkitError("--into is for a program. With --log or --dump, give -o.")
        imported = capture_existing.read(log, dump, words, **given)
        if imported.bundle is None:
            click.echo(printable(imported.reason or ""), err=True)
            return 1
        summary.print_bundle(summary.console(), imported.bundle)
        return 0

    result = run(words, into=into, **given)
    if result.bundle is not None:
        from crashkit.cli import summary

        with contextlib.suppress(OSError, SystemExit):  # The exit status matters even if nobody is reading.
            out = summary.console(stderr=True)
            out.print()
            summary.print_bundle(out, result.bundle)
    return result.status


def run(words: list[str], *, no_check: bool, **given: Any) -> Capture:
    from crashkit import api

    is_command = words[:1] == ["--"]
    if not words[is_command:]:
        raise no_program(given["frontend"], "capture")
    with ProgressDisplay() as progress:
        return api.capture(
            None if is_command else words,
            command=words[1:] if is_command else None,
            check=not no_check,
            progress=progress,
            **given,
        )


def no_program(name: str | None, command: str) -> CrashkitError:
    from crashkit import plugins
    from crashkit.examples import reproducers

    frontends = [plugins.frontend(name)] if name else plugins.frontends()
    advice = "give the program to run: a script, `-m MODULE`, or `-- COMMAND`."
    for each in frontends:
        for example in sorted((reproducers() / each.example).glob("program.*")) if each.example else ():
            return CrashkitError(
                f"{advice} For example: crashkit {command} --frontend {each.name} {quoted(example)}"
            )
    return CrashkitError(advice)
