from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from crashkit.cli import consent, options
from crashkit.cli.text import printable, shorten

if TYPE_CHECKING:
    from crashkit.analysis.bisection import Bisection, Trial

_MAX_NAMED = 4


@click.command("bisect")
@options.bundle
@click.option(
    "--versions", metavar="A,B,...", help="The releases to choose from. By default, those of the index."
)
@click.option("--restart", is_flag=True, help="Forget the results of earlier runs.")
@consent.option
@options.timeout
@options.memory
@options.as_json
def command(
    bundle: str | None,
    versions: str | None,
    restart: bool,
    trust: bool,
    timeout: float | None,
    memory: int | None,
    as_json: bool,
) -> int:
    """Find the release that brought a failure and the one that fixed it, by rerunning the program.

    It installs the releases that it tries. An interrupted run goes on where it stopped. Exits 1 if the failure
    does not come back with the recorded versions. Without BUNDLE, the newest under ./crashes/.
    """
    from crashkit import api
    from crashkit.bundle import to_json

    opened = api.load(bundle)
    named = None if versions is None else versions.replace(",", " ").split()
    result = consent.with_consent(
        lambda trusted, progress: api.bisect(
            opened,
            versions=named,
            timeout=timeout,
            memory=memory,
            trust=trusted,
            restart=restart,
            progress=progress,
        ),
        trust,
    )
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result)
    return 0 if result.reproduced else 1


def _print(result: Bisection) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out = summary.console()
    for index, sentence in enumerate(answer(result)):
        out.print(Text(printable(sentence), "" if index else "bold"), soft_wrap=True)
    out.print()
    summary.print_rows(
        out, [(trial.version, f"{trial.verdict:9}  {_detail(trial)}".rstrip()) for trial in result.trials]
    )


def answer(result: Bisection) -> Iterator[str]:
    if not result.reproduced:
        yield f"The program does not fail this way with the recorded {result.package} {result.recorded}."
        yield "There is nothing to bisect. If it reads data files, make it generate its data and capture it again."
        return
    same = [trial.version for trial in result.trials if trial.verdict == "same"]
    start = (
        f"introduced in {result.introduced_in}"
        if result.introduced_in
        else f"present as far back as {same[0]}"
    )
    last = result.trials[-1]
    if result.fixed_in:
        yield f"{result.package}: {start}, fixed in {result.fixed_in}."
    elif last.verdict == "same":
        yield f"{result.package}: {start}, and still present in {last.version}."
    else:
        yield f"{result.package}: {start}, last seen in {same[-1]}, and not shown to be fixed."
    if last.verdict == "different" and last.version != same[-1]:
        yield f"Upgrading to {last.version} trades this crash for another."
    for edge, versions in (("come", result.unsettled_before), ("gone", result.unsettled_after)):
        if versions and (result.introduced_in if edge == "come" else result.fixed_in):
            named = ", ".join(versions) if len(versions) <= _MAX_NAMED else f"{versions[0]} to {versions[-1]}"
            yield f"It may have {edge} earlier: {named} could not show either way."


def _detail(trial: Trial) -> str:
    from crashkit.matrix.known import look_up

    parts = [trial.reason and shorten(trial.reason, 200), *trial.notes]
    if trial.verdict == "different" and trial.failure is not None:
        known = look_up(trial.failure)
        parts[:1] = [
            shorten(trial.failure.message.partition("\n")[0], 120),
            f"known as {known.case}" if known else None,
        ]
    return "; ".join(filter(None, parts))
