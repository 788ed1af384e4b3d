"""The doctor's trial of juliacall: compile and call a tiny function."""

from __future__ import annotations

from collections.abc import Callable


def check(tell: Callable[[str, object], None]) -> None:
    from juliacall import Main

    tell("step", "calling Julia from Python")
    value = Main.seval("x -> 2x")(21)
    if value != 42:
        raise ArithmeticError(f"the result is {value}, not 42")
