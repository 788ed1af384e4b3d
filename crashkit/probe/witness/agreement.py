"""Decides whether results agree with a reference.

A fixed tolerance would reject a right answer wherever the computation magnifies rounding, or samples. So results
that miss it get a second chance: they may be as far from the reference as the reference is from itself, when it
is run again or on inputs that differ in their last bits.
"""

from __future__ import annotations

import math
from typing import Any, Iterable, NamedTuple, Sequence


class NoReferenceError(Exception):
    """Says why nothing can be compared."""


class Agreement(NamedTuple):
    agrees: bool | None
    """None if nothing was compared, and then `text` says why."""
    text: str


class Tolerance(NamedTuple):
    relative: float
    """To the element, and to the typical element of its array. Integers get none."""
    absolute: float = 0.0
    spreads: float = 4.0
    """How many times the reference's own spread is allowed."""


def agreement_of(
    results: Sequence[Any],
    reference: Sequence[Any],
    variations: Iterable[Sequence[Any]],
    tolerance: Tolerance,
    name: str,
) -> Agreement:
    """Each sequence holds NumPy arrays. `variations` of the reference are asked for only while needed."""
    if [each.size for each in results] != [each.size for each in reference]:
        raise NoReferenceError(f"{name} gives results of another shape")
    if not any(each.size for each in results):
        raise NoReferenceError("the computation returns nothing")
    errors = [_errors(got, wanted, tolerance) for got, wanted in zip(results, reference)]
    largest = max(whole for whole, _ in errors)
    if not any(beyond for _, beyond in errors):
        return Agreement(True, f"its results {f'are within {largest:.1g} of' if largest else 'equal'} {name}")
    spreads = [0.0] * len(errors)
    for variation in variations:
        moved = (_errors(again, wanted, tolerance)[0] for again, wanted in zip(variation, reference))
        # A nudge that leads out of the function's domain must not excuse every result.
        spreads = [
            max(spread, each) if math.isfinite(each) else spread for spread, each in zip(spreads, moved)
        ]
        if all(beyond <= tolerance.spreads * spread for (_, beyond), spread in zip(errors, spreads)):
            return Agreement(True, f"its results are within {largest:.1g} of {name}, which vary as much")
    worst = max(whole for whole, beyond in errors if beyond)
    return Agreement(False, f"its results are up to {worst:.2g} away from {name}")


def _errors(got: Any, wanted: Any, tolerance: Tolerance) -> tuple[float, float]:
    """The largest error, and the most by which one exceeds the tolerance."""
    import numpy as np

    got, wanted = got.ravel(), wanted.ravel()
    is_whole = got.dtype.kind in "biu" and wanted.dtype.kind in "biu"
    if is_whole and np.array_equal(got, wanted):
        return 0.0, 0.0
    wide = complex if "c" in (got.dtype.kind, wanted.dtype.kind) else float
    got, wanted = got.astype(wide), wanted.astype(wide)
    with np.errstate(all="ignore"):
        is_equal = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        error = np.where(is_equal, 0.0, np.abs(got - wanted))
        error[np.isnan(error)] = np.inf
        size = np.where(np.isfinite(wanted), np.abs(wanted), 0.0)
    largest = float(error.max(initial=0.0))
    if is_whole:
        return (max(largest, 1.0),) * 2  # Large integers may differ by less than a float can tell.
    typical = float(np.median(size[size > 0])) if size.any() else 0.0
    allowed = tolerance.relative * (size + typical) + tolerance.absolute
    return largest, float((error - allowed).max(initial=0.0))
