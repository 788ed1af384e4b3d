"""The options that commands share."""

from __future__ import annotations

import math
import re

import click

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", re.IGNORECASE)


def _bytes(context: click.Context, option: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    found = _SIZE.fullmatch(value.strip())
    count = int(float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower())) if found else 0
    if count < 1 << 20:
        raise click.BadParameter(f"{value!r} is not a size of at least 1M. Write it as 512M or 4G.")
    return count


def _seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"{value:g} is not a number of seconds above zero.")
    return value


timeout = click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    callback=_seconds,
    help="End the whole process tree after this long.",
)
memory = click.option(
    "--memory",
    metavar="SIZE",
    callback=_bytes,
    help="End the whole process tree past this much memory, such as 4G.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
bundle = click.argument("bundle", required=False)
