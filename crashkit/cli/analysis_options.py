"""The options of the commands that experiment on a bundle's module."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from crashkit.cli import consent, options

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option("-o", "--output", metavar="DIR", help="Where the results go. By default, into the bundle."),
    click.option(
        "--python", metavar="EXE", help="The Python to use. By default, one with the recorded versions."
    ),
    click.option("--julia", metavar="EXE", help="The Julia to use. By default, the recorded release."),
    consent.option,
    options.timeout,
    options.memory,
    options.as_json,
)


def shared(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return options.bundle(command)
