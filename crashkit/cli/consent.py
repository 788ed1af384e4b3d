"""Asks before a stranger's bundle may run code or install packages."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TypeVar

import click

from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import printable
from crashkit.errors import CrashkitError, UntrustedBundleError

T = TypeVar("T")

option = click.option(
    "--trust", is_flag=True, help="Allow a bundle from another machine to run code and install its pins."
)


def with_consent(attempt: Callable[[bool, ProgressDisplay], T], trusted: bool) -> T:
    with ProgressDisplay() as progress:
        try:
            return attempt(trusted, progress)
        except UntrustedBundleError as error:
            progress("")
            if not agrees(str(error)):
                raise CrashkitError(f"{error} Pass --trust to allow that.") from error
            return attempt(True, progress)


def agrees(what: str) -> bool:
    can_ask = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    return can_ask and click.confirm(f"{printable(what)} Go on?", err=True)
