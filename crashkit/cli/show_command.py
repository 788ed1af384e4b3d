from __future__ import annotations

import click

from crashkit.cli import options


@click.command("show")
@options.bundle
@click.option("--full", is_flag=True, help="Add the whole message, both stacks and the variables.")
@options.as_json
def command(bundle: str | None, full: bool, as_json: bool) -> None:
    """Show what a bundle holds. Without BUNDLE, the newest under ./crashes/."""
    import msgspec

    from crashkit.bundle import to_json
    from crashkit.capturing import store
    from crashkit.cli import summary
    from crashkit.matrix.known import look_up

    opened = store.load(bundle)
    if not as_json:
        summary.print_bundle(summary.console(), opened, full=full)
        return
    crash = opened.crash
    # In the record, paths are relative to the bundle. Here they open from the working directory.
    ir = [msgspec.structs.replace(each, path=str(opened.path / each.path)) for each in crash.ir]
    logs = [opened.path / name for name in crash.logs]
    record = {
        **msgspec.to_builtins(crash),
        "ir": ir,
        "logs": logs,
        "bundle": opened.path,
        "known": look_up(crash),
    }
    click.echo(to_json(record).encode(), nl=False)
