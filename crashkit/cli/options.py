"""The options that commands share."""

from __future__ import annotations

import math

import click

from crashkit.errors import CrashkitError
from crashkit.run.sizes import parse_size


def _bytes(context: click.Context, option: click.Parameter, value: str | None) -> int | None:
    try:
        return None if value is None else parse_size(value)
    except CrashkitError as error:
        raise click.BadParameter(str(error)) from error


def check_seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"{value:g} is not a number of seconds above zero.")
    return value


timeout = click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    callback=check_seconds,
    help="End the whole process tree after this long.",
)
memory = click.option(
    "--memory",
    metavar="SIZE",
    callback=_bytes,
    help="End the whole process tree past this much memory, such as 4G.",
)
time_limit = click.option(
    "--time-limit",
    type=float,
    metavar="SECONDS",
    callback=check_seconds,
    help="End the search then, with what it has found. Another run goes on from there.",
)
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Tests at once. By default, one a core."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
bundle = click.argument("bundle", required=False)
