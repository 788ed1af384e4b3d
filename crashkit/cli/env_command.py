from __future__ import annotations

import click

from crashkit.cli import options
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import printable, size


@click.group("env", invoke_without_command=True)
@options.as_json
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List and remove the environments that crashkit has built. Alone, it lists them."""
    context.default_map = {name: {"as_json": as_json} for name in command.commands}
    if context.invoked_subcommand is None:
        context.invoke(list_environments, as_json=as_json)


@command.command("list")
@options.as_json
def list_environments(as_json: bool) -> None:
    """List the cached environments."""
    from crashkit import plugins
    from crashkit.bundle import to_json
    from crashkit.cli import summary
    from crashkit.run import environments

    found = environments.cached()
    if as_json:
        entries = [
            {
                "name": each.name,
                "python": each.python if isinstance(each.pins, environments.Pins) else None,
                "programs": each.programs,
                "requirements": each.pins.requirements,
                "size": each.size(),
            }
            for each in found
        ]
        click.echo(to_json({"folder": environments.root(), "environments": entries}).encode(), nl=False)
        return
    compilers = tuple(f"{name}==" for each in plugins.frontends() for name in each.distributions[:1])
    rows: list[tuple[str, ...]] = [
        (
            each.name,
            size(each.size()),
            " ".join(sorted(each.pins.requirements, key=lambda pin: not pin.startswith(compilers))),
        )
        for each in found
    ]
    if rows:
        summary.print_table(summary.console(), ("NAME", "SIZE", "REQUIREMENTS"), rows)
    click.echo(
        printable(f"{len(rows) or 'No'} environment{'' if len(rows) == 1 else 's'} in {environments.root()}")
    )


@command.command("remove")
@click.argument("names", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Remove every cached environment.")
@options.as_json
def remove(names: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Remove cached environments by NAME. They are built again when needed."""
    from crashkit.bundle import to_json
    from crashkit.run import environments

    if bool(names) == everything:
        raise click.UsageError("Give the names of environments, or --all.")
    chosen = names or tuple(each.name for each in environments.root().glob("*/"))
    for name in chosen:
        with ProgressDisplay() as progress:
            environments.remove(name, progress)
        if not as_json:
            click.echo(f"Removed {printable(name)}")
    if as_json:
        click.echo(to_json({"removed": chosen}).encode(), nl=False)
