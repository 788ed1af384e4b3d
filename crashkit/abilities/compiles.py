"""What a program compiled, how often and why."""

from __future__ import annotations

from typing import Literal

import msgspec

from crashkit.crash import Location


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """One way in which a function's arguments differed between its compilations."""

    argument: str | None
    what: str
    """`shape`, `type`, `static`, `structure`, `sharding` or `transformation`; without an argument, `function`
    if the function itself was new, and `unknown`."""
    times: int
    values: tuple[str, ...] = ()
    """The first few."""


class Constant(msgspec.Struct, frozen=True, kw_only=True):
    """An array that was compiled in. Its size is in bytes."""

    type: str
    size: int
    at: Location | None = None


class CompiledFunction(msgspec.Struct, frozen=True, kw_only=True):
    """Times are sums over its compilations, in seconds. Sizes are those of the largest."""

    name: str
    user_location: Location | None
    is_eager: bool
    """An operation outside any jitted function, which is compiled alone. Its calls are not counted."""
    calls: int | None
    compilations: int
    changes: tuple[Change, ...]
    tracing: float
    lowering: float
    compiling: float
    equations: int
    operations: int
    constants: tuple[Constant, ...] = ()
    jaxpr: str | None = None
    stablehlo: str | None = None

    @property
    def seconds(self) -> float:
        return self.tracing + self.lowering + self.compiling


class Hazard(msgspec.Struct, frozen=True, kw_only=True):
    kind: Literal["compile-storm", "unrolled-loop", "large-constant"]
    function: str
    summary: str
    user_location: Location | None
    fix: str
