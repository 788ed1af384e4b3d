from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from crashkit.cli import options
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import near, printable, quoted, size

if TYPE_CHECKING:
    from crashkit.report.fault import Fault
    from crashkit.report.result import Entry, Report

_NAMED = 12
_OMISSIONS = 8


@click.command("report")
@options.bundle
@click.option("-o", "--output", metavar="DIR", help="Where the three files go. By default, into the bundle.")
@click.option(
    "--with-source", is_flag=True, help="Keep your full source although there is a reduced reproducer."
)
@click.option(
    "--with-constants", is_flag=True, help="Keep large constants, such as weights, in the IR and the dump."
)
@click.option("--with-inputs", is_flag=True, help="Keep the inputs that isolate recorded.")
@options.as_json
def command(bundle: str | None, output: str | None, as_json: bool, **wishes: bool) -> None:
    """Write the issue for the right tracker, a page to read and an archive to attach. It uploads nothing.

    Home folders, user and host names and secrets are masked in all three. For an error of the program's own or a
    broken environment, it writes an explanation in place of the issue. Without BUNDLE, the newest under ./crashes/.
    """
    from crashkit import api
    from crashkit.api import reports
    from crashkit.bundle import to_json

    opened = api.load(bundle)
    with ProgressDisplay() as progress:
        result = reports.write_report(opened, output=output, progress=progress, **wishes)
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result, reports.fault(opened), quoted(bundle or opened.path))


def _print(result: Report, fault: Fault, bundle: str) -> None:
    from rich.text import Text

    from crashkit.cli import summary
    from crashkit.report.sentences import PARTIES, destination

    out = summary.console()
    style = "bold green" if result.title else "bold yellow"
    out.print(Text.assemble((f"{PARTIES[result.fault]}.", style), f" {result.reason}"), soft_wrap=True)
    out.print(Text(printable(destination(fault))), soft_wrap=True)
    total = size(os.path.getsize(result.archive))
    omissions = [
        f"{each.what}: {each.why}" + (f" ({each.flag} keeps it)" if each.flag else "")
        for each in result.left_out
    ]
    hidden = len(omissions) - _OMISSIONS
    masked = ", ".join(f"{sort} ({number:,})" for sort, number in result.masked.items())
    groups: dict[str, Sequence[str | None]] = {
        "title": [result.title],
        "issue" if result.title else "explanation": [near(result.markdown)],
        "page": [near(result.html)],
        "archive": [f"{near(result.archive)} ({total})"],
        "holds": list(_holds(result.contents)),
        "left out": [
            *omissions[:_OMISSIONS],
            f"and {hidden} more (--json lists all)" if hidden > 0 else None,
        ],
        "masked": [masked or "nothing private was found"],
        "note": list(result.notes),
        "would add": [
            f"crashkit {each.command.replace('BUNDLE', bundle)}  # {each.adds}"
            for each in result.improvements
        ],
    }
    out.print()
    summary.print_rows(
        out,
        [
            ("" if index else label, value)
            for label, values in groups.items()
            for index, value in enumerate(filter(None, values))
        ],
    )
    if result.url:
        verb = {
            "file": "file it at",
            "comment": "comment at",
            "upgrade": "upgrade, and if it stays, say so at",
        }
        text = f"nothing was uploaded. Read the three files, then {verb[result.action]} {result.url}"
        out.print()
        out.print(Text.assemble(("Next: ", "bold"), printable(text)), soft_wrap=True)


def _holds(contents: tuple[Entry, ...]) -> Iterator[str]:
    """A line for each folder."""

    def top(entry: Entry) -> str:
        return "".join(entry.path.partition("/")[:2]) if "/" in entry.path else ""

    for folder, entries in itertools.groupby(sorted(contents, key=top), top):
        names = [each.path.removeprefix(folder) for each in entries]
        is_short = len(names) <= _NAMED and (folder != "dump/" or len(names) == 1)
        listed = ", ".join(names) if is_short or not folder else f"{len(names):,} files"
        if not is_short and folder == "sources/":
            listed = f"{', '.join(names[:_NAMED])} and {len(names) - _NAMED:,} more (--json lists all)"
        yield f"{folder} {listed}".strip()
