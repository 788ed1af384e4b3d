from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import click

from crashkit.cli import options
from crashkit.cli.text import printable
from crashkit.errors import CrashkitWarning

if TYPE_CHECKING:
    from crashkit.diagnostics.scan.scanning import Scan


@click.command("scan")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--select", metavar="RULES", multiple=True, help="Apply only these, such as key-reuse,JAX1.")
@click.option("--ignore", metavar="RULES", multiple=True, help="Leave these out.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Pass over these files or folders.")
@click.option("--exit-zero", is_flag=True, help="Exit 0 even if there are findings.")
@click.option("--sarif", is_flag=True, help="Print a SARIF 2.1.0 log.")
@options.as_json
def command(
    paths: tuple[str, ...],
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    exclude: tuple[str, ...],
    exit_zero: bool,
    sarif: bool,
    as_json: bool,
) -> int:
    """Check Python files and notebooks for JAX pitfalls, without running them.

    Without a PATH, it takes the working directory. `# crashkit: ignore[RULE]` silences a line. Exits 1 if there
    are findings.
    """
    from crashkit.api.checks import scan
    from crashkit.bundle import to_json
    from crashkit.diagnostics.scan.sarif import sarif_of

    if sarif and as_json:
        raise click.UsageError("Give --json or --sarif, not both.")
    result = scan(paths or ".", select=select, ignore=ignore, exclude=exclude)
    for each in result.skipped:
        warnings.warn(f"skipped {each.file}: {each.reason}", CrashkitWarning, 1)
    if sarif or as_json:
        click.echo(to_json(sarif_of(result) if sarif else result).encode(), nl=False)
    else:
        _print(result)
    return 1 if result.findings and not exit_zero else 0


def _print(result: Scan) -> None:
    """Standard output has the findings alone, a line for each, for editors and grep."""
    from rich.text import Text

    from crashkit.cli import summary

    out, aside = summary.console(), summary.console(stderr=True)
    for each in result.findings:
        file = printable(each.file).replace("\n", "\\n") + (f":cell {each.cell}" if each.cell else "")
        place = f"{file}:{each.line}:{each.column}: "
        out.print(
            Text.assemble((place, "bold"), (each.rule, "red"), f" {printable(each.message)}"), soft_wrap=True
        )
    count = len(result.findings)
    counts = [
        f"{count or 'No'} finding{'s' * (count != 1)} in {result.files} file{'s' * (result.files != 1)}"
    ]
    counts += [
        f"{number} {what}"
        for number, what in ((result.suppressed, "suppressed"), (len(result.skipped), "skipped"))
        if number
    ]
    aside.print("\n" * bool(count) + ", ".join(counts))
    if fixes := sorted({(each.rule, each.fix) for each in result.findings}):
        summary.print_rows(aside, fixes)
