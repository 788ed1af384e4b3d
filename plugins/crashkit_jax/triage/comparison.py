"""Sets what the jitted functions returned in one run against what they did in another."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crashkit_jax.triage.notes import Array, Function, Notes

_SAME = 1e-5
_FAR, _FAR_IN_HALF_PRECISION = 0.02, 0.25
_NOISE = 1e-4
"""A residual that should be zero differs by any factor, so it takes this much in absolute terms as well."""


@dataclass(frozen=True)
class Difference:
    function: Function
    one: str
    other: str


def differences(one: Notes, other: Notes) -> Iterator[Difference]:
    """Only calls with the same arguments count, since two runs of a training drift apart by rounding alone."""
    others = {(each.name, each.defined, each.at, each.instruction): each for each in other.functions}
    for function in one.functions:
        twin = others.get((function.name, function.defined, function.at, function.instruction))
        unmatched = list(twin.samples if twin else ())
        for sample in function.samples:
            match = next((each for each in unmatched if _are_same(sample.given, each.given)), None)
            if match is not None:
                unmatched.remove(match)
                if apart := next(filter(None, map(_far_apart, sample.got, match.got)), None):
                    yield Difference(function, *apart)
                    break


def _are_same(ones: Sequence[Array], others: Sequence[Array]) -> bool:
    return [each.type for each in ones] == [each.type for each in others] and all(
        a == b or math.isclose(float(a), float(b), rel_tol=_SAME * ("int" not in one.type))
        for one, other in zip(ones, others, strict=True)
        for a, b in zip(one.values, other.values, strict=True)
    )


def _far_apart(one: Array, other: Array) -> tuple[str, str] | None:
    """An eager function may return a Python number where the compiled one returns an array."""
    if one.type.partition("[")[2] != other.type.partition("[")[2]:
        return one.type, other.type
    pairs = [(float(a), float(b)) for a, b in zip(one.values, other.values, strict=True)]
    scale = max((abs(each) for pair in pairs for each in pair if math.isfinite(each)), default=0)
    share = _FAR_IN_HALF_PRECISION if "float16" in one.type or "float8" in one.type else _FAR
    far = [(a, b) for a, b in pairs if repr(a) != repr(b) and not abs(a - b) <= max(share * scale, _NOISE)]
    # Rounding may tip a comparison or an argmax here and there.
    if not far or ("float" not in one.type and 2 * len(far) <= len(pairs)):
        return None
    return f"{far[0][0]:.6g}", f"{far[0][1]:.6g}"
