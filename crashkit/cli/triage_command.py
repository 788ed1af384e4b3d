from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import consent, options
from crashkit.cli.program import ProgramOrBundleCommand
from crashkit.cli.text import near, place, printable, quoted, shorten, wrapped

if TYPE_CHECKING:
    from rich.console import Console

    from crashkit.abilities.triage import Finding, Switch, Triage

python = click.option("--python", metavar="EXE", help="The interpreter to use. Nothing is installed into it.")


@click.command("triage", cls=ProgramOrBundleCommand)
@python
@click.option("--thorough", is_flag=True, help="Try every switch alone and to the end, whatever it costs.")
@click.option(
    "--in-place", is_flag=True, help="Run the program in its own folder, free to write and to connect."
)
@consent.option
@options.timeout
@options.memory
@options.as_json
def command(words: list[str], trust: bool, as_json: bool, **settings: Any) -> int:
    """Find tracer errors, NaNs, reused keys, recompiles and faults of the back end in a JAX program.

    The program is not modified, and need not fail. It is run several times, each in a scratch copy of its
    folder. Exits 0 with findings, and 1 without. Without a program, the newest bundle under ./crashes/.
    """
    from crashkit.api.triaging import triage
    from crashkit.bundle import to_json

    result = consent.with_consent(
        lambda trusted, progress: triage(words or None, trust=trusted, progress=progress, **settings), trust
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result)
    return 0 if result.findings else 1


def print_finding(out: Console, finding: Finding, *, in_full: bool = True) -> None:
    from rich.text import Text

    from crashkit.cli import advice_rows, summary

    out.print(
        Text.assemble((finding.family, "bold red"), (f": {printable(finding.summary)}", "bold")),
        soft_wrap=True,
    )
    remedy = advice_rows.remedy_rows(finding) if in_full else [("fix", "as above")]
    summary.print_rows(
        out, [*advice_rows.line_rows(finding, "your line"), *(row for row in remedy if row[0] != "re-test")]
    )


def _print(result: Triage) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out = summary.console()
    for index, finding in enumerate(result.findings):
        print_finding(
            out, finding, in_full=all(each.kind != finding.kind for each in result.findings[:index])
        )
        out.print()
    if not result.findings:
        verdict, meaning = _verdict(result)
        out.print(Text.assemble((verdict, "bold yellow" if result.failure else "bold green"), f": {meaning}"))
        out.print()
    rows = [row for switch in result.switches for row in _switch_rows(switch)]
    if result.failure and not result.findings:
        summary.print_failure(out, result.failure)
        out.print()
        rows[:0] = (
            [("your line", place(result.failure.user_location))] if result.failure.user_location else []
        )
    rows += [row for note in result.notes for row in wrapped("note", note)]
    rows += [("bundle", near(result.bundle))] if result.bundle else []
    if rows:
        summary.print_rows(out, rows)
    if result.bundle or result.findings:
        out.print(end="\n" if rows else "")
        step = f"crashkit investigate {quoted(result.bundle)}" if result.bundle else result.findings[0].retest
        summary.print_next(out, step)


def _verdict(result: Triage) -> tuple[str, str]:
    if result.compiler_crash:
        return "a compiler crash", "the compiler itself fails"
    if result.failure is None:
        return "no findings", "no tracer error, stray NaN, reused key or compile storm was seen"
    if result.failure.kind == "timeout":
        return "no findings", "nothing was seen up to the time limit"
    return "no findings", "the program fails, but not in a way that triage knows"


def _switch_rows(switch: Switch) -> list[tuple[str, str]]:
    where = f" ({place(switch.user_location)})" if switch.user_location else ""
    detail = switch.detail and f": {shorten(switch.detail, 120)}"
    return [(switch.name, f"{switch.outcome.replace('-', ' ')}{detail}{where}")]
