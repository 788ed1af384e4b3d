from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crashkit.cli import options
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import near, printable
from crashkit.errors import CrashkitError

if TYPE_CHECKING:
    from crashkit.matrix.cells import CellResult

_STYLES = {"passes": "green", "fails": "", "other failure": "yellow"}
_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def _shard(context: click.Context, option: click.Parameter, value: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", value)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{value!r} is not I/N with I from 1 to N, such as 2/4.")
    return int(found[1]), int(found[2])


@click.command("matrix")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--frontend", metavar="NAME", help="Only this frontend's cases.")
@click.option("-k", "keyword", metavar="TEXT", help="Only the cases whose name contains this.")
@click.option(
    "-e",
    "--environment",
    "environments",
    metavar="NAME",
    multiple=True,
    help="Only this environment; --update adds it to cases without it. `newest` is today's newest release.",
)
@click.option(
    "--quick", is_flag=True, help="Each case in one environment where it fails and one where it does not."
)
@click.option("--shard", metavar="I/N", default="1/1", callback=_shard, help="Run the I-th of N parts.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cells at a time. By default one per core."
)
@click.option(
    "--allow-unavailable", is_flag=True, help="Show, but do not fail on, an environment that cannot be had."
)
@click.option("--update", is_flag=True, help="Rewrite each case.toml to expect what happened.")
@click.option("--junit", type=_FILE, help="Write JUnit XML.")
@click.option("--markdown", type=_FILE, help="Write a summary in Markdown.")
@click.option("--html", type=_FILE, help="Write one page with the evidence of every cell.")
@options.as_json
def command(
    folder: Path | None,
    frontend: str | None,
    keyword: str | None,
    environments: tuple[str, ...],
    quick: bool,
    shard: tuple[int, int],
    jobs: int | None,
    allow_unavailable: bool,
    update: bool,
    junit: Path | None,
    markdown: Path | None,
    html: Path | None,
    as_json: bool,
) -> int:
    """Run the cases under DIR in their environments. Exits 1 unless each does what it is expected to.

    DIR is ./reproducers if there is one, and else the corpus that ships with crashkit. A cell is as-expected,
    fixed, regressed, changed or unavailable.
    """
    from crashkit.bundle import to_json
    from crashkit.matrix import exports
    from crashkit.matrix.cells import State
    from crashkit.matrix.corpus import plan_matrix
    from crashkit.matrix.runner import Runner
    from crashkit.matrix.update import update as rewrite

    cells = plan_matrix(
        folder,
        frontend=frontend,
        environments=environments,
        keyword=keyword,
        quick=quick,
        extend=update,
        shard=shard,
    )
    for path in filter(None, (junit, markdown, html)):
        _write(path, None)  # Find out now, not after the run.
    with ProgressDisplay() as progress:
        progress.count(len(cells), "Running cases")
        results = Runner(progress).run_all(cells, jobs, lambda each: progress.advance(_line(each)))
    renderers: list[tuple[Path | None, Callable[[Sequence[CellResult]], str]]] = [
        (junit, lambda results: exports.junit(results, allow_unavailable=allow_unavailable)),
        (markdown, exports.markdown),
        (html, exports.html),
    ]
    for target, render in renderers:
        if target is not None:
            _write(target, render(results))
    updated = rewrite(results) if update else []
    if as_json:
        click.echo(to_json({"cells": exports.as_json(results), "updated": updated}).encode(), nl=False)
    else:
        _print(results, updated, update)

    def is_accepted(each: CellResult) -> bool:
        if each.state == State.UNAVAILABLE:
            return allow_unavailable
        return each.state == State.AS_EXPECTED or (update and each.cell.environment != "newest")

    return 0 if all(map(is_accepted, results)) else 1


def _line(result: CellResult) -> str:
    return f"{result.cell.case.name} in {result.environment}: {result.state}"


def _write(path: Path, text: str | None) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a" if text is None else "w", encoding="utf-8") as file:
            file.write(text or "")
    except OSError as error:
        raise CrashkitError(f"cannot write {path}: {error.strerror}.") from error


def _print(results: Sequence[CellResult], updated: Sequence[Path], is_update: bool) -> None:
    from rich.text import Text

    from crashkit.cli import summary
    from crashkit.matrix import exports
    from crashkit.matrix.cells import State

    out = summary.console()
    unexpected = [each for each in results if each.state != State.AS_EXPECTED]
    out.print(Text(exports.tally(results), "bold red" if unexpected else "bold green"))
    for grid in exports.grids(results):
        prefix = f"{grid.frontend}-"
        rows = [[grid.frontend, *(name.removeprefix(prefix) for name in grid.environments)]]
        rows += [
            [case.folder.resolve().name, *(exports.label(each) or "-" for each in cells)]
            for case, cells in grid.rows
        ]
        widths = [max(len(row[index]) for row in rows) for index in range(len(rows[0]))]
        out.print()
        for row in rows:
            line = Text()
            for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
                style = (
                    "bold"
                    if row is rows[0]
                    else ""
                    if not index
                    else _STYLES.get(cell, "bold red" * cell.isupper())
                )
                line.append(printable(cell).ljust(width + 2), style)
            line.rstrip()
            out.print(line, soft_wrap=True)
    if unexpected:
        out.print()
    for each in unexpected:
        where = printable(f" {each.cell.case.name} in {each.environment}: {each.explanation}")
        out.print(Text.assemble((each.state, "bold red"), where), soft_wrap=True)
    for path in updated:
        out.print(printable(f"Updated {near(path)}"), soft_wrap=True)
    if not is_update and any(
        each.state != State.UNAVAILABLE and each.cell.environment != "newest" for each in unexpected
    ):
        out.print(
            Text.assemble(
                "\n", ("Next: ", "bold"), "if that is how things stand now, run this again with --update"
            )
        )
