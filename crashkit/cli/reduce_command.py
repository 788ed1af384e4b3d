from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import analysis_options, consent
from crashkit.cli.text import near, printable

if TYPE_CHECKING:
    from crashkit.reduce.ir import Reduction

_ENDINGS = {
    "finished": "",
    "time-limit": "at the time limit; run the command again to go on",
    "interrupted": "by Ctrl-C; run the command again to go on",
}
_LINES_SHOWN = 4


@click.command("reduce")
@click.option(
    "--ir", is_flag=True, expose_value=False, help="Reduce the compiler's input. This is the default."
)
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Tests at once. By default, one a core."
)
@click.option(
    "--time-limit", type=float, metavar="SECONDS", help="End the search then, with the best so far."
)
@analysis_options.shared
def command(bundle: str | None, trust: bool, as_json: bool, **settings: Any) -> int:
    """Shrink the failing module to a few operations that fail the same way. Exits 1 if it does not reproduce.

    The best result so far is always on disk: Ctrl-C keeps it, and a rerun goes on from it. --timeout and
    --memory bound each test. Without BUNDLE, the newest under ./crashes/.
    """
    from crashkit import api
    from crashkit.bundle import to_json

    opened = api.load(bundle)
    result = consent.with_consent(
        lambda trusted, progress: api.reduce_ir(opened, trust=trusted, progress=progress, **settings), trust
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result)
    return 130 if result.ended == "interrupted" else 0 if result.path else 1


def _print(result: Reduction) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out = summary.console()
    if result.path is None:
        out.print(
            Text.assemble(("not reduced", "bold yellow"), f": {printable(str(result.reason))}"),
            soft_wrap=True,
        )
        return
    sizes = f"{result.size_before:,} operations reduced to {result.size_after:,}"
    cost = f" in {result.tests:,} tests and {result.seconds:g} s{', resumed' if result.resumed else ''}"
    out.print(Text.assemble((sizes, "bold green"), cost), soft_wrap=True)
    cut, steadiness = result.cut, result.steadiness
    is_unsteady = steadiness is not None and steadiness.failures < steadiness.runs
    rows = [
        ("module", f"{near(result.path)} (fails the same way in a fresh process)"),
        ("stopped", _ENDINGS[result.ended]),
        (
            "unsteady",
            f"the original failed in {steadiness.failures} of {steadiness.runs} runs"
            if steadiness and is_unsteady
            else "",
        ),
        ("script", near(result.script) if result.script else ""),
        ("guilty pass", (cut and cut.pass_) or ""),
        ("IR before it", near(cut.before) if cut and cut.before else ""),
        ("fails with", (cut and cut.command) or ""),
        *(("your line", f"{near(each.file)}:{each.line}") for each in result.user_locations[:_LINES_SHOWN]),
        *(("another crash", near(each)) for each in result.other_crashes),
    ]
    out.print()
    summary.print_rows(out, [row for row in rows if row[1]])
