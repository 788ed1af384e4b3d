from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import analysis_options, consent
from crashkit.cli.text import near, printable, quoted

if TYPE_CHECKING:
    from crashkit.analysis.blame import Blame
    from crashkit.bundle import Bundle


@click.command("blame")
@analysis_options.shared
def command(bundle: str | None, trust: bool, as_json: bool, **settings: Any) -> int:
    """Name the compiler pass at fault. Exits 0 if runs of the module show one, and 1 if not.

    Also gives the IR just before that pass, and the fewest passes that still fail. Without BUNDLE, the newest
    under ./crashes/.
    """
    from crashkit import api
    from crashkit.bundle import to_json

    opened = api.load(bundle)
    result = consent.with_consent(
        lambda trusted, progress: api.blame(opened, trust=trusted, progress=progress, **settings), trust
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result, opened)
    return 0 if result.pass_ else 1


def _print(result: Blame, bundle: Bundle) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out = summary.console()
    verdict = (printable(result.pass_), "bold green") if result.pass_ else ("no pass named", "bold yellow")
    detail = f"the module fails {result.where}" if result.where else str(result.reason)
    out.print(Text.assemble(verdict, f": {printable(detail)}"), soft_wrap=True)
    rows = [
        *(("confirmed", each) for each in result.evidence),
        ("IR before", near(result.before) if result.before else ""),
        ("fails with", result.command or ""),
        ("fewest passes", ", ".join(result.pipeline or ())),
    ]
    if rows := [row for row in rows if row[1]]:
        out.print()
        summary.print_rows(out, rows)
    if result.where:
        out.print()
        next_step = printable(f"crashkit reduce {quoted(bundle.path)} --ir")
        out.print(Text.assemble(("Next: ", "bold"), next_step), soft_wrap=True)
