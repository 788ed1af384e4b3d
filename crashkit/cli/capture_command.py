from __future__ import annotations

import contextlib

import click

from crashkit.cli import options
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import quoted
from crashkit.errors import CrashkitError


class _ProgramCommand(click.Command):
    """crashkit's options end where the program begins. What follows is the program's, `--` and `-h` included."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with_value = {
            name for each in self.params if not getattr(each, "is_flag", True) for name in each.opts
        }
        index = 0
        while index < len(args) and args[index].startswith("-") and args[index] not in ("--", "-m", "-c"):
            index += 2 if args[index] in with_value else 1
        rest = super().parse_args(ctx, args[:index])
        ctx.params["words"] = args[index:]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "(SCRIPT | -m MODULE | pytest | -- COMMAND)", "[ARGS]..."]


@click.command("capture", cls=_ProgramCommand)
@click.option(
    "--frontend", metavar="NAME", help="The framework that the program uses. Detected if not given."
)
@click.option("--python", metavar="EXE", help="The interpreter to use. Nothing is installed into it.")
@click.option(
    "--julia", metavar="EXE|VERSION", help="The Julia to use. A version is installed if it is not here."
)
@click.option("--via", metavar="juliacall", help="Run a Julia program inside Python, through juliacall.")
@click.option("-o", "--output", metavar="BUNDLE", help="Where the bundle goes. By default, under ./crashes/.")
@options.timeout
@options.memory
@click.option(
    "--no-check", is_flag=True, help="Run nothing again: no replay, no dump, no second run for the IR."
)
@click.option("--log", metavar="FILE", help="Read a log instead of running a program. `-` is standard input.")
@click.option("--dump", metavar="DIR|ARCHIVE", help="Read a compiler's dump instead of running a program.")
def command(
    words: list[str],
    log: str | None,
    dump: str | None,
    frontend: str | None,
    python: str | None,
    julia: str | None,
    via: str | None,
    output: str | None,
    timeout: float | None,
    memory: int | None,
    no_check: bool,
) -> int:
    """Run a program, and keep a bundle if it fails.

    The program is not modified, and keeps its input, output and exit status (128+N for signal N, 124 at the
    time limit). Without --python, a script with a PEP 723 header runs in the environment that the header
    asks for, and anything else in the active one.
    """
    if log is not None or dump is not None:
        from crashkit.cli import capture_existing

        return capture_existing.run(
            log, dump, words, frontend=frontend, python=python, output=output, check=not no_check
        )

    from crashkit import api

    is_command = words[:1] == ["--"]
    if not words[is_command:]:
        raise _no_program(frontend)
    with ProgressDisplay() as progress:
        result = api.capture(
            None if is_command else words,
            command=words[1:] if is_command else None,
            frontend=frontend,
            python=python,
            julia=julia,
            via=via,
            output=output,
            timeout=timeout,
            memory=memory,
            check=not no_check,
            progress=progress,
        )
    if result.bundle is not None:
        from crashkit.cli import summary

        with contextlib.suppress(OSError, SystemExit):  # The exit status matters even if nobody is reading.
            out = summary.console(stderr=True)
            out.print()
            summary.print_bundle(out, result.bundle)
    return result.status


def _no_program(name: str | None) -> CrashkitError:
    from crashkit import plugins
    from crashkit.examples import reproducers

    frontends = [plugins.frontend(name)] if name else plugins.frontends()
    advice = "give the program to run: a script, `-m MODULE`, or `-- COMMAND`."
    for each in frontends:
        for example in sorted((reproducers() / each.example).glob("program.*")) if each.example else ():
            return CrashkitError(
                f"{advice} For example: crashkit capture --frontend {each.name} {quoted(example)}"
            )
    return CrashkitError(advice)
