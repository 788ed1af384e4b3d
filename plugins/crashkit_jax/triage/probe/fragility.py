"""Finds the step at which rounding decides a result, in a function whose eager and compiled results differ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import jax.numpy as jnp
import numpy as np

from .primitives import is_float

if TYPE_CHECKING:
    from .notes import Notes
    from .places import Site
    from .values import Value

_CANCELLED = 64
"""A difference is noise if it is within this many roundings of its operands."""


class Fragility:
    def __init__(self, notes: Notes, function: Any) -> None:
        self._notes, self._function = notes, function
        self._first: Any = None

    def __call__(
        self, equation: Any, site: Site, operands: Sequence[Value], results: Sequence[Value]
    ) -> None:
        result = results[0] if results else None
        if self._first or result is None or result.data is None or not is_float(result.data.dtype):
            return
        if result.origin or (
            equation.primitive.name in ("add", "sub") and _cancels(operands[0].data, result.data)
        ):
            self._first = site.place

    def compare(self, stepwise: Sequence[Value], compiled: Sequence[Any]) -> None:
        """If the traced operations give the compiled result one by one too, the difference arose in Python."""
        pairs = [
            (one.data, np.asarray(other)) for one, other in zip(stepwise, compiled) if is_float(other.dtype)
        ]
        if not all(np.allclose(*(each.astype(complex) for each in pair), 1e-3, 1e-6, True) for pair in pairs):
            self._notes.facts.setdefault("fragile", []).append(
                {"function": self._function, "at": self._first}
            )


def _cancels(operand: Any, result: Any) -> bool:
    return bool((abs(result) < abs(operand) * _CANCELLED * jnp.finfo(result.dtype).eps).any())
