"""The hooks by which a plugin registers what it brings.

A plugin is a module named by an entry point in the group `crashkit`. It is imported for `crashkit --help`
too, so it should import its own code inside its hooks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from collections.abc import Iterable

    import click

    from crashkit.frontend import Frontend
    from crashkit.logs.rules import LogRule

hookspec = pluggy.HookspecMarker("crashkit")
hookimpl = pluggy.HookimplMarker("crashkit")


@hookspec
def crashkit_frontends() -> Iterable[Frontend]:
    """The frontends that the plugin supports."""
    raise NotImplementedError


@hookspec
def crashkit_log_rules() -> Iterable[LogRule]:
    """The log formats that the plugin can read. They are tried before the shared ones."""
    raise NotImplementedError


@hookspec
def crashkit_commands() -> Iterable[click.Command]:
    """Commands to add to the command line."""
    raise NotImplementedError
