"""Compares two results, given what disturbed runs of the reference show to be allowed."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .kernels import is_float, widened
from .rounding import limits_of

MARGIN = 4
"""Times the largest spread that a disturbed run showed."""


class Difference(NamedTuple):
    differing: int
    elements: int
    max_abs_error: float | None
    """Among the elements that are finite on both sides. None if there is no such element."""
    not_finite: int
    """How many of those that differ are NaN or infinite on one side."""
    position: tuple[int, ...]
    """Of the worst element, whose two values follow."""
    got: str
    expected: str

    def __str__(self) -> str:
        amounts = [f"by up to {self.max_abs_error:.3g}"] if self.max_abs_error is not None else []
        amounts += [f"{self.not_finite} in being NaN or infinite"] if self.not_finite else []
        return f"{self.differing} of {self.elements} elements differ, {' and '.join(amounts)}"


def distance(first: Any, second: Any) -> Any:
    """Zero between two NaNs or equal infinities, and infinite between either and anything else."""
    if not is_float(first.dtype):
        signed = np.uint64 if first.dtype.name.startswith("u") else np.int64
        one, other = first.astype(signed), second.astype(signed)
        return (np.maximum(one, other) - np.minimum(one, other)).astype(np.uint64).astype(np.float64)
    one, other = widened(first), widened(second)
    is_special = np.isnan if first.dtype.kind != "c" else lambda array: ~np.isfinite(array)
    apart = np.abs(one - other)
    alike = (one == other) | (is_special(one) & is_special(other))
    return np.where(alike, 0.0, np.where(np.isnan(apart), np.inf, apart))


class Suspicion:
    """The elements of one result that nothing has explained so far."""

    def __init__(self, got: Any, expected: Any, *, may_round: bool) -> None:
        self._shape = expected.shape
        got, expected = got.reshape(-1), expected.reshape(-1)
        apart, slack = distance(got, expected), 0.0
        if is_float(expected.dtype):
            eps, tiny, _ = limits_of(expected.dtype)
            size = np.abs(widened(expected))
            slack = np.where(np.isfinite(size), may_round * eps * size, 0) + tiny * (
                expected.dtype.itemsize > 1
            )
        self._at = np.flatnonzero(apart > slack)
        self._got, self._expected, self._apart = got[self._at], expected[self._at], apart[self._at]

    def __bool__(self) -> bool:
        return bool(self._at.size)

    def explain(self, plain: Any, disturbed: Any) -> None:
        """A whole number that rounding can change at all, such as an index, may be anything."""
        spread = distance(plain.reshape(-1)[self._at], disturbed.reshape(-1)[self._at])
        left = self._apart > MARGIN * spread if is_float(plain.dtype) else spread == 0
        self._at, self._got, self._expected, self._apart = (
            each[left] for each in (self._at, self._got, self._expected, self._apart)
        )

    def difference(self) -> Difference:
        finite = np.isfinite(self._apart)
        worst = int(np.argmax(self._apart))
        return Difference(
            differing=self._at.size,
            elements=int(np.prod(self._shape)),
            max_abs_error=float(self._apart[finite].max()) if finite.any() else None,
            not_finite=int((~finite).sum()),
            position=tuple(map(int, np.unravel_index(self._at[worst], self._shape))),
            got=str(self._got[worst]),
            expected=str(self._expected[worst]),
        )
