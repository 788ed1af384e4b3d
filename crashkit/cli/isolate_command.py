from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from crashkit.capturing.store import names_bundle
from crashkit.cli import consent, options
from crashkit.cli.program import ProgramOrBundleCommand
from crashkit.cli.text import near, printable, quoted, shorten
from crashkit.run.sizes import parse_size

if TYPE_CHECKING:
    from crashkit.abilities.isolation import Finding
    from crashkit.diagnostics.isolation import Isolation

_UNITS_NAMED = 3
_LINE_LENGTH = 240


@click.command("isolate", cls=ProgramOrBundleCommand)
@click.option("--python", metavar="EXE", help="The interpreter to use. Nothing is installed into it.")
@click.option(
    "--runner", metavar="NAME", help="The runner to test. By default, `default`: as the program ran."
)
@click.option(
    "--reference",
    metavar="NAME",
    help="`stepwise` (the default), `unoptimised`, `without=PASS+PASS` or `cpu:default`.",
)
@click.option(
    "--input-limit", metavar="SIZE", help="Record at most this much of the inputs. By default, 256M."
)
@click.option("-o", "--output", metavar="BUNDLE", help="Where the bundle goes. By default, under ./crashes/.")
@options.timeout
@click.option(
    "--time-limit",
    type=float,
    metavar="SECONDS",
    callback=options.check_seconds,
    help="End the comparison then, with what it has found.",
)
@options.memory
@consent.option
@options.as_json
def command(words: list[str], input_limit: str | None, trust: bool, as_json: bool, **choices: Any) -> int:
    """Find the operations that give wrong numbers. Exits 0 if there are any, and 1 if not.

    Records the computations of a JAX program with their inputs, runs each in two ways, and narrows any
    difference down to the fewest operations. For a crash, it finds the instructions that crash alone. Without
    a program, it takes the newest bundle under ./crashes/.
    """
    from crashkit.api.isolation import isolate
    from crashkit.bundle import to_json

    if words[:1] == ["--"]:
        choices["command"] = words[1:]
    elif words:
        choices |= {"bundle": words[0]} if names_bundle(words[0]) else {"program": words}
    choices["input_limit"] = None if input_limit is None else parse_size(input_limit)
    result = consent.with_consent(
        lambda trusted, progress: isolate(trust=trusted, progress=progress, **choices), trust
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result)
    return 0 if result.findings else 1


def _print(result: Isolation) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out = summary.console()
    what = "wrong result" if result.runners else "crash"
    for finding in result.findings:
        names = Counter(each.removeprefix("stablehlo.") for each in finding.ops)
        listed = ", ".join(name if count == 1 else f"{count} x {name}" for name, count in names.items())
        listed = shorten(listed, _LINE_LENGTH) or "a module without operations"
        out.print(Text.assemble((what, "bold red"), f" from {printable(listed)}"), soft_wrap=True)
        out.print()
        summary.print_rows(out, list(_finding_rows(finding, result)))
        out.print()
    rows = list(_coverage_rows(result))
    if not result.findings:
        out.print(Text.assemble(*_no_finding(result)), soft_wrap=True)
        out.print(end="\n" if rows else "")
    if rows:
        summary.print_rows(out, rows)
    if result.bundle:
        out.print()
        step = "report" if result.findings else "show"
        out.print(
            Text.assemble(("Next: ", "bold"), printable(f"crashkit {step} {quoted(result.bundle)}")),
            soft_wrap=True,
        )


def _no_finding(result: Isolation) -> tuple[tuple[str, str], str]:
    if result.runners is None:
        return ("nothing isolated", "bold yellow"), ""
    if not any(each.compared for each in result.computations):
        why = "no computation could be run again" if result.computations else "no computation was recorded"
        return ("nothing compared", "bold yellow"), f": {why}"
    runners = result.runners
    return (
        "no wrong result",
        "bold green",
    ), f": {runners.tested} and {runners.reference} agree, rounding aside"


def _finding_rows(finding: Finding, result: Isolation) -> Iterator[tuple[str, str]]:
    if place := finding.user_location:
        inside = f" in {place.function}" if place.function else ""
        yield "your line", f"{near(place.file)}:{place.line}{inside}"
    if result.runners is None:
        yield "failure", shorten(finding.message.strip().partition("\n")[0], _LINE_LENGTH)
    else:
        yield "difference", finding.message.partition("\n")[2].rpartition(" (")[0]
        at = f"at {list(finding.position)}, " if finding.position else ""
        yield (
            "worst",
            f"{at}{result.runners.tested} gives {finding.got} and {result.runners.reference} {finding.expected}",
        )
        effect = "is wrong too" if finding.changes_result else "showed no more than rounding"
        yield "seen in", f"call {finding.call} of {finding.unit}, whose result {effect}"
    why = f": {finding.evidence[0]}" if finding.evidence else ""
    yield "pass", f"{finding.pass_ or 'none named'}{why}"
    yield "module", near(finding.path)
    if finding.script:
        yield "run it", f"python {quoted(finding.script)}"


def _coverage_rows(result: Isolation) -> Iterator[tuple[str, str]]:
    done = [each for each in result.computations if each.compared]
    if result.runners is None:
        for each in result.computations:
            yield "tried alone", _count(each.operations, "instruction")
    elif done:
        operations, compared = sum(each.operations for each in done), sum(each.compared for each in done)
        calls = _count(sum(each.calls for each in done), "call")
        yield (
            "compared",
            f"{_count(len(done), 'computation')}, {_count(operations, 'operation')}, {compared:,} of {calls}",
        )
    units: dict[tuple[str, str], dict[str, None]] = {}
    for each in result.computations:
        for note in each.notes:
            units.setdefault(("in part" if each.compared else "skipped", note), {})[str(each.unit)] = None
    for (label, note), names in units.items():
        more = f" and {len(names) - _UNITS_NAMED} more" if len(names) > _UNITS_NAMED else ""
        yield label, f"{', '.join(list(names)[:_UNITS_NAMED])}{more}: {note}"
    for note in result.notes:
        yield "note", note
    if result.bundle:
        yield "bundle", near(result.bundle)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
