from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import click

from crashkit.cli import consent, options
from crashkit.cli.text import near, printable

if TYPE_CHECKING:
    from crashkit.analysis.replay import Replay

_MEANINGS = {
    "same": "fails the same way",
    "different": "fails, but in another way",
    "passes": "does not fail",
    "invalid": "could not be tried",
    "timeout": "did not end within the time limit",
}


@click.command("replay")
@options.bundle
@click.option(
    "--python", metavar="EXE", help="The interpreter to use. By default, one with the recorded versions."
)
@click.option("--julia", metavar="EXE|VERSION", help="The Julia to use. By default, the recorded version.")
@click.option("--program", is_flag=True, help="Rerun the bundled program, even where the module would do.")
@click.option(
    "--target",
    metavar="cpu|tpu:CHIP|cuda:CHIP",
    help="Give the module to another back end, such as tpu:v5e or cuda:sm_80. It takes no such device.",
)
@consent.option
@options.timeout
@options.memory
@options.as_json
def command(
    bundle: str | None,
    python: str | None,
    julia: str | None,
    program: bool,
    target: str | None,
    trust: bool,
    timeout: float | None,
    memory: int | None,
    as_json: bool,
) -> int:
    """Check whether a bundle still fails the same way. Exits 0 if it does, and 1 if not.

    The module is replayed alone where that can be done. Otherwise the bundled program is rerun. Without
    BUNDLE, the newest under ./crashes/.
    """
    from crashkit import api
    from crashkit.bundle import to_json

    opened = api.load(bundle)
    attempt = functools.partial(
        api.replay,
        opened,
        python=python,
        julia=julia,
        timeout=timeout,
        memory=memory,
        program=program,
        target=target,
    )
    result = consent.with_consent(lambda trusted, progress: attempt(trust=trusted, progress=progress), trust)
    if as_json:
        click.echo(to_json(result).encode(), nl=False)
    else:
        _print(result)
    return 0 if result.verdict == "same" else 1


def _print(result: Replay) -> None:
    from rich.text import Text

    from crashkit.cli import summary

    out = summary.console()
    subject = "the module alone" if result.replayed == "ir" else "the program"
    colour = "green" if result.verdict == "same" else "yellow"
    said = f": {subject} {_MEANINGS[result.verdict]}" + (
        f" on {printable(result.target)}" if result.target else ""
    )
    out.print(Text.assemble((result.verdict, f"bold {colour}"), said))
    if result.failure is not None and result.reason is None:
        out.print()
        summary.print_failure(out, result.failure)
    rows = [
        ("why", result.reason or ""),
        ("caveat", result.caveat or ""),
        ("replayed", f"the bundled program, because {result.why_program}" if result.why_program else ""),
        ("versions", ", ".join(f"{name} {version}" for name, version in result.versions.items())),
        ("interpreter", result.interpreter and near(result.interpreter)),
    ]
    out.print()
    summary.print_rows(out, [row for row in rows if row[1]])
