"""The JAX and XLA frontend."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crashkit import hookimpl

if TYPE_CHECKING:
    from crashkit import Frontend, LogRule


@hookimpl
def crashkit_frontends() -> list[Frontend]:
    from crashkit_jax.frontend import Jax

    return [Jax()]


@hookimpl
def crashkit_log_rules() -> tuple[LogRule, ...]:
    from crashkit_jax.formats import RULES

    return RULES
