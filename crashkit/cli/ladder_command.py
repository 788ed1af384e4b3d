from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import consent, options, triage_command
from crashkit.cli.program import ProgramOrBundleCommand
from crashkit.cli.text import place, printable, shorten

if TYPE_CHECKING:
    from crashkit.abilities.triage import Ladder

_FUNCTION = re.compile(r".+\.py:[\w.]+", re.DOTALL)
_VERBS = {
    "raised": "raises",
    "crashed": "crashes",
    "changed": "changes the result",
    "timeout": "does not end",
}


class _LadderCommand(ProgramOrBundleCommand):
    """A function's arguments never begin with two dashes, so options may stand among them."""

    def split(self, args: list[str]) -> tuple[list[str], list[str]]:
        own, words = super().split(args)
        while words and _FUNCTION.fullmatch(words[0]):
            start = next((index for index, word in enumerate(words) if word.startswith("--")), None)
            if start is None:
                break
            is_flag = "=" in words[start] or words[start] in ("--json", "--trust", "--help", "--script")
            end = start + (1 if is_flag else 2)
            own, words = [*own, *words[start:end]], [*words[:start], *words[end:]]
        return own, words

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "(FILE.py:FUNCTION [ARGUMENT]... | BUNDLE | SCRIPT [ARGS]...)"]


@click.command("ladder", cls=_LadderCommand)
@triage_command.python
@click.option("--static", metavar="NAME", multiple=True, help="An argument that is not to be traced.")
@click.option(
    "--call", metavar="FUNCTION", help="Take the program's first call of this transformed function."
)
@click.option("--script", is_flag=True, help="Print the ladder as one Python file that needs only JAX.")
@consent.option
@options.timeout
@options.memory
@options.as_json
def command(words: list[str], script: bool, trust: bool, as_json: bool, **settings: Any) -> int:
    """Run a JAX function eagerly, then add jit, grad, vmap and sharding, until a step goes wrong.

    An ARGUMENT is an array such as 'f32[3,4]', 'key', a .npy file or any Python expression, with or without
    NAME= before it. A bundle or a script gives the call in which it fails. Exits 0 if a step raises, crashes
    or changes the result, and 1 if none does.
    """
    from crashkit.api.triaging import ladder
    from crashkit.bundle import to_json
    from crashkit.diagnostics.bench import triager

    if script:
        click.echo(triager()[1].ladder_script().read_bytes(), nl=False)
        return 0
    given: list[Any] = words if words and _FUNCTION.fullmatch(words[0]) else [words or None]
    result = consent.with_consent(
        lambda trusted, progress: ladder(*given, trust=trusted, progress=progress, **settings), trust
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result)
    return 0 if result.first else 1


def _print(result: Ladder) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out = summary.console()
    call = printable(shorten(f"{result.function}({result.arguments})", 200))
    broken = next((each for each in result.steps if each.name == result.first), None)
    if broken is None:
        out.print(Text.assemble(("no step goes wrong", "bold green"), f": {call}"), soft_wrap=True)
    else:
        out.print(
            Text.assemble((broken.name, "bold red"), f": {call} {_VERBS[broken.outcome]} at this step"),
            soft_wrap=True,
        )
    out.print()
    rows = [
        (each.name, each.outcome.replace("-", " ") + (each.detail and f": {shorten(each.detail, 240)}"))
        for each in result.steps
    ]
    if broken and broken.user_location and not result.findings:
        rows.append(("your line", place(broken.user_location)))
    summary.print_rows(out, rows)
    for finding in result.findings:
        out.print()
        triage_command.print_finding(out, finding)
