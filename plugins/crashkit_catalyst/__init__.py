"""The PennyLane Catalyst frontend."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crashkit import hookimpl

if TYPE_CHECKING:
    from crashkit import Frontend, LogRule


@hookimpl
def crashkit_frontends() -> list[Frontend]:
    from crashkit_catalyst.frontend import Catalyst

    return [Catalyst()]


@hookimpl
def crashkit_log_rules() -> tuple[LogRule, ...]:
    from crashkit_catalyst.formats import RULES

    return RULES
