from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import consent, options, triage_command
from crashkit.cli.program import ProgramOrBundleCommand
from crashkit.cli.text import near, place, printable, wrapped

if TYPE_CHECKING:
    from collections.abc import Sequence

    from crashkit.abilities.compiles import Change, CompiledFunction
    from crashkit.abilities.triage import Compiles

_HEADER = ("function", "calls", "compiled", "trace", "lower", "compile", "jaxpr", "IR", "where")
_ROWS = 20


@click.command("compiles", cls=ProgramOrBundleCommand)
@triage_command.python
@click.option("--show", metavar="FUNCTION", multiple=True, help="Print this function's jaxpr and StableHLO.")
@consent.option
@options.timeout
@options.memory
@options.as_json
def command(words: list[str], trust: bool, as_json: bool, **settings: Any) -> int:
    """Run a JAX program once, and show what compiled, how often, why, and at what cost.

    It flags compile storms, unrolled loops and large captured constants. Exits 1 if nothing was compiled.
    """
    from crashkit.api.triaging import compiles
    from crashkit.bundle import to_json

    result = consent.with_consent(
        lambda trusted, progress: compiles(words or None, trust=trusted, progress=progress, **settings), trust
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result)
    return 0 if result.functions else 1


def _print(result: Compiles) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out, functions = summary.console(), result.functions
    count, seconds = sum(each.compilations for each in functions), sum(each.seconds for each in functions)
    out.print(Text(f"{count} compilation{'s' * (count != 1)} in {seconds:.2f} s", "bold"))
    jitted = [each for each in functions if not each.is_eager]
    rows = [_row(each.name, [each]) for each in jitted[:_ROWS]]
    rest = {
        f"({len(jitted) - _ROWS} more)": jitted[_ROWS:],
        "(eager)": [each for each in functions if each.is_eager],
    }
    if rows := rows + [_row(name, group) for name, group in rest.items() if group]:
        out.print()
        summary.print_table(out, _HEADER, rows)
    details = [(each.name, _described(change)) for each in jitted[:_ROWS] for change in each.changes[:4]]
    if details := details + [row for note in result.notes for row in wrapped("note", note)]:
        out.print()
        summary.print_rows(out, details)
    for flag in result.flags:
        out.print()
        out.print(
            Text.assemble((flag.kind.replace("-", " "), "bold yellow"), f": {printable(flag.summary)}"),
            soft_wrap=True,
        )
        where = [("your line", place(flag.user_location))] if flag.user_location else []
        summary.print_rows(out, [*where, *wrapped("fix", flag.fix)])
    for each in functions:
        for title, text in (("jaxpr", each.jaxpr), ("StableHLO", each.stablehlo)):
            if text:
                out.print()
                out.print(Text(printable(f"{title} of {each.name}, as last compiled"), "bold"))
                out.print(printable(text.rstrip()), soft_wrap=True)
    if result.failure:
        out.print()
        summary.print_failure(out, result.failure)


def _row(name: str, group: Sequence[CompiledFunction]) -> tuple[str, ...]:
    at = group[0].user_location if group[0].name == name else None
    times = (sum(getattr(each, phase) for each in group) for phase in ("tracing", "lowering", "compiling"))
    return (
        name,
        str(sum(each.calls or 0 for each in group) or "-"),
        str(sum(each.compilations for each in group)),
        *(f"{each:.2f} s" for each in times),
        str(max(each.equations for each in group)),
        str(max(each.operations for each in group)),
        f"{near(at.file)}:{at.line}" if at else "",
    )


def _described(change: Change) -> str:
    times = "once" if change.times == 1 else f"{change.times} times"
    if change.argument is None:
        return f"{times}, " + (
            "the function was a new object" if change.what == "function" else "for no reason seen"
        )
    values = " -> ".join((*change.values, *["..."] * (change.times >= len(change.values))))
    return f"{change.what.replace('static', 'static value')} of {change.argument} changed {times}: {values}"
