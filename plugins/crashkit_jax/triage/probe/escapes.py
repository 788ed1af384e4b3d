"""Follows NaNs and infinities from one computation to the next.

One counts only if an operation made it and it gets out: the host reads it, or it is a result that nothing takes
up. One that is masked on the way was meant, and so was one that the program wrote down.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from . import places
from .values import INFINITE, NAN, severity_of

if TYPE_CHECKING:
    from .notes import Notes
    from .places import Site
    from .values import Origin, Value

_MAX_LOOSE = 1000


class Escapes:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._arrays: dict[int, tuple[Any, Origin, int, bool]] = {}
        """By identity: a weak reference, the origin, the severity, and whether it would count."""
        self._loose: dict[int, tuple[Origin, Any]] = {}
        """Results that nothing has taken up, by the identity of their weak reference."""
        self._in_value: set[object] = set()
        self.is_blind = False
        """Whether computations now go by unseen."""
        notes.at_end.append(self._report_loose)

    def origin_of(self, array: Any) -> Origin | None:
        known = self._arrays.get(id(array))
        return known[1] if known else None

    def took(self, arguments: Sequence[Any], *, gives_numbers: bool) -> None:
        """Testing for NaN does not deal with it. An infinity may well be meant for a comparison or an argmax."""
        for known in filter(None, map(self._arrays.get, map(id, arguments))) if self._loose else ():
            if gives_numbers or known[2] == INFINITE:
                self._loose.pop(id(known[0]), None)

    def gave(self, array: Any, value: Value, site: Site) -> None:
        if value.origin is None:
            return
        key = id(array)
        reference = weakref.ref(array, lambda _: self._arrays.pop(key, None))
        is_table = (
            value.origin.is_log_of_zero and value.severity == INFINITE and _is_table_of_logs(value.data)
        )
        self._arrays[key] = reference, value.origin, value.severity, not is_table
        is_residual = site.is_linearised and not site.is_backward
        if not is_table and not is_residual and len(self._loose) < _MAX_LOOSE:
            self._loose[id(reference)] = value.origin, reference

    def read(self, array: Any, data: Any) -> None:
        known = self._arrays.get(id(array))
        if known and known[3]:
            self._loose.pop(id(known[0]), None)
            self._report(known[1], places.here())
        elif self.is_blind and not known and data.size == 1 and severity_of(data) == NAN:
            self._notes.facts.setdefault("late_nan", places.here().place)

    def _report_loose(self) -> None:
        for origin, _ in () if self.is_blind else list(self._loose.values()):
            self._report(origin, None)

    def _report(self, origin: Origin, reader: Site | None) -> None:
        """A fault that shows in a value as well as in a gradient is not the gradient's."""
        key = ("value", origin.site.frames[0][:2] if origin.site.frames else None)
        if key in self._in_value or (origin.in_gradient and self._notes.has(key)):
            return
        if not origin.in_gradient:
            self._in_value.add(key)
        # A value that overflows on the way is at fault itself. A pole of the derivative is the gradient's.
        is_gradients = origin.in_gradient and not origin.is_overflow
        kind = "nan-gradient" if is_gradients else "nan" if origin.severity == NAN else "infinity"
        if origin.is_overflow and origin.site.is_backward:
            kind = "exploding-gradient"
        seen = f"the gradient is not finite: {origin.seen}" if origin.in_gradient else origin.seen
        related = {"read at": reader.place} if reader else {}
        self._notes.fault(key, kind, origin.site.place, seen, related=related, is_unread=reader is None)


def _is_table_of_logs(data: Any) -> bool:
    """Log-probabilities, of which some are impossible."""
    return bool(np.isfinite(data).any() and not (data == np.inf).any())
