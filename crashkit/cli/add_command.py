from __future__ import annotations

from pathlib import Path

import click

from crashkit.cli import consent, options
from crashkit.cli.text import near, printable, quoted


@click.command("add")
@click.argument("bundle")
@click.argument("name")
@click.option(
    "--corpus", metavar="DIR", default="reproducers", help="Where the case goes. By default, ./reproducers/."
)
@click.option("--title", help="One line on what fails. By default, the failure's message.")
@click.option("--upstream", metavar="URL", help="The public report of the bug.")
@consent.option
@options.as_json
def command(
    bundle: str, name: str, corpus: str, title: str | None, upstream: str | None, trust: bool, as_json: bool
) -> None:
    """Turn a capture into a case, which `crashkit matrix` and pytest run as a regression test."""
    from crashkit import api
    from crashkit.bundle import to_json
    from crashkit.matrix.add import add_case

    opened = api.load(bundle)
    case = consent.with_consent(
        lambda trusted, _: add_case(
            opened, name, Path(corpus), title=title, upstream=upstream, trusted=trusted
        ),
        trust,
    )
    (environment,) = case.expectations
    if as_json:
        click.echo(
            to_json({"case": case.name, "path": case.folder, "environment": environment}).encode(), nl=False
        )
        return
    click.echo(printable(f"Added {case.name} in {near(case.folder)}, expected to fail in {environment}."))
    click.echo("Copy any data files that it reads into that folder, and add what you know to its case.toml.")
    click.echo(printable(f"\nNext: crashkit matrix {quoted(case.folder)}"))
