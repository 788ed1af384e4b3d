from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import analysis_options, consent, options
from crashkit.cli.text import printable, quoted

if TYPE_CHECKING:
    from crashkit.analysis.workarounds import Workarounds
    from crashkit.bundle import Bundle

_ENDINGS = {"time-limit": "at the time limit", "interrupted": "by Ctrl-C"}
_OUTCOMES = {"wrong-results": "wrong", "unsettled": "unsettled", "not-tried": "not tried"}


@click.command("workaround")
@click.option(
    "--download", is_flag=True, help="Also install other releases to try, and not only use those here."
)
@click.option("--restart", is_flag=True, help="Search again, and ignore what an earlier search found.")
@options.jobs
@options.time_limit
@analysis_options.shared
def command(bundle: str | None, trust: bool, as_json: bool, **settings: Any) -> int:
    """Find a change that gets the program past the failure. Exits 0 if one was seen to work, and 1 if not.

    Flags, small edits and other releases are tried on a copy of the program, and its results are compared with
    a reference where there is one. Your files are not changed. --timeout and --memory bound each run. Without
    BUNDLE, the newest under ./crashes/.
    """
    from crashkit import api
    from crashkit.api.workarounds import workaround
    from crashkit.bundle import to_json

    opened = api.load(bundle)
    result = consent.with_consent(
        lambda trusted, progress: workaround(opened, trust=trusted, progress=progress, **settings), trust
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result, opened)
    return 130 if result.ended == "interrupted" else 0 if result.workarounds else 1


def _print(result: Workarounds, bundle: Bundle) -> None:
    from rich.text import Text

    from crashkit.cli import summary
    from crashkit.cli.workaround_rows import rows_of

    out, count = summary.console(), len(result.workarounds)
    if count:
        scope = "verified" if result.workarounds[0].verified else "checked on the module alone"
        answer = (f"{count} workaround{'s' * (count > 1)}", "bold green")
        out.print(
            Text.assemble(answer, f", {scope}{', the least invasive first' * (count > 1)}"), soft_wrap=True
        )
    else:
        why = result.reason or (
            "none of the changes helps" if result.ended == "finished" else "none found yet"
        )
        out.print(Text.assemble(("no workaround", "bold yellow"), f": {printable(why)}"), soft_wrap=True)
    for number, each in enumerate(result.workarounds, 1):
        out.print()
        out.print(Text(printable(f"{number}. {each.summary}"), "bold"), soft_wrap=True)
        summary.print_rows(
            out, [(label.rjust(len("install")), text) for label, text in rows_of(bundle, each)]
        )
    if result.tried:
        out.print()
        out.print(Text("Also tried" if count else "Tried", "bold"))
        rows = [
            (_OUTCOMES.get(each.outcome, "no help"), f"{each.summary}: {each.why}") for each in result.tried
        ]
        summary.print_rows(out, rows)
    out.print()
    if result.resumed:
        out.print("This is the result of an earlier search. --restart searches again.", soft_wrap=True)
    if result.ended != "finished":
        out.print(f"Stopped {_ENDINGS[result.ended]}. Run the command again to go on.", soft_wrap=True)
    else:
        step = f"crashkit {'show' if result.reason else 'report'} {quoted(bundle.path)}"
        out.print(Text.assemble(("Next: ", "bold"), printable(step)), soft_wrap=True)
