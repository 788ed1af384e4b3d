"""The command line: one small module per command, each imported only when it is called."""

from __future__ import annotations

import gc
import os
import sys
import warnings
from importlib import import_module

import click

from crashkit.errors import CrashkitError, CrashkitWarning
from crashkit.version import __version__

_SECTIONS = {
    "Start here": {
        "investigate": "From a crash to a workaround and a report, in one go.",
        "capture": "Run a program, and keep a bundle if it fails.",
    },
    "One step at a time": {
        "show": "Show what a bundle holds.",
        "replay": "Check whether a bundle still fails the same way.",
        "blame": "Name the compiler pass at fault.",
        "reduce": "Shrink the failing module and the program.",
        "workaround": "Find a change that gets the program past the failure.",
        "bisect": "Find the releases that brought and fixed a failure.",
        "report": "Write the issue, a page and an archive to send.",
    },
    "When nothing crashed, or it was not the compiler": {
        "isolate": "Find the operations that give wrong numbers.",
        "triage": "Find tracer errors, NaNs, reused keys and recompiles.",
        "ladder": "Add jit, grad, vmap and sharding until one breaks.",
        "compiles": "Show what compiled, how often, and why.",
        "scan": "Check sources for JAX pitfalls, without running them.",
        "doctor": "Check an installation.",
    },
    "Many crashes": {
        "list": "List the bundles in a folder.",
        "group": "Sort bundles and logs by the bug that they show.",
        "add": "Turn a capture into a regression test.",
        "matrix": "Run the known crashes in each of their environments.",
        "env": "List and remove cached environments.",
    },
}
_COMMANDS = [name for section in _SECTIONS.values() for name in section]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS, *_from_plugins()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return _from_plugins().get(cmd_name)
        command: click.Command = import_module(f"crashkit.cli.{cmd_name}_command").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        added = {name: command.get_short_help_str() for name, command in _from_plugins().items()}
        width = max(map(len, [*_COMMANDS, *added]))
        for title, commands in {**_SECTIONS, "From plugins": added}.items():
            if commands:
                with formatter.section(title):
                    formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


def _from_plugins() -> dict[str, click.Command]:
    from crashkit import plugins

    commands = plugins.collect("crashkit_commands", click.Command)
    return {each.name: each for each in commands if each.name and each.name not in _COMMANDS}


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="crashkit", message="%(prog)s %(version)s")
@click.option("--debug", is_flag=True, help="Show a traceback if crashkit itself fails.")
def crashkit(debug: bool) -> None:
    """From a compiler crash in JAX, Catalyst or Julia to a working program and a report.

    Start with `crashkit investigate train.py`.
    """
    if debug:
        os.environ["CRASHKIT_DEBUG"] = "1"


def main() -> None:
    gc.set_threshold(50_000)  # Start-up makes many objects and no garbage, and every healthy run pays for it.
    warnings.simplefilter("default", CrashkitWarning)
    warnings.showwarning = lambda message, *_, **__: _complain("warning", str(message))
    try:
        status = crashkit.main(prog_name="crashkit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = 2
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        _complain(
            "error", error.format_message() + (f" See `{context.command_path} --help`." if context else "")
        )
        status = 2
    except click.Abort:
        status = 130
    except Exception as error:
        if os.environ.get("CRASHKIT_DEBUG"):
            raise
        unexpected = f"{type(error).__name__}: {error}. Run `crashkit --debug ...` for the traceback."
        _complain("error", str(error) if isinstance(error, CrashkitError) else unexpected)
        status = 2
    gc.freeze()  # Nothing is left that needs collecting on the way out.
    sys.exit(status)


def _complain(level: str, message: str) -> None:
    from crashkit.cli.text import printable

    colour = "red" if level == "error" else "yellow"
    label = f"{level}:" if os.environ.get("NO_COLOR") else click.style(f"{level}:", fg=colour, bold=True)
    click.echo(f"{label} {printable(' '.join(message.splitlines()))}", err=True)
