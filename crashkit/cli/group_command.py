from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import click

from crashkit.cli import options
from crashkit.cli.text import printable, shorten
from crashkit.errors import CrashkitWarning

if TYPE_CHECKING:
    from collections.abc import Sequence

    from crashkit.analysis.group import Grouping

_SHOWN = 8


@click.command("group")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options.as_json
def command(paths: tuple[str, ...], as_json: bool) -> int:
    """Sort bundles and logs by the bug that they show.

    A folder stands for the bundles and logs in it. Near matches are shown as related, and never merged. Exits 1
    if nothing shows a failure.
    """
    from crashkit import existing
    from crashkit.bundle import to_json

    grouping = existing.group(paths)
    for each in grouping.unreadable[:_SHOWN]:
        warnings.warn(each.reason, CrashkitWarning, 1)
    if as_json:
        click.echo(to_json(grouping).encode(), nl=False)
    else:
        _print(grouping)
    return 0 if grouping.groups else 1


def _print(grouping: Grouping) -> None:
    def say(text: str, *, bold: bool = False) -> None:
        out.print(printable(text).replace("\n", "\\n"), style="bold" if bold else None, soft_wrap=True)

    from crashkit.cli import summary

    out = summary.console()
    failures = sum(len(each.members) for each in grouping.groups)
    say(
        f"{_count(failures, 'failure')} in {_count(len(grouping.groups), 'group')}"
        if failures
        else "No failure found"
    )
    for group in grouping.groups:
        what = filter(
            None, (group.frontend, group.kind if group.recognised else "unrecognised", group.operation)
        )
        say("")
        say(f"{group.signature}  {len(group.members)} x {', '.join(what)}", bold=True)
        say(f"  {shorten(group.message, 200)}")
        for line in _some(group.members):
            say(f"    {line}")
        for related in group.related:
            say(f"  related to {related.signature}: {related.why}")
    unreadable = [each.path for each in grouping.unreadable]
    for label, paths in (("No failure in", grouping.no_failure), ("Could not read", unreadable)):
        if paths:
            say("")
            say(f"{label}: {', '.join(_some(paths))}")


def _some(paths: Sequence[str]) -> list[str]:
    hidden = len(paths) - _SHOWN
    return [*paths[:_SHOWN], *([f"and {hidden} more (--json lists all)"] if hidden > 0 else [])]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
