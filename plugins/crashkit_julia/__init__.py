"""The Julia frontend: Julia's own compiler and its GPU compilers, under `julia` and through juliacall."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crashkit import hookimpl

if TYPE_CHECKING:
    from crashkit import Frontend, LogRule


@hookimpl
def crashkit_frontends() -> list[Frontend]:
    from crashkit_julia.frontend import Julia

    return [Julia()]


@hookimpl
def crashkit_log_rules() -> tuple[LogRule, ...]:
    from crashkit_julia.formats import RULES

    return RULES
