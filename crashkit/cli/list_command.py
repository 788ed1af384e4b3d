from __future__ import annotations

from pathlib import Path

import click

from crashkit.cli import options

_JSON_FIELDS = ("created", "frontend", "kind", "phase", "signature", "unit", "message")


@click.command("list")
@click.argument("folder", default="crashes", type=click.Path(path_type=Path))
@options.as_json
def command(folder: Path, as_json: bool) -> None:
    """List the bundles in FOLDER, by default ./crashes/, the newest first."""
    from crashkit.bundle import to_json
    from crashkit.capturing import store
    from crashkit.cli import summary

    found = store.load_all(folder)
    if as_json:
        entries = [
            {"path": each.path, **{name: getattr(each.crash, name) for name in _JSON_FIELDS}}
            for each in found
        ]
        click.echo(to_json({"bundles": entries}).encode(), nl=False)
    elif found:
        rows: list[tuple[str, ...]] = [
            (
                str(each.path),
                each.crash.frontend or "-",
                each.crash.kind,
                each.crash.message.partition("\n")[0],
            )
            for each in found
        ]
        summary.print_table(summary.console(), ("BUNDLE", "FRONTEND", "KIND", "MESSAGE"), rows)
    else:
        click.echo("No bundles here. Make one with `crashkit capture PROGRAM`.")
