from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import options

if TYPE_CHECKING:
    from crashkit.bundle import Bundle


@click.command("show")
@options.bundle
@click.option("--full", is_flag=True, help="Add the whole message, both stacks and the variables.")
@options.as_json
def command(bundle: str | None, full: bool, as_json: bool) -> None:
    """Show what a bundle holds. Without BUNDLE, the newest under ./crashes/."""
    from crashkit.bundle import to_json
    from crashkit.capturing import store
    from crashkit.cli import summary

    opened = store.load(bundle)
    if as_json:
        click.echo(to_json(shown(opened)).encode(), nl=False)
    else:
        summary.print_bundle(summary.console(), opened, full=full)


def shown(bundle: Bundle) -> dict[str, Any]:
    """In the record, paths are relative to the bundle. Here they open from the working directory."""
    import msgspec

    from crashkit.diagnostics.advice import advice_for
    from crashkit.matrix.known import look_up

    crash = bundle.crash
    return {
        **msgspec.to_builtins(crash),
        "ir": [msgspec.structs.replace(each, path=str(bundle.path / each.path)) for each in crash.ir],
        "logs": [bundle.path / name for name in crash.logs],
        "bundle": bundle.path,
        "known": look_up(crash),
        "findings": advice_for(bundle),
    }
