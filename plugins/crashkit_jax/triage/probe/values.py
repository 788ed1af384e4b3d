"""A value in an inspection, and where any NaN or infinity in it came from."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

import numpy as np

from .primitives import is_float, to_host

if TYPE_CHECKING:
    from .gradients import Trail
    from .places import Site

FINITE, INFINITE, NAN = range(3)

_MIXING = ("reduce_sum", "reduce_prod", "dot_general", "conv_general_dilated", "cumsum")
_GROWING = (*_MIXING, "add", "add_any", "sub", "mul", "exp", "square", "convert_element_type")
_serials = itertools.count()


class Origin(NamedTuple):
    """An operation that made a NaN or an infinity. One that the program wrote down or read in has no origin."""

    serial: int
    site: Site
    severity: int
    seen: str
    is_log_of_zero: bool = False
    is_overflow: bool = False
    in_gradient: bool = False
    """Whether the way from there to here leads through a backward pass."""


def severity_of(data: Any) -> int:
    if data is None or not is_float(data.dtype):
        return FINITE
    with np.errstate(all="ignore"):
        return FINITE if np.isfinite(data).all() else NAN if np.isnan(data).any() else INFINITE


class Value:
    __slots__ = ("_severity", "data", "origin", "trail")

    def __init__(self, data: Any, origin: Origin | None = None, trail: Trail | None = None) -> None:
        self.data = data
        self.origin = origin
        self.trail = trail
        self._severity: int | None = None

    @classmethod
    def given(cls, value: Any, dtype: Any = None) -> Value:
        with np.errstate(all="ignore"):
            return cls(to_host(value, dtype))

    @classmethod
    def stacked(cls, rows: Sequence[Value]) -> Value:
        trails = [each.trail for each in rows if each.trail]
        faintest = min(trails, key=lambda each: each.decay) if trails else None
        return cls(np.stack([each.data for each in rows]), _earliest(rows), faintest)

    @property
    def severity(self) -> int:
        if self._severity is None:
            self._severity = severity_of(self.data)
        return self._severity

    def item(self, index: int) -> Value:
        item = Value(self.data[index, ...], trail=self.trail)
        item.origin = self.origin if self.origin and item.severity else None
        return item

    def where(self, rows: Any, other: Value) -> Value:
        mask = rows.reshape(rows.shape + (1,) * (self.data.ndim - rows.ndim))
        merged = Value(np.where(mask, self.data, other.data), trail=self.trail)
        merged.origin = _earliest([self, other]) if merged.severity else None
        return merged

    def descend_from(self, operands: Sequence[Value], name: str, site: Site) -> None:
        """The first cause is kept: an overflow is at fault, not the division that makes a NaN of it."""
        if not self.severity:
            return
        worst = max((each.severity for each in operands), default=FINITE)
        origin = _earliest(operands)
        if origin and origin.is_log_of_zero and not site.is_backward and self.severity == NAN:
            origin = origin._replace(seen="log(0) gives -inf, which becomes NaN")
        if origin is None and self.severity > worst:
            is_log_of_zero = name in ("log", "log1p") and self.severity == INFINITE
            is_overflow = name in _GROWING and worst == FINITE
            seen = self._made_by(name, operands)
            origin = Origin(next(_serials), site, self.severity, seen, is_log_of_zero, is_overflow)
        elif origin is None and worst == NAN and name in _MIXING:
            origin = Origin(next(_serials), site, NAN, f"a NaN in the input spreads through {name}")
        self.origin = origin._replace(in_gradient=True) if origin and site.is_backward else origin

    def _made_by(self, name: str, operands: Sequence[Value]) -> str:
        bad = np.isnan(self.data) if self.severity == NAN else ~np.isfinite(self.data)
        first = np.unravel_index(bad.argmax(), bad.shape)
        is_elementwise = 0 < len(operands) <= 2 and all(
            each.data is not None and each.data.shape in ((), bad.shape) and is_float(each.data.dtype)
            for each in operands
        )
        if is_elementwise:
            shown = (each.data[first if each.data.shape else ()].item() for each in operands)
            name += f"({', '.join(f'{each:.4g}' for each in shown)})"
        return (
            f"{name} gives {'NaN' if self.severity == NAN else self.data[first].item()} in {self.data.dtype}"
        )


def follow_origins(equation: Any, site: Site, operands: Sequence[Value], results: Sequence[Value]) -> None:
    name = equation.primitive.name
    for result in results:
        if not result.severity or (name == "gather" and not operands[0].severity):
            continue  # What a gather fills in is for the watcher of indices to judge.
        if name == "select_n":
            bad = ~np.isfinite(result.data)
            operands = [
                each for index, each in enumerate(operands[1:]) if (bad & (operands[0].data == index)).any()
            ]
        result.descend_from(operands, name, site)


def _earliest(values: Sequence[Value]) -> Origin | None:
    """A logarithm of zero is often meant, so any other cause comes before it."""
    origins = [each.origin for each in values if each.origin]
    return min(origins, key=lambda each: (each.is_log_of_zero, each.serial)) if origins else None
